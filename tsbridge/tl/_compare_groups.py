import itertools

import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.courses import Course, whole_study
from tsbridge._adata.design import group_labels, read_design
from tsbridge._adata.gene_test import Outcome, Task, run_gene_test
from tsbridge._errors import NotApplicableError, TsbridgeError, listing, require_level
from tsbridge.linear.algebra import residual_df
from tsbridge.methods import compare_groups as comparison
from tsbridge.stats.group_design import GroupDesign


def compare_groups(
    adata: AnnData,
    *,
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
    """Test whether groups follow different courses.

    The groups share a course of any shape. ``pval`` tests their departures from it (group x time), and
    ``pval_level`` a constant offset. With a shared baseline, ``pval`` tests all differences after it, so a
    sustained step counts. Time is a factor, or a spline where visit times vary. Subjects may belong to one
    group or be seen in several.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with a declared design that has groups.
    reference
        The group that differences are taken from. By default the first, by category or by name.
    moderate
        Borrow variance estimates across genes.
    confidence
        The level of the intervals.
    layer, weights, mask_var, n_tests, n_jobs, key_added, copy
        As in :func:`tsbridge.tl.quadratic`.

    Returns
    -------
    Writes one table to ``.varm``: ``pval``, ``padj``, ``pval_level``, ``padj_level``, ``n_obs``, ``status``,
    and for each other group and time ``diff_<group>_<time>`` with its interval in ``lower_...`` and ``upper_...``.
    Headline columns go to ``.var``, and the parameters to ``.uns``.
    """
    require_level("confidence", confidence)
    declared = read_design(adata)
    labels = group_labels(adata.obs, declared)
    if len(labels) < 2:
        raise NotApplicableError("compare_groups needs two or more groups, declared with group=.")
    reference = labels[0] if reference is None else str(reference)
    if reference not in labels:
        raise TsbridgeError(f"reference={reference!r} is not among the groups: {listing(labels, most=20)}.")
    others = [label for label in labels if label != reference]
    study = whole_study(adata.obs, declared)
    design = GroupDesign(study.layout, pd.Index([reference, *others]).get_indexer(study.groups), len(labels))

    def compute(task: Task) -> Outcome:
        found = task.pick(comparison.compare_groups(task.population, design, task.pooling(moderate), confidence))
        columns = {"pval": found.pval, "pval_level": found.pval_level, "padj_level": task.adjust(found.pval_level)}
        times = comparison.analysed_design(design).reported_times
        names = [f"{group.replace('/', '_')}_{time:.12g}" for group, time in itertools.product(others, times)]
        for name, estimate, margin in zip(
            names, found.differences.estimate.T, found.differences.margin.T, strict=True
        ):
            columns |= {
                f"diff_{name}": estimate,
                f"lower_{name}": estimate - margin,
                f"upper_{name}": estimate + margin,
            }
        return Outcome(columns, info={**found.info, "groups": others, "times": times})

    def check(_: Course) -> None:
        _require_comparable(design)

    return run_gene_test(
        adata,
        compute,
        method="compare_groups",
        params={"reference": reference, "moderate": moderate, "confidence": confidence},
        headline=["pval_level", "padj_level"],
        min_times=2,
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


def _require_comparable(design: GroupDesign) -> None:
    analysed = comparison.analysed_design(design)
    _, offsets, departures = analysed.stacked[1]
    own, others = design.layout.time[design.group == 0], design.layout.time[design.group > 0]
    if offsets.stop - offsets.start < design.n_groups - 1 or own.max() < others.min() or own.min() > others.max():
        raise NotApplicableError("The groups cannot be compared: group is confounded with time or a covariate.")
    if departures.stop == departures.start and design.treated.all():
        raise NotApplicableError("compare_groups needs groups that share at least two times.")
    if residual_df(analysed.stacked[0], analysed.series) < 1:
        raise NotApplicableError("compare_groups has no replicates to estimate the noise from.")
