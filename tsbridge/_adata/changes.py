"""What a list of genes did: their shrunken courses or differences, the size of these, and their fitted curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._catalogue import method_named
from tsbridge._errors import NotApplicableError
from tsbridge._types import Bools, Floats
from tsbridge.methods.curve_bands import LACKS_FIT

from .courses import read_courses
from .estimated_means import GroupMeans, estimate_means, has_means, load_means
from .labels import FLAT
from .options import require_size
from .record import read_record
from .slots import Run, Stored, load_runs
from .stored_means import stores_means
from .tested_values import course_of

SMALL = "small"
"""In place of the label of a gene that changes by less than `min_change`."""


def study_means(adata: AnnData, key: str | None, group: object = None) -> list[GroupMeans]:
    """Those of a test, also for a group whose design did not allow it."""
    stored = None if key is None else load_runs(adata, key)
    if stored is None or not stored.skipped or not any(map(stores_means, stored.runs)):
        return load_means(adata, key, group)
    courses = [course for course in read_courses(adata) if group is None or course.group == str(group)]
    skipped = [course for course in courses if course.group in stored.skipped and has_means(course)]
    found = [] if group is not None and skipped else load_means(adata, key, group)
    found += [estimate_means(adata, stored, course, None) for course in skipped]
    return sorted(found, key=lambda own: [course.group for course in courses].index(own.group))


@dataclass(frozen=True)
class Changes:
    """Of one result. Its means are read, or worked out, once for all its groups."""

    adata: AnnData
    key: str
    stored: Stored
    n_jobs: int | None = None

    @cached_property
    def _means(self) -> dict[str | None, GroupMeans]:
        return {own.group: own for own in load_means(self.adata, self.key, None, self.n_jobs)}

    def profile(self, run: Run, *, shrunken: bool = True) -> tuple[Floats, Floats]:
        """The times, and genes x times of the run's means or differences."""

        def read(group: str | None) -> tuple[Floats, Floats]:
            if group not in self._means:
                course_of(self.adata, self.key, run)
                raise NotApplicableError(f"The result {self.key!r} has no means for group {group!r}.")
            times, means = self._means[group].times, self._means[group].means
            return times, means.mean if shrunken else (means.lower + means.upper) / 2

        if not run.is_difference:
            return read(run.group)
        (own_times, own), (reference_times, reference) = map(read, run.info["minus"])
        times, here, there = np.intersect1d(own_times, reference_times, return_indices=True)
        if len(times) < 2:
            raise NotApplicableError(
                "This result has no differences to work on. Call tsb.tl.compare_groups again."
            )
        values = own[:, here] - reference[:, there]
        seen = ~np.isnan(values).all(axis=0)
        return times[seen], values[:, seen]

    def too_small(self, run: Run, min_change: float) -> Bools:
        """The genes whose largest change is known to be less than this."""
        if not min_change or method_named(self.stored.method).role != "change":
            return np.zeros(self.adata.n_vars, dtype=bool)
        return np.abs(self.size(run)) < min_change

    def size(self, run: Run) -> Floats:
        """Each gene's largest change, with its sign, or NaN if that is not known."""
        method = method_named(self.stored.method)
        if method.size in run.table:
            changes = run.table[[method.size]].to_numpy()
        elif run.is_difference:
            changes = run.table.filter(regex="^diff_").to_numpy()
        elif method.size is not None:
            changes = _fit(run).filter(regex=rf"^{method.size}_\d+$").to_numpy()
        else:
            changes = from_first(self.profile(run)[1])
        changes = np.column_stack([np.full(len(changes), np.nan), changes])
        return changes[np.arange(len(changes)), np.nan_to_num(np.abs(changes), nan=-1).argmax(axis=1)]


def from_first(means: Floats) -> Floats:
    """Genes x times, less each gene's first mean."""
    return means - means[np.arange(len(means)), np.isnan(means).argmin(axis=1), None]


def resolve_min_change(adata: AnnData, min_change: float | None) -> float:
    """None is that of the last run."""
    if min_change is None:
        return float(read_record(adata, "run").get("min_change", 0))
    require_size("min_change", min_change)
    return float(min_change)


def with_small(labels: pd.Categorical, small: Bools) -> pd.Categorical:
    small = small & (labels.codes >= 0) & ~labels.isin(FLAT)
    if small.any():
        labels = labels.set_categories(list(dict.fromkeys([*labels.categories, SMALL])))
        labels[small] = SMALL
    return labels


def curve_fits(run: Run, genes: Sequence[int] | np.ndarray) -> Bools:
    """Whether each gene has a curve that agrees with its means. Format 1 may not say, and then it does."""
    table = run.table.filter(["status", "pval_lack_of_fit", "pattern"]).iloc[genes]
    lacks_fit = (table.get("pval_lack_of_fit", 1) <= LACKS_FIT) | (table.get("pattern") == "OTHER")
    return np.asarray((table["status"] == "ok") & np.logical_not(lacks_fit))


def _fit(run: Run) -> pd.DataFrame:
    return run.table[[]] if run.fit is None else run.fit
