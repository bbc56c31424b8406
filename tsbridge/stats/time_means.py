"""A gene's course with no shape assumed: its mean at each time, and what is left around it."""

import numpy as np

from tsbridge._types import Floats
from tsbridge.curves.spline import natural_spline
from tsbridge.linear.algebra import membership
from tsbridge.linear.layout import Layout
from tsbridge.stats.projection import LinearModel, gene_level, project

MAX_FREE_TIMES = 100
# At this ratio of subject variance to residual variance, times are compared within subjects alone.
_WITHIN_SUBJECTS = 1e6


def has_time_means(layout: Layout) -> bool:
    """Whether a mean at each time says more than who was sampled then."""
    return len(layout.times) <= MAX_FREE_TIMES and (layout.has_common_times or layout.series is None)


def time_means(values: Floats, weights: Floats | None, layout: Layout) -> Floats:
    """Genes x times, for the average subject and covariates. A time that a gene lacks is NaN."""
    n_times = len(layout.times)
    at_times = np.eye(n_times, n_times + layout.covariates.shape[1])
    at_times[:, 0] = 1
    return _estimate(values, weights, layout, _columns(layout, layout.time_indicators[:, 1:]), at_times)


def fill_gaps(means: Floats) -> Floats:
    """A missing time gets the line between its neighbours, or the nearest mean at either end."""
    means = means.copy()
    places, missing = np.arange(means.shape[1]), np.isnan(means)
    for gene in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
        means[gene] = np.interp(places, places[~missing[gene]], means[gene, ~missing[gene]])
    return means


def free_columns(layout: Layout) -> Floats:
    """An intercept, a free course and the covariates. Without replicates the course is a spline in rank."""
    if layout.has_common_times and has_time_means(layout):
        return _columns(layout, layout.time_indicators[:, 1:])
    df = min(4, len(layout.times) - 1, max(layout.n_samples // 3, 1))
    return _columns(layout, natural_spline(layout.time_index.astype(np.float64), df))


def free_fit(values: Floats, weights: Floats | None, layout: Layout) -> Floats:
    """Samples x genes: the fit of `free_columns`, which leaves each subject's level in the residuals."""
    columns = free_columns(layout)
    return _estimate(values, weights, layout, columns, columns).T


def without_levels(values: Floats, weights: Floats | None, layout: Layout) -> Floats:
    """Deviations from each subject's mean, or without subjects from the gene's."""
    series = layout.series_codes
    members = membership(series)
    seen = ~np.isnan(values)
    share = seen if weights is None else np.where(seen, weights, 0)
    levels = members @ np.where(seen, share * values, 0) / np.maximum(members @ share, 1e-300)
    return values - levels[series]


def _columns(layout: Layout, course: Floats) -> Floats:
    covariates = layout.covariates - layout.covariates.mean(axis=0)
    return np.column_stack([np.ones(layout.n_samples), course, covariates / np.linalg.norm(covariates, axis=0)])


def _estimate(values: Floats, weights: Floats | None, layout: Layout, columns: Floats, rows: Floats) -> Floats:
    if weights is not None:
        weights = weights / np.fmax.reduce(weights, axis=0)
    ratio = np.full(values.shape[1], 0.0 if layout.series is None else _WITHIN_SUBJECTS)
    fit = project(values, weights, LinearModel.of(columns, layout.series), ratio, rows)
    return fit.estimates() + gene_level(values)[:, None]
