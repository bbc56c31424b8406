from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.gene_test import run_gene_test
from tsbridge._adata.group_design import read_groups
from tsbridge._adata.record import storable_name
from tsbridge._adata.rhythms import cosine_columns, read_period, require_seen
from tsbridge._adata.stored_means import DESCRIPTION, description_columns, group_prefix, means_columns
from tsbridge._adata.task import Outcome, Task
from tsbridge._errors import NotApplicableError, require_level
from tsbridge._types import Bools, Floats
from tsbridge.inference.pooled_fit import answer
from tsbridge.linear.group_rhythms import RhythmDesign
from tsbridge.linear.groups import GroupDesign
from tsbridge.methods.compare_groups import group_differences, group_tests
from tsbridge.methods.rhythm import fitting_cosines


@each_cell_type
def compare_groups(
    adata: AnnData,
    *,
    reference: str | None = None,
    period: float | str | None = None,
    moderate: bool = True,
    alpha: float = 0.05,
    confidence: float = 0.95,
    layer: str | None = None,
    weights: str | None = "auto",
    mask_var: str | ArrayLike | None = None,
    n_tests: int | None = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Find the genes that differ between groups, and say how much and when.

    The groups share a course of any shape. ``pval_any`` tests any difference from it. It has two parts:
    ``pval_level`` tests a constant offset, and ``pval`` courses that are not parallel (group x time). After a
    shared baseline every difference is one of course, so ``pval`` is then ``pval_any``. Time is a factor, or a
    spline where visits are irregular. Subjects may belong to one group or be seen in several.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with a declared design that has groups.
    reference
        The group that differences are taken from. By default one whose name says control, else the first level
        of a categorical, else the first in the sample table.
    period
        Compare rhythms of this period, given as in :func:`tsbridge.tl.rhythm`. A group may then depart from the
        shared course by an offset and a cosine, and ``pval`` tests whether amplitude or phase differ.
    moderate
        Learn variances and courses across genes.
    alpha
        A gene whose ``padj_any`` is above this has the shape ``flat``.
    confidence
        The level of the intervals.
    layer, weights, mask_var, n_tests, n_jobs, key_added, copy
        As in :func:`tsbridge.tl.quadratic`.

    Returns
    -------
    Writes one table to ``.varm``: ``pval_any``, ``pval`` and ``pval_level``, each with its ``padj``; ``shape``,
    ``max_change``, ``peak_time`` and ``onset_time`` of the shrunken difference, group minus reference, with
    ``_<group>`` after them if there are three or more groups; the unshrunk ``diff_<group>_<time>`` with its
    interval in ``lower_...`` and ``upper_...``; ``n_obs`` and ``status``. :func:`tsbridge.get.means` returns each
    group's means. A ``period`` adds each group's ``amplitude_<group>`` and ``phase_<group>``, and the differences
    ``amplitude_change`` and ``phase_shift`` (positive is later). Headline columns go to ``.var``, and the
    parameters to ``.uns``.

    Notes
    -----
    Baseline samples enter once. With subjects, each has an intercept, and a further one in each group if it is
    seen in several; a constant offset has a third of the weight among the candidates of ``pval_any``. For
    independent samples with no sample weights, ``pval`` equals that of limma's ``topTable``. With voom weights it
    is the exact moderated F of limma's fits, which ``topTable`` only approximates.
    """
    require_level("confidence", confidence)
    require_level("alpha", alpha)
    study, labels, whole = read_groups(adata, reference)
    if len(labels) < 2:
        raise NotApplicableError("compare_groups needs two or more groups, declared with group=.")
    params = {"reference": labels[0], "moderate": moderate, "alpha": alpha, "confidence": confidence}
    compare: Callable[[Task, _Options], Outcome]
    if period is None:
        _require_overlap(whole)
        method, compare = "compare_groups", _compare_courses
    else:
        whole = _rhythm_design(adata, whole, labels, period)
        method, compare = "compare_rhythms", _compare_rhythms
        params["period"] = whole.period
    asked = _Options(whole.samples(whole.overlapping), whole.overlapping, labels, moderate, alpha, confidence)
    return run_gene_test(
        adata,
        lambda task: compare(task, asked),
        method=method,
        params=params,
        headline=[
            "pval_any",
            "padj_any",
            "pval_level",
            "padj_level",
            *(name + end for end in asked.suffixes for name in DESCRIPTION),
        ],
        min_times=2,
        needs_clock=period is not None,
        check=lambda _: _require_comparable(asked.design),
        courses=[study],
        layer=layer,
        weights=weights,
        mask_var=mask_var,
        n_tests=n_tests,
        n_jobs=n_jobs,
        key_added="compare_groups" if key_added is None else key_added,
        copy=copy,
    )


@dataclass(frozen=True)
class _Options:
    design: GroupDesign
    kept: Bools
    """The samples of the study that are in the design."""
    labels: list[str]
    """The reference is first."""
    moderate: bool
    alpha: float
    confidence: float

    @property
    def suffixes(self) -> list[str]:
        """Of the columns that describe each group's difference."""
        return [f"_{storable_name(label)}" for label in self.labels[1:]] if len(self.labels) > 2 else [""]


def _compare_courses(task: Task, asked: _Options, *, course_suffices: bool = False) -> Outcome:
    """With `course_suffices`, a gene that is significant in course alone is described too."""
    design = asked.design
    fitted = task.fit(design.model, asked.moderate, group=design.group, kept=asked.kept)
    overall, level, course = task.pick(group_tests(fitted, design))
    found, padj = task.pick(group_differences(fitted, design, asked.confidence)), task.adjust(overall.pval)
    columns: dict[str, Any] = {"pval_any": overall.pval, "padj_any": padj}
    differs = (np.fmin(padj, task.adjust(course.pval)) if course_suffices else padj) <= asked.alpha
    largest = np.fmax.reduce([np.abs(description.max_change) for description in found.descriptions])
    for suffix, description in zip(asked.suffixes, found.descriptions, strict=True):
        # Among several groups, one gene's difference may lie with the others.
        own = np.isfinite(description.onset_time) | (np.abs(description.max_change) >= largest)
        columns |= description_columns(description, differs & own, suffix)
    columns |= {"pval": course.pval, "pval_level": level.pval, "padj_level": task.adjust(level.pval)}
    for name, plain in zip(map(storable_name, asked.labels[1:]), found.plain, strict=True):
        for at, time in enumerate(design.departure.grid):
            parts = {"diff": plain.mean, "lower": plain.lower, "upper": plain.upper}
            columns |= {f"{part}_{name}_{time:.12g}": values[:, at] for part, values in parts.items()}
    fit: dict[str, Floats] = {}
    for at, means in enumerate(found.means):
        fit |= means_columns(means, group_prefix(at))
    info = {"groups": asked.labels[1:], "times": design.departure.grid, "mean_times": design.shared_grid}
    return Outcome(columns, fit=fit, info=overall.info | info | task.sample_weights(fitted, asked.kept))


def _rhythm_design(adata: AnnData, whole: GroupDesign, labels: list[str], period: float | str) -> RhythmDesign:
    design = RhythmDesign(whole.layout, whole.group, whole.n_groups, period=read_period(adata, period))
    for at, label in enumerate(labels):
        require_seen(adata, design.layout.time[design.group == at], design.period, f" in group {label!r}")
    return design


def _compare_rhythms(task: Task, asked: _Options) -> Outcome:
    """The comparison of courses, and each group's own cosine."""
    outcome, design = _compare_courses(task, asked, course_suffices=True), cast(RhythmDesign, asked.design)
    model, rows = design.own_cosines()
    cosines = task.pick(answer(fitting_cosines(task.fit(model, asked.moderate, group=design.group), rows))[0])
    columns, fit, period = dict(outcome.columns), dict(outcome.fit or {}), design.period
    for suffix, own in zip(asked.suffixes, cosines[1:], strict=True):
        columns[f"amplitude_change{suffix}"] = own.amplitude - cosines[0].amplitude
        later = own.phase(period) - cosines[0].phase(period)
        columns[f"phase_shift{suffix}"] = period / 2 - (period / 2 - later) % period
    for at, (name, own) in enumerate(zip(map(storable_name, asked.labels), cosines, strict=True)):
        columns |= {f"amplitude_{name}": own.amplitude, f"phase_{name}": own.phase(period)}
        fit |= cosine_columns(own, group_prefix(at))
    return replace(outcome, columns=columns, fit=fit)


_CONFOUNDED = "The groups cannot be compared: group is confounded with time or a covariate."


def _require_overlap(design: GroupDesign) -> None:
    own, others = design.layout.time[design.group == 0], design.layout.time[design.group > 0]
    if (
        own.max() < others.min()
        or own.min() > others.max()
        or len(set(design.group[design.overlapping & design.treated])) < design.n_groups
    ):
        raise NotApplicableError(_CONFOUNDED)


def _require_comparable(design: GroupDesign) -> None:
    if design.model.rank("offsets") < design.n_groups - 1:
        raise NotApplicableError(_CONFOUNDED)
    if not design.model.rank("departures") and design.treated.all():
        raise NotApplicableError("compare_groups needs groups that share at least two times.")
    if design.model.within_df < 1:
        raise NotApplicableError("compare_groups has no replicates to estimate the noise from.")
