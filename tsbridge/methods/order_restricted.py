"""Order-restricted inference (Peddada et al. 2003, doi:10.1093/bioinformatics/btg093).

A profile is a sign and the place of its summit: a peak for the sign +, a trough for -. A monotone profile peaks at
an end. The statistic is the largest fitted difference between a summit and an end, over all profiles.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._compile import kernel
from tsbridge._types import Floats, Ints
from tsbridge.inference.moderation import Pooling
from tsbridge.inference.search import Search, bin_shares
from tsbridge.linear.algebra import orthonormal_basis, sequential_basis
from tsbridge.linear.layout import Layout
from tsbridge.stats.pooled_model import PooledModel
from tsbridge.stats.projection import LinearModel, project
from tsbridge.stats.time_means import fill_gaps, time_means

_TIE = 1e-10
_DRAWS_PER_CHUNK = 10_000


@dataclass(frozen=True)
class Winners:
    profile: Ints
    """A position in `profile_names`."""
    difference: Floats
    summit: Floats
    contrast: Floats
    """Genes x times: `difference` is this sum of the means."""


@dataclass(frozen=True)
class Profiles:
    profile: Ints
    difference: Floats
    fitted: Floats


@dataclass(frozen=True)
class ProfileTest:
    pval: Floats
    sd: Floats
    info: dict[str, Any]


@dataclass(frozen=True)
class _ProfileSearch(Search):
    """The statistic as a function of whitened effects, which in noise point anywhere alike."""

    means: Floats
    """Times x effects."""
    counts: Floats

    @classmethod
    def draw(cls, means: Floats, counts: Floats, n_draws: int, rng: np.random.Generator) -> Self:
        shares = []
        for start in range(0, n_draws, _DRAWS_PER_CHUNK):
            effects = rng.standard_normal((min(_DRAWS_PER_CHUNK, n_draws - start), means.shape[1]))
            difference = best_profiles(effects @ means.T, counts[None]).difference
            shares.append(difference**2 / np.einsum("dk,dk->d", effects, effects))
        drawn = np.concatenate(shares)
        table = bin_shares(drawn / drawn.max(), np.full(n_draws, 1 / n_draws))
        return cls([np.eye(means.shape[1])[None]], np.ones(1), *table, means / np.sqrt(drawn.max()), counts)

    def best(self, effects: Floats) -> tuple[Floats, Floats]:
        winners = best_profiles(effects @ self.means.T, self.counts[None])
        return winners.difference**2, winners.contrast @ self.means


def profile_names(n_times: int) -> list[str]:
    inner = range(2, n_times)
    return ["MI", "MD", *(f"UD{place}" for place in inner), *(f"DU{place}" for place in inner)]


def profile_test(
    genes: GeneBlocks, layout: Layout, pooling: Pooling, *, n_draws: int, rng: np.random.Generator
) -> ProfileTest:
    """Refer the statistic, over its gene's SD, to its own null."""
    nuisance = orthonormal_basis(layout.nuisance)
    course = sequential_basis(layout.time_waves(len(layout.times)), nuisance)
    columns = np.column_stack([nuisance, course])
    tested = slice(nuisance.shape[1], columns.shape[1])
    pooled = PooledModel.fit(genes, LinearModel.of(columns, layout.series), pooling)
    # Each column's part in the time means, and from it that of each effect of a typical gene.
    by_time = np.linalg.pinv(np.column_stack([layout.time_indicators, layout.covariates])) @ columns
    ratio = np.array([np.median(pooled.ratio) if genes.n_genes else 0.0])
    typical = project(layout.time[:, None], None, pooled.model, ratio, by_time[: len(layout.times)])
    counts = np.bincount(layout.time_index).astype(np.float64)
    search = _ProfileSearch.draw(typical.loadings[0][:, tested], counts, n_draws, rng)
    test = pooled.test(tested, subjects_differ=True, search=search)
    return ProfileTest(test.pval, np.sqrt(pooled.residual().variance), test.info)


def fit_profiles(values: Floats, weights: Floats | None, layout: Layout) -> Profiles:
    """Each gene's best profile, fitted to its time means. A time that a gene lacks has next to no weight."""
    means = time_means(values, weights, layout)
    totals = np.where(np.isnan(values), 0, 1.0 if weights is None else weights).T @ layout.time_indicators
    totals = np.maximum(totals, 1e-6 * totals.max(axis=1, keepdims=True))
    filled = fill_gaps(means)
    winners = best_profiles(filled, totals)
    fitted = np.empty(means.shape)
    _fill_fits(filled, totals, *_shapes(means.shape[1]), winners.profile, winners.summit, fitted)
    return Profiles(winners.profile, winners.difference, np.where(np.isnan(means), np.nan, fitted))


def best_profiles(means: Floats, weights: Floats) -> Winners:
    """`weights` has one row, or one for each gene. A tie goes to the first of `profile_names`."""
    profile, sizes = np.zeros(len(means), dtype=np.intp), np.empty((2, len(means)))
    contrast = np.zeros(means.shape)
    _fill_winners(np.ascontiguousarray(means), weights, *_shapes(means.shape[1]), profile, sizes, contrast)
    return Winners(profile, sizes[0], sizes[1], contrast)


def _shapes(n_times: int) -> tuple[Floats, Ints]:
    """The sign and the summit's place of each profile."""
    inner = np.arange(1, n_times - 1)
    return np.repeat([1.0, -1.0], [n_times, n_times - 2]), np.concatenate([[n_times - 1, 0], inner, inner])


@kernel
def _cumulate(means: Floats, weights: Floats, gene: int, sums: Floats) -> None:
    """Running totals of weight, and of weighted rise from the first mean."""
    sums[0, 0], sums[1, 0] = 0.0, 0.0
    for time in range(means.shape[1]):
        weight = weights[min(gene, len(weights) - 1), time]
        sums[0, time + 1] = sums[0, time] + weight
        sums[1, time + 1] = sums[1, time] + weight * (means[gene, time] - means[gene, 0])


@kernel
def _mean(sums: Floats, start: int, stop: int) -> float:
    return (sums[1, stop] - sums[1, start]) / (sums[0, stop] - sums[0, start])


@kernel
def _fill_winners(
    means: Floats, weights: Floats, signs: Floats, places: Ints, profile: Ints, sizes: Floats, contrast: Floats
) -> None:
    n_times = means.shape[1]
    sums = np.empty((2, n_times + 1))
    for gene in range(len(means)):
        _cumulate(means, weights, gene, sums)
        best, summit, blocks = -1.0, np.nan, (0, 1, 0, 1)
        for shape in range(len(signs)):
            sign, place = signs[shape], places[shape]
            # The summit pools with the later times first, and then with the earlier ones.
            top, high = -np.inf, (0, 1)
            for size in range(1, n_times + 1):
                start = min(place, n_times - size)
                if sign * _mean(sums, start, start + size) > top:
                    top, high = sign * _mean(sums, start, start + size), (start, start + size)
            # An arm's outer fitted value is the lowest mean of a run of times from that end.
            bottom, low = top, high
            for edge in range(1, n_times):
                start, stop = (0, edge) if edge <= place else (edge, n_times)
                if sign * _mean(sums, start, stop) < bottom:
                    bottom, low = sign * _mean(sums, start, stop), (start, stop)
            if top - bottom > best * (1 + _TIE):
                best, summit, profile[gene], blocks = top - bottom, sign * top, shape, (*high, *low)
        sizes[0, gene], sizes[1, gene] = best if best >= 0 else np.nan, summit + means[gene, 0]
        for side in range(2):
            start, stop = blocks[2 * side], blocks[2 * side + 1]
            share = (1 - 2 * side) * signs[profile[gene]] / (sums[0, stop] - sums[0, start])
            for time in range(start, stop):
                contrast[gene, time] += share * (sums[0, time + 1] - sums[0, time])


@kernel
def _fill_fits(
    means: Floats, weights: Floats, signs: Floats, places: Ints, profile: Ints, summit: Floats, fitted: Floats
) -> None:
    """Each arm's isotonic fit by the max-min formula, capped at the summit."""
    n_times = means.shape[1]
    sums, fit = np.empty((2, n_times + 1)), np.empty(n_times)
    for gene in range(len(means)):
        _cumulate(means, weights, gene, sums)
        sign, place = signs[profile[gene]], places[profile[gene]]
        fit.fill(-np.inf)
        fit[place] = np.inf
        for outer in range(n_times):
            least = np.inf
            way = 1 if outer > place else -1
            for inner in range(place + way, outer + way, way):
                least = min(least, sign * _mean(sums, min(inner, outer), max(inner, outer) + 1))
                fit[inner] = max(fit[inner], least)
        for time in range(n_times):
            fitted[gene, time] = sign * min(fit[time] + sign * means[gene, 0], sign * summit[gene])
