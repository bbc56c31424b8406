"""The covariance that the fit assumes, learned once for all genes: sample weights, and how subjects differ."""

from dataclasses import replace

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Floats, Ints
from tsbridge.linear.algebra import membership
from tsbridge.linear.least_squares import Fit, map_fits, sum_fits
from tsbridge.linear.model import LinearModel

NOISY_SAMPLE = (2.0, 3.0)
NOISY_GROUP = (1.1, 1.3)
"""Ratios of variance to the typical one: no weight is changed up to the first, and it is exact from the second."""
STANDARD_ERRORS = 3
HIGH_QUANTILE = 0.9
"""Too high a subject variance costs little, since times are compared within subjects. Too low a one costs more."""
_MOST_ROUNDS = 8
_LARGEST_RATIO = 1e4


def with_sample_weights(genes: GeneBlocks, model: LinearModel, group: Ints | None = None) -> LinearModel:
    """Lower the weight of samples, and of groups, that are clearly noisier across the genes.

    A sample's variance is the mean of its squared standardised residuals, each over its gene's variance
    (Ritchie et al. 2006, doi:10.1186/1471-2105-7-261). A noisy sample spreads into the residuals of its
    replicates, so the estimates are repeated until they settle.
    """
    weights = model.weights
    members = (
        np.zeros(model.n_samples, dtype=np.intp) if group is None else np.unique(group, return_inverse=True)[1]
    )
    variance = 1 / weights
    for _ in range(_MOST_ROUNDS if genes.n_genes else 0):
        trial = replace(model.within(), weights=1 / variance)
        seen, expected = sum_fits(genes, trial, _noise)
        variance = variance * (seen + 1) / (expected + 1)
        error = np.sqrt(2 / (expected + 1e-9))
        own = np.array([np.median(np.log(variance[members == code])) for code in range(members.max() + 1)])
        group_error = np.sqrt(3 / (np.bincount(members, expected) + 1e-9)).max()
        logs = _clear(np.ptp(own), group_error, NOISY_GROUP) * (own - np.median(own))[members]
        excess = np.log(variance) - np.median(np.log(variance) - logs) - logs
        logs += _clear(excess, error, NOISY_SAMPLE) * excess
        earlier, weights = weights, np.exp(-logs)
        if np.abs(np.log(weights / earlier)).max() < 0.02 and (weights < 1).any() | (excess.max() < np.log(1.5)):
            break
    return replace(model, weights=weights)


def with_subject_ratios(genes: GeneBlocks, model: LinearModel) -> LinearModel:
    """By the method of moments: the mean square between units is sigma2 (1 + their size x the ratio)."""
    levels = range(len(model.intercepts))
    strata = [map_fits(genes, own, _squares) for own in (*map(model.within, levels), model)]
    (rss, df), ratios, below = strata[0], [], 1.0
    for level, codes in enumerate(model.intercepts):
        more_rss, more_df = (outer - inner for inner, outer in zip(*strata[level : level + 2], strict=True))
        known = (df > 0) & (more_df > 0)
        inflation = (more_rss * df)[known] / (more_df * rss)[known]
        high = np.quantile(inflation, HIGH_QUANTILE) if known.any() else np.inf
        ratios.append(float(np.clip(max(high - below, 0) * (codes.max() + 1) / len(codes), 0, _LARGEST_RATIO)))
        below = min(max(high, below), _LARGEST_RATIO)
    return replace(model, ratios=tuple(ratios))


def _clear(excess: Floats | float, error: Floats | float, ramp: tuple[float, float]) -> Floats:
    """From 0 to 1, as a log ratio of variances passes sampling error and then the ramp."""
    return np.interp(excess - STANDARD_ERRORS * error, np.log(ramp), [0, 1])


def _noise(fit: Fit) -> Floats:
    """For each sample, the sum of its squared residuals over their genes' variances, and what that should be."""
    weights = fit.root_weights**2
    free = (weights > 0) - fit.leverage
    if fit.model.intercepts:
        codes = fit.model.intercepts[0]
        free = free - weights / np.maximum(membership(codes) @ weights.T, 1e-300)[codes].T
    usable, free = fit.df > 1, np.broadcast_to(np.maximum(free, 0), fit.residuals.shape)
    return np.array(
        [np.where(usable, fit.df / fit.rss, 0) @ fit.residuals**2, free.sum(axis=0, where=usable[:, None])]
    )


def _squares(fit: Fit) -> tuple[Floats, Floats]:
    return fit.rss, fit.df
