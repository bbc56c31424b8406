from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.courses import Course
from tsbridge._adata.design import Design, read_design
from tsbridge._adata.gene_test import require_residual, run_gene_test
from tsbridge._adata.group_design import read_groups
from tsbridge._adata.options import require_size
from tsbridge._adata.result_table import CONTRAST_COLUMNS
from tsbridge._adata.task import Outcome, Task
from tsbridge._adata.time_columns import to_time_columns
from tsbridge._errors import NotApplicableError, require_choice, require_level
from tsbridge._types import Floats
from tsbridge.inference.fdr import simes
from tsbridge.methods.contrasts import BETWEEN_GROUPS, WITHIN_GROUPS, Comparison, comparisons, extrapolated


@each_cell_type
def contrasts(
    adata: AnnData,
    *,
    compare: Literal["first", "previous", "groups", "responses"] = "first",
    min_change: float = 0,
    reference: str | None = None,
    moderate: bool = True,
    confidence: float = 0.95,
    layer: str | None = None,
    weights: str | None = "auto",
    mask_var: str | ArrayLike | None = None,
    n_tests: int | None = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """The log fold change, its interval and its p-value at each time.

    All comparisons come from one model of the whole study, with a mean for each group and time, or a spline
    where visits are irregular. The estimates are not shrunk. For independent samples they equal limma's
    ``contrasts.fit`` and ``treat``; with subjects the p-values are from the sign-flip test.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with a declared design.
    compare
        Within each group, each time minus the ``"first"`` or the ``"previous"`` one. ``"groups"``: each group
        minus the reference at each time. ``"responses"``: the same for the changes from the first time.
    min_change
        Test whether the change is larger than this, in either direction. On the log2 scale, 1 is twofold.
    reference
        As in :func:`tsbridge.tl.compare_groups`.
    moderate
        Borrow variance estimates across genes.
    confidence
        The level of the intervals.
    layer, weights, mask_var, n_tests, n_jobs, key_added, copy
        As in :func:`tsbridge.tl.quadratic`.

    Returns
    -------
    :func:`tsbridge.get.results` gives a row for each gene and comparison: ``contrast``, ``time``, ``group``,
    ``logfc``, ``se``, ``lower``, ``upper``, ``pval``, ``padj`` (over the genes, within the comparison) and
    ``status``. ``.var`` gets Simes' p-value that any of a gene's comparisons is real.
    """
    require_choice("compare", compare, (*WITHIN_GROUPS, *BETWEEN_GROUPS))
    require_size("min_change", min_change)
    require_level("confidence", confidence)
    study, labels, design = read_groups(adata, reference)
    if compare in BETWEEN_GROUPS and len(labels) < 2:
        raise NotApplicableError(f"compare={compare!r} needs two or more groups, declared with group=.")
    design = replace(design, compares_groups=compare in BETWEEN_GROUPS)
    model, found = comparisons(design, compare)
    declared = read_design(adata)

    def check(course: Course) -> None:
        if not found:
            raise NotApplicableError(f"The design has no times at which compare={compare!r} can be estimated.")
        require_residual("contrasts", course, model)

    def compute(task: Task) -> Outcome:
        fitted = task.fit(model, moderate, group=design.group)
        estimates = task.pick(fitted.estimates(np.array([own.contrast for own in found]), flip=True))
        beyond = extrapolated(task.genes, design, found, compare)
        estimates.value[beyond] = estimates.se[beyond] = np.nan

        def tested(at: int) -> tuple[Floats, ...]:
            own = estimates.columns(slice(at, at + 1))
            value, pval, margin = own.value[:, 0], own.pvalues(min_change)[:, 0], own.margin(confidence)[:, 0]
            return value, own.se[:, 0], value - margin, value + margin, pval, task.adjust(pval)

        each = task.genes.in_threads([(tested, (at,)) for at in range(len(found))])
        parts = dict(zip(CONTRAST_COLUMNS, (np.array(part).T for part in zip(*each, strict=True)), strict=True))
        info = {
            "contrasts": [_in_words(own, compare, labels, declared) for own in found],
            "contrast_times": [own.time for own in found],
            "contrast_groups": [labels[own.group] for own in found] if labels else None,
        }
        fit = {name: column for part in parts.items() for name, column in to_time_columns(*part).items()}
        return Outcome({"pval": simes(parts["pval"])}, fit=fit, info=info | task.sample_weights(fitted))

    params = {"compare": compare, "min_change": min_change, "moderate": moderate, "confidence": confidence}
    return run_gene_test(
        adata,
        compute,
        method="contrasts",
        params={**params, "reference": labels[0] if compare in BETWEEN_GROUPS else None},
        headline=[],
        min_times=1 if compare == "groups" else 2,
        check=check,
        courses=[study],
        layer=layer,
        weights=weights,
        mask_var=mask_var,
        n_tests=n_tests,
        n_jobs=n_jobs,
        key_added=key_added,
        copy=copy,
    )


def _in_words(comparison: Comparison, compare: str, labels: Sequence[str], design: Design) -> str:
    def when(time: float | None) -> str:
        if design.ordinal:
            return design.stages[int(time or 0)]
        return f"{time:.10g} {design.time_unit}" if design.time_unit else f"time {time:.10g}"

    time = when(comparison.time)
    if compare in WITHIN_GROUPS:
        return f"{labels[comparison.group] + ': ' if labels else ''}{time} minus {when(comparison.since)}"
    groups = f"{labels[comparison.group]} minus {labels[0]}"
    return (
        f"{groups} at {time}"
        if compare == "groups"
        else f"{groups}, change from {when(comparison.since)} to {time}"
    )
