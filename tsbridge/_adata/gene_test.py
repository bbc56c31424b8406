"""What every per-gene test does around its statistics: extract, compute for each group, store."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._blocks import GeneBlocks
from tsbridge._errors import NotApplicableError, TsbridgeError, warn
from tsbridge._types import Bools
from tsbridge.inference.status import STATUS_LABELS, Status
from tsbridge.linear.model import LinearModel

from .courses import Course, read_courses
from .design import read_design
from .design_checks import require_sound_design
from .expression import gene_blocks, gene_mask, has_trend, screen_genes, weights_layer
from .fdr_family import FdrFamily, widest_family
from .gene_table import outcome_table, spread_table, switch_codes
from .options import copy_of
from .pathways import random_sets
from .slots import Run, Stored, require_free_key, store_runs
from .task import Outcome, Task


def run_gene_test(
    adata: AnnData,
    compute: Callable[[Task], Outcome],
    *,
    method: str,
    params: Mapping[str, Any],
    headline: Sequence[str],
    min_times: int,
    needs_clock: bool = False,
    check: Callable[[Course], None] | None = None,
    courses: Sequence[Course] | None = None,
    layer: str | None,
    weights: str | None = None,
    mask_var: str | ArrayLike | None,
    n_tests: int | None,
    n_jobs: int | None,
    key_added: str | None,
    copy: bool,
) -> AnnData | None:
    """Run `compute` on each course and store the tables. A failure stores nothing.

    `check` refuses a course before any work. A group that raises `NotApplicableError` there or in `compute` is
    skipped, unless all do. `headline` names the columns, beside `pval`, `padj` and `status`, that are copied
    to `.var`. A method that reads columns of `.obs` outside the design lists them in `params["columns"]`.
    """
    key = method if key_added is None else key_added
    require_free_key(adata, key)
    if n_tests is not None and (not isinstance(n_tests, Integral) or n_tests < 1):
        raise TsbridgeError(f"n_tests={n_tests!r} must be a positive whole number.")
    require_sound_design(adata.obs, read_design(adata))
    if needs_clock and read_design(adata).ordinal:
        raise NotApplicableError(
            f"{method} needs times, and the stages have only an order. Give times with time_labels=."
        )
    courses = read_courses(adata) if courses is None else courses
    _suggest_baseline(courses)
    skipped: dict[str, str] = {}
    supported = []
    for course in courses:
        with _skipping(course, skipped):
            _require_times(method, course, min_times, courses)
            if check is not None:
                check(course)
            supported.append(course)
    runs, weigh_samples = [], weights == "auto"
    if supported:
        mask = gene_mask(adata, mask_var)
        weights = weights_layer(adata, weights, layer)
        genes = gene_blocks(adata, layer, weights, n_jobs)
        trend = has_trend(adata, layer, weights)
    for course in supported:
        with _skipping(course, skipped):
            runs.append(_run_course(adata, compute, course, genes, mask, n_tests, trend, weigh_samples))
    if not runs:
        raise NotApplicableError(next(iter(skipped.values())))
    for group, reason in skipped.items():
        warn(f"Skipped {method} for group {group!r}: {reason}")
    _warn_of(method, runs)
    target = copy_of(adata) if copy else adata
    stored = Stored(
        method, {**params, "layer": layer, "weights": weights, "weigh_samples": weigh_samples}, runs, skipped
    )
    store_runs(target, key, stored, ["pval", "padj", *headline, "status"], n_jobs)
    return target if copy else None


def require_residual(method: str, course: Course, model: LinearModel) -> None:
    """Refuse a design that the model would fit exactly."""
    if model.within_df < 1:
        raise NotApplicableError(
            f"{method} would fit the {course.layout.n_samples} samples{course.where} exactly, and leave nothing "
            "to estimate the noise from. It needs more replicates or times."
        )


@contextmanager
def _skipping(course: Course, reasons: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except NotApplicableError as reason:
        reasons[str(course.group)] = str(reason)


def _require_times(method: str, course: Course, least: int, courses: Sequence[Course]) -> None:
    times = course.layout.times
    if len(times) < least:
        seen = np.concatenate([other.layout.times for other in courses])
        starts_all = times[-1] == seen.min() < seen.max()
        raise NotApplicableError(
            f"{method} needs at least {least} distinct times, and there {'is' if len(times) == 1 else 'are'} "
            f"{len(times)}{course.where}.{_baseline_hint(course) if starts_all else ''}"
        )


def _suggest_baseline(courses: Sequence[Course]) -> None:
    """Without such a group the others would lack their start, and every change would be from a later time."""
    first, *others = sorted(courses, key=lambda course: course.layout.times[0])
    alone = others and len(first.layout.times) == 1 and first.layout.times[0] < others[0].layout.times[0]
    if alone and any(len(other.layout.times) > 1 for other in others):
        raise TsbridgeError(
            f"Group {first.group!r} has only the first time, and the others start later.{_baseline_hint(first)} "
            "If not, leave its samples out."
        )


def _baseline_hint(course: Course) -> str:
    return f" If it is the start of every group, pass baseline={course.group!r} (--baseline {course.group})."


def _run_course(
    adata: AnnData,
    compute: Callable[[Task], Outcome],
    course: Course,
    genes: GeneBlocks,
    mask: Bools,
    n_tests: int | None,
    trend: bool,
    weigh_samples: bool,
) -> Run:
    genes = course.restrict(genes)
    screen = screen_genes(adata, genes)
    usable = screen.status == Status.OK
    tested = usable & mask
    now, earlier = FdrFamily(adata.n_vars, int(tested.sum())), widest_family(adata, course.group)
    subset = now.n_vars < earlier.n_vars and usable.sum() < earlier.n_seen
    narrowed = (subset or not mask.all()) and now.n_seen < earlier.n_seen
    may_pool = bool(not subset or (n_tests is not None and n_tests <= now.n_vars))
    pooling = replace(screen.pooling(trend, weigh_samples), random_sets=random_sets(adata, course, usable))
    task = Task(
        course,
        population=genes.select(usable),
        chosen=mask[usable],
        shared=pooling if may_pool else pooling.nothing(),
        n_absent=earlier.n_seen - now.n_seen if narrowed and n_tests is None else 0,
        n_tests=n_tests,
    )
    outcome = compute(task)
    family = earlier if task.n_absent else now
    info = {
        **outcome.info,
        "n_tests": task.count_tests(outcome.columns["pval"]),
        "n_absent": task.n_absent,
        "n_vars": family.n_vars,
        "n_seen": family.n_seen,
        "pooled": may_pool,
    }
    fit = None if outcome.fit is None else spread_table(outcome.fit, tested, adata.var_names)
    switch = switch_codes(genes, screen, mask, course.layout)
    return Run(course.group, outcome_table(task, outcome, screen, mask, switch, adata.var_names), fit, info)


def _warn_of(method: str, runs: Sequence[Run]) -> None:
    bad: Counter[str] = Counter()
    for run in runs:
        counts = np.bincount(run.table["status"].array.codes, minlength=len(Status))
        bad.update({STATUS_LABELS[status]: counts[status] for status in Status if status >= Status.CONSTANT})
    if bad.total():
        reasons = ", ".join(f"{count:,} {label}" for label, count in (+bad).items())
        over = f", summed over {len(runs)} groups" if len(runs) > 1 else ""
        warn(f"{method}: {bad.total():,} genes have no result{over} ({reasons}). See the status column.")
    widest = max(runs, key=lambda run: run.info["n_absent"]).info
    if widest["n_absent"]:
        pooling = "" if widest["pooled"] else ", and no variance prior is learned from the genes that are left"
        warn(
            f"{method}: an earlier test saw {widest['n_seen']:,} genes, so p-values are adjusted over that "
            f"number{pooling}. If the genes were chosen without looking at time, pass their number as n_tests=."
        )
