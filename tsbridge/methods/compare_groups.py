"""Whether groups follow different courses, whether they differ by an offset, and by how much at each time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse, special

from tsbridge._blocks import GeneBlocks, PerGene
from tsbridge._types import Floats
from tsbridge.inference.moderation import Pooling
from tsbridge.linear.algebra import membership
from tsbridge.linear.layout import Layout
from tsbridge.stats.group_design import GroupDesign
from tsbridge.stats.group_variances import weigh_groups
from tsbridge.stats.pooled_model import PooledModel
from tsbridge.stats.projection import LinearModel, gene_level, project
from tsbridge.stats.term_test import stack_terms, term_test


@dataclass(frozen=True)
class Differences:
    """Genes x (groups besides the reference x times)."""

    estimate: Floats
    margin: Floats
    """Half the width of the interval."""


@dataclass(frozen=True)
class Comparison:
    pval: Floats
    pval_level: Floats
    differences: Differences
    info: dict[str, Any]


@dataclass(frozen=True)
class _SeriesMeans:
    values: Floats
    weights: Floats


def analysed_design(design: GroupDesign) -> GroupDesign:
    """Without the baseline, unless it anchors each subject: otherwise it cancels from every difference."""
    if design.layout.series is None or design.baseline_anchors_subjects:
        return design
    return design.samples(design.treated)


def compare_groups(genes: GeneBlocks, design: GroupDesign, pooling: Pooling, confidence: float) -> Comparison:
    has_baseline, analysed = not design.treated.all(), analysed_design(design)
    if analysed.layout.n_samples < design.layout.n_samples:
        genes = genes.samples(design.treated)
    if pooling.moderate:
        genes = weigh_groups(genes, analysed.stacked[0], analysed.series, analysed.group)
    fitted = PooledModel.fit(genes, analysed.model, pooling)
    _, offsets, departures = analysed.stacked[1]
    has_series = analysed.series is not None and len(analysed.layout.times) > 1
    level = _test_series_means(fitted, analysed) if has_series else fitted.test(offsets, subjects_differ=True).pval
    at_once = has_baseline and (analysed.baseline_anchors_subjects or not has_series)
    course = fitted.test(slice(offsets.start, departures.stop) if at_once else departures, subjects_differ=True)
    pval = course.pval
    if has_baseline and not at_once:
        # An offset and a change of shape have different variances, so they are tested apart and joined by Simes.
        pval = np.fmin(2 * np.fmin(pval, level), np.fmax(pval, level))
    elif at_once and departures.start == departures.stop:
        # One time after the baseline leaves nothing but the offset.
        pval = level
    if analysed.series is not None and analysed.is_factorial:
        differences = _time_by_time(genes, analysed, pooling, confidence)
    else:
        differences = _differences(fitted, analysed.contrasts(analysed.reported_times), confidence)
    return Comparison(pval, level, differences, course.info)


def _test_series_means(fitted: PooledModel, design: GroupDesign) -> Floats:
    """An offset belongs to a whole series, so series are its replicates: paired, if subjects have several."""
    layout, series = design.layout, design.series
    assert series is not None and layout.subject is not None
    columns, (shared, _, _) = design.stacked
    # What is shared is fitted beside the offsets, so that it takes no part of them where groups miss visits.
    additive = np.column_stack([columns[:, shared], design.offsets / np.linalg.norm(design.offsets, axis=0)])
    is_shared = np.arange(additive.shape[1]) < shared.stop
    model = LinearModel.of(additive, series, layout.subject)
    compared, first = np.unique(series[design.comparable], return_index=True)
    first = np.flatnonzero(design.comparable)[first]
    members, anchors = (membership(series, among)[compared] for among in (design.comparable, ~design.treated))
    means = fitted.genes.map(_series_means, model, additive * is_shared, members, anchors, PerGene(fitted.ratio))
    covariates = members @ layout.covariates / members.sum(axis=1)[:, None]
    summary = Layout.of(np.zeros(len(first)), layout.subject[first], covariates)
    columns, (_, offsets) = stack_terms(summary.nuisance, design.offsets[first])
    blocks = GeneBlocks.of(means.values.T, means.weights.T, n_jobs=fitted.genes.n_jobs)
    if fitted.pooling.moderate:
        blocks = weigh_groups(blocks, columns, summary.series, design.group[first])
    return term_test(blocks, LinearModel.of(columns, summary.series), offsets, fitted.pooling).pval


@np.errstate(divide="ignore", invalid="ignore")
def _series_means(
    values: Floats,
    weights: Floats | None,
    model: LinearModel,
    shared: Floats,
    members: sparse.csr_array,
    anchors: sparse.csr_array,
    ratio: Floats,
) -> _SeriesMeans:
    """Each series' mean over its `members`, less the level that its baseline sample among `anchors` predicts."""
    # The shared course is taken from within series where it can be, or it would soak up their differences.
    cautious = 10 * ratio + 10 / (1 if weights is None else np.nanmean(weights, axis=0))
    rows, row_of_sample = np.unique(shared.round(12), axis=0, return_inverse=True)
    left = (
        values - gene_level(values) - project(values, weights, model, cautious, rows).estimates().T[row_of_sample]
    )
    share = np.where(np.isnan(left), 0, 1.0 if weights is None else weights)
    weighted, total = np.nan_to_num(left) * share, members @ share
    unknown_level = ratio / (1 + ratio * (anchors @ share))
    means = members @ weighted / total - unknown_level * (anchors @ weighted)
    precision = total / (1 + unknown_level * total)
    # Only the relative weights are used: the ratio was estimated from these very means.
    return _SeriesMeans(means.T, (precision / precision.max(axis=0)).T)


def _time_by_time(genes: GeneBlocks, design: GroupDesign, pooling: Pooling, confidence: float) -> Differences:
    """A comparison of the samples of one time holds however subjects vary from time to time."""
    parts = []
    for time in design.reported_times:
        now = (design.layout.time == time) & design.treated
        visit = design.samples(now)
        fitted = PooledModel.fit(genes.samples(now), visit.model, pooling)
        parts.append(_differences(fitted, visit.contrasts(visit.times), confidence))
    estimate, margin = (
        np.stack([getattr(part, name) for part in parts], axis=2) for name in ("estimate", "margin")
    )
    shape = genes.n_genes, (design.n_groups - 1) * len(parts)
    return Differences(estimate.reshape(shape), margin.reshape(shape))


def _differences(fitted: PooledModel, contrasts: Floats, confidence: float) -> Differences:
    residual = fitted.residual()
    unscaled = fitted.genes.map(_estimate, fitted.model, contrasts, PerGene(fitted.ratio))
    # Degrees of freedom to three digits leave few distinct values, and the quantile is slow.
    log_df, position = np.unique(np.log(np.clip(residual.df, 1e-3, 1e8)).round(3), return_inverse=True)
    quantile = special.stdtrit(np.exp(log_df), (1 + confidence) / 2)[position]
    return replace(unscaled, margin=unscaled.margin * (quantile * np.sqrt(residual.variance))[:, None])


def _estimate(
    values: Floats, weights: Floats | None, model: LinearModel, contrasts: Floats, ratio: Floats
) -> Differences:
    fit = project(values, weights, model, ratio, contrasts)
    return Differences(fit.estimates(), np.linalg.norm(fit.loadings, axis=2))
