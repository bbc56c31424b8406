"""What a list of genes did: their shrunken courses or differences, the size of these, and their fitted curves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._catalogue import method_named
from tsbridge._errors import NotApplicableError
from tsbridge._types import Bools, Floats
from tsbridge.methods.curve_bands import LACKS_FIT

from .courses import read_courses
from .estimated_means import GroupMeans, _estimated, load_means
from .labels import FLAT, course_of
from .options import require_size
from .record import read_record
from .slots import Run, Stored, load_runs

SMALL = "small"
"""In place of the label of a gene that changes by less than `min_change`."""


def study_means(adata: AnnData, key: str | None, group: object = None) -> list[GroupMeans]:
    """Those of a test, also for a group whose design did not allow it."""
    stored = None if key is None else load_runs(adata, key)
    if stored is None or not stored.skipped or not any("mean_0" in _fit(run) for run in stored.runs):
        return load_means(adata, key, group)
    courses = [course for course in read_courses(adata) if group is None or course.group == str(group)]
    skipped = [course for course in courses if course.group in stored.skipped and len(course.layout.times) > 1]
    found = [] if group is not None and skipped else load_means(adata, key, group)
    found += [_estimated(adata, stored, course, None) for course in skipped]
    return sorted(found, key=lambda own: [course.group for course in courses].index(own.group))


def read_profile(adata: AnnData, key: str, run: Run, n_jobs: int | None = None) -> tuple[Floats, Floats]:
    """The times, and genes x times of the run's shrunken means or differences."""
    return read_estimates(adata, key, run, n_jobs)[:2]


def read_estimates(adata: AnnData, key: str, run: Run, n_jobs: int | None) -> tuple[Floats, Floats, Floats]:
    """The same, and then the values before shrinking: the middles of the intervals."""
    groups = run.info["minus"] if "minus" in run.info else [course_of(adata, key, run).group]
    found = [load_means(adata, key, group, n_jobs)[0] for group in groups]
    both = [np.array([own.means.mean, (own.means.lower + own.means.upper) / 2]) for own in found]
    if len(found) == 1:
        return found[0].times, both[0][0], both[0][1]
    times, here, there = np.intersect1d(found[0].times, found[1].times, return_indices=True)
    if len(times) < 2:
        raise NotApplicableError("This result has no differences to work on. Call tsb.tl.compare_groups again.")
    shrunk, plain = both[0][..., here] - both[1][..., there]
    seen = ~np.isnan(shrunk).all(axis=0)
    return times[seen], shrunk[:, seen], plain[:, seen]


def resolve_min_change(adata: AnnData, min_change: float | None) -> float:
    """None is that of the last run."""
    if min_change is None:
        return float(read_record(adata, "run").get("min_change", 0))
    require_size("min_change", min_change)
    return float(min_change)


def too_small(adata: AnnData, key: str, stored: Stored, run: Run, min_change: float) -> Bools:
    """The genes whose largest change is known to be less than this."""
    method = method_named(stored.method)
    if not min_change or method.role != "change":
        return np.zeros(adata.n_vars, dtype=bool)
    if method.size in run.table:
        changes = run.table[[method.size]].to_numpy()
    elif "minus" in run.info:
        changes = run.table.filter(regex="^diff_").to_numpy()
    elif method.size is not None:
        changes = _fit(run).filter(regex=rf"^{method.size}_\d+$").to_numpy()
    else:
        means = read_profile(adata, key, run)[1]
        changes = means - means[np.arange(len(means)), np.isnan(means).argmin(axis=1), None]
    return np.fmax.reduce(np.abs(changes), axis=1, initial=np.nan) < min_change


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
