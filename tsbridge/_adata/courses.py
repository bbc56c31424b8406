"""The rows of `.obs` as time courses: one for each group, with technical replicates joined."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from tsbridge._blocks import GeneBlocks
from tsbridge._errors import NotApplicableError, TsbridgeError, listing
from tsbridge._types import Bools, Ints
from tsbridge.linear.layout import Layout

from .covariates import encode_covariate, usable_covariates
from .design import Design, group_labels, read_design, sample_times

MAX_TECHNICAL_REPLICATES = 10


@dataclass(frozen=True)
class Course:
    """Samples that are analysed together, sorted by subject and time so that input order cannot matter."""

    group: str | None
    layout: Layout
    names: np.ndarray
    """Each sample's name: that of its first technical replicate."""
    subjects: np.ndarray | None
    groups: np.ndarray | None
    """Each sample's own label, the baseline's included."""
    rows: Ints
    replicates: sparse.csr_array | None
    confounded: str | None = None
    """Why no model can be fitted to this group alone, though one can to another."""

    @property
    def where(self) -> str:
        """For messages."""
        return _in_group(self.group)

    @property
    def sample_of_row(self) -> Ints:
        """For each of `rows`, the sample that it is, or is a technical replicate of."""
        repeats = 1 if self.replicates is None else np.diff(self.replicates.indptr)
        return np.arange(self.layout.n_samples).repeat(repeats)

    def restrict(self, genes: GeneBlocks) -> GeneBlocks:
        """The same genes, with one row for each sample of this course."""
        if self.confounded:
            raise NotApplicableError(self.confounded)
        return replace(genes, rows=self.rows, replicates=self.replicates)


def read_courses(adata: AnnData) -> list[Course]:
    return split_courses(adata.obs, read_design(adata))


def split_courses(obs: pd.DataFrame, design: Design) -> list[Course]:
    """One course for each group. Baseline samples join every one."""
    samples = _DesignColumns(obs, design)
    if samples.group is None:
        return _unless_all_confounded([samples.course(None, np.ones(len(obs), dtype=bool))])
    labels, shared = group_labels(obs, design), samples.group == design.baseline
    if not labels:
        raise TsbridgeError(f"Every sample belongs to the baseline {design.baseline!r}.")
    return _unless_all_confounded([samples.course(label, shared | (samples.group == label)) for label in labels])


def whole_study(obs: pd.DataFrame, design: Design) -> Course:
    """All groups as one course, each baseline sample once."""
    return _unless_all_confounded([_DesignColumns(obs, design).course(None, np.ones(len(obs), dtype=bool))])[0]


def _unless_all_confounded(courses: list[Course]) -> list[Course]:
    if all(course.confounded for course in courses):
        raise TsbridgeError(courses[0].confounded)
    return courses


def visit_codes(obs: pd.DataFrame, design: Design) -> Ints:
    """Rows of one subject, time and group get one code."""
    subject, group = _labels(obs, design.subject, design.group)
    return rank_rows(subject, sample_times(obs, design), group)


def _labels(obs: pd.DataFrame, *names: str | None) -> list[np.ndarray | None]:
    return [None if name is None else obs[name].astype(str).to_numpy(dtype=str) for name in names]


def _in_group(group: str | None) -> str:
    return "" if group is None else f" in group {group!r}"


class _DesignColumns:
    """The design's columns as arrays, and which rows are one biological sample."""

    def __init__(self, obs: pd.DataFrame, design: Design) -> None:
        if obs.empty:
            raise TsbridgeError("There are no samples.")
        if obs.index.has_duplicates:
            raise TsbridgeError(f"Sample names repeat: {listing(obs.index[obs.index.duplicated()].unique())}.")
        if design.baseline is not None and design.group is None:
            raise TsbridgeError("baseline= is the label of a group, so it needs group= too.")
        self.name = obs.index.to_numpy(dtype=str)
        self.time = sample_times(obs, design)
        self.has_values = ~obs.index.isin(design.empty)
        self.subject, self.group, technical = _labels(obs, design.subject, design.group, design.technical)
        self.covariates = [
            (name, encode_covariate(obs[name], factor=design.takes_as_factor(obs, name)))
            for name in design.covariates
        ]
        visit = rank_rows(self.subject, self.time, self.group)
        if technical is not None and design.technical != design.subject:
            _require_one_visit(technical, visit, str(design.technical))
        if self.subject is not None:
            self.sample = visit
        else:
            self.sample = rank_rows(visit, self.name if technical is None else technical)
        self._refuse_single_cells()

    def course(self, group: str | None, chosen: Bools) -> Course:
        rows = np.flatnonzero(chosen & self.has_values)
        rows = rows[np.lexsort((self.name[rows], self.sample[rows]))]
        _, starts, counts = np.unique(self.sample[rows], return_index=True, return_counts=True)
        first = rows[starts]
        subjects, groups = (None if labels is None else labels[first] for labels in (self.subject, self.group))
        layout = Layout.of(self.time[first], subjects)
        confounded = None
        if self.covariates:
            means = [(name, np.add.reduceat(x[rows], starts) / counts[:, None]) for name, x in self.covariates]
            try:
                layout = replace(layout, covariates=usable_covariates(means, layout, _in_group(group)))
            except NotApplicableError as reason:
                confounded = str(reason)
        replicates = None
        if len(first) < len(rows):
            replicates = sparse.csr_array((np.ones(len(rows)), np.arange(len(rows)), [*starts, len(rows)]))
        return Course(group, layout, self.name[first], subjects, groups, rows, replicates, confounded)

    def _refuse_single_cells(self) -> None:
        counts = np.bincount(self.sample)
        if counts.max() > MAX_TECHNICAL_REPLICATES:
            row = np.argmax(self.sample == counts.argmax())
            who = "One specimen" if self.subject is None else f"Subject {str(self.subject[row])!r}"
            raise TsbridgeError(
                f"{who} has {counts.max():,} rows at time {self.time[row]:g}. More than "
                f"{MAX_TECHNICAL_REPLICATES} looks like single cells: sum them with tsb.pp.pseudobulk first "
                "(--by, with the column of cell types)."
            )


def rank_rows(*columns: np.ndarray | None) -> Ints:
    """Equal rows get equal codes, which rise in the order of the columns."""
    rank: Ints = np.zeros(1, dtype=np.intp)
    for column in columns:
        if column is not None:
            levels, codes = np.unique(column, return_inverse=True)
            rank = np.unique(rank * len(levels) + codes, return_inverse=True)[1]
    return rank


def _require_one_visit(technical: np.ndarray, visit: Ints, column: str) -> None:
    visits = pd.Series(visit).groupby(technical).nunique()
    if (visits > 1).any():
        raise TsbridgeError(
            f"Column {column!r} gives the label {listing(visits.index[visits > 1])} to rows of different "
            "times, subjects or groups. Technical replicates measure one specimen: give each its own label."
        )
