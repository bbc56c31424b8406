"""Order-restricted inference (Peddada et al. 2003, doi:10.1093/bioinformatics/btg093).

A profile is a sign and the place of its summit: a peak for the sign +, a trough for -. A monotone profile peaks at
an end. The statistic is the largest fitted difference between a summit and an end, over all profiles.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tsbridge._compile import kernel
from tsbridge._types import Floats, Ints
from tsbridge.curves.responses import responses
from tsbridge.inference.pooled_fit import Hypothesis, PooledFit
from tsbridge.inference.search import Search, bin_shares
from tsbridge.linear.least_squares import typical_fit
from tsbridge.linear.time_course import TimeCourse

from .time_means import fill_gaps, time_means

_TIE = 1e-10
_DRAWS_PER_CHUNK = 10_000


@dataclass(frozen=True)
class Winners:
    profile: Ints
    """A position in `profile_names`."""
    difference: Floats
    summit: Floats


@dataclass(frozen=True)
class Profiles:
    profile: Ints
    difference: Floats
    fitted: Floats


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

    def best(self, effects: Floats) -> Floats:
        return best_profiles(effects @ self.means.T, self.counts[None]).difference ** 2


def profile_names(n_times: int) -> list[str]:
    inner = range(2, n_times)
    return ["MI", "MD", *(f"UD{place}" for place in inner), *(f"DU{place}" for place in inner)]


def profile_hypothesis(
    fitted: PooledFit, course: TimeCourse, n_draws: int, rng: np.random.Generator
) -> Hypothesis:
    """In independent samples the statistic, over its gene's SD, is referred to its own null.

    With subjects, the test looks for rises, falls and peaks over the order of the times.
    """
    time, layout = fitted.model.span("time"), course.layout
    if fitted.compares_subjects:
        courses, chances = responses(layout.time_index.astype(np.float64) + len(layout.times))
        return Hypothesis(time, courses[:, None], chances)
    means = typical_fit(fitted.model).loadings(course.means)[0][:, time]
    counts = np.bincount(layout.time_index).astype(np.float64)
    return Hypothesis(time, search=_ProfileSearch.draw(means, counts, n_draws, rng))


def fit_profiles(values: Floats, weights: Floats | None, course: TimeCourse) -> Profiles:
    """Each gene's best profile, fitted to its time means. A time that a gene lacks has next to no weight."""
    means = time_means(values, weights, course)
    totals = np.where(np.isnan(values), 0, 1.0 if weights is None else weights).T @ course.layout.time_indicators
    totals = np.maximum(totals, 1e-6 * totals.max(axis=1, keepdims=True))
    filled = fill_gaps(means)
    winners = best_profiles(filled, totals)
    fitted = np.empty(means.shape)
    _fill_fits(filled, totals, *_shapes(means.shape[1]), winners.profile, winners.summit, fitted)
    return Profiles(winners.profile, winners.difference, np.where(np.isnan(means), np.nan, fitted))


def best_profiles(means: Floats, weights: Floats) -> Winners:
    """`weights` has one row, or one for each gene. A tie goes to the first of `profile_names`."""
    profile, sizes = np.zeros(len(means), dtype=np.intp), np.empty((2, len(means)))
    _fill_winners(np.ascontiguousarray(means), weights, *_shapes(means.shape[1]), profile, sizes)
    return Winners(profile, sizes[0], sizes[1])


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
    means: Floats, weights: Floats, signs: Floats, places: Ints, profile: Ints, sizes: Floats
) -> None:
    n_times = means.shape[1]
    sums = np.empty((2, n_times + 1))
    for gene in range(len(means)):
        _cumulate(means, weights, gene, sums)
        best, summit = -1.0, np.nan
        for shape in range(len(signs)):
            sign, place = signs[shape], places[shape]
            # The summit pools with the later times first, and then with the earlier ones.
            top = -np.inf
            for size in range(1, n_times + 1):
                start = min(place, n_times - size)
                top = max(top, sign * _mean(sums, start, start + size))
            # An arm's outer fitted value is the lowest mean of a run of times from that end.
            bottom = top
            for edge in range(1, n_times):
                start, stop = (0, edge) if edge <= place else (edge, n_times)
                bottom = min(bottom, sign * _mean(sums, start, stop))
            if top - bottom > best * (1 + _TIE):
                best, summit, profile[gene] = top - bottom, sign * top, shape
        sizes[0, gene], sizes[1, gene] = best if best >= 0 else np.nan, summit + means[gene, 0]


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
