"""LOOCV quality (doi:10.1186/1471-2105-10-55): each gene's score, against a null that is pooled over genes.

Independent samples are permuted. Whole subjects are flipped, as in the other tests, since a
permutation of a subject's visits would take its course for noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsbridge._blocks import GeneBlocks, PerGene
from tsbridge._compile import kernel
from tsbridge._types import Bools, Floats, Ints
from tsbridge.curves.responses import responses
from tsbridge.inference.pooled_fit import Hypothesis, PooledFit
from tsbridge.inference.pooling import Pooling
from tsbridge.inference.status import Status
from tsbridge.linear.algebra import membership
from tsbridge.linear.layout import Layout
from tsbridge.linear.least_squares import least_squares, squares
from tsbridge.linear.model import LinearModel
from tsbridge.linear.time_course import TimeCourse

from .loocv_score import attained_correlation, envelope, least_correlation

MIN_DRAWS = 20_000
MAX_DRAWS = 5_000_000
MAX_EXACT_POOLS = 32
MIN_STEADY_GENES = 100
CHANGING_LEVEL = 1e-3
# A null score is searched over this many times. It can only come out too high, which is the safe side.
NULL_SEARCH = 8
_VALUES_PER_CHUNK = 400_000
_TIE = 1e-12


@dataclass(frozen=True)
class LoocvScores:
    score: Floats
    exact: Bools
    status: Ints
    lower: Floats
    """Genes x times, as are `upper` and `count`."""
    upper: Floats
    count: Ints


@dataclass(frozen=True)
class Quality:
    genes: LoocvScores
    pval: Floats
    null: Floats
    """The rising null scores of the largest pool."""
    n_draws: int
    """The fewest that any pool had."""

    @property
    def score(self) -> Floats:
        return self.genes.score


def loocv(
    genes: GeneBlocks,
    layout: Layout,
    pooling: Pooling,
    *,
    rng: np.random.Generator,
    n_draws: int | None = None,
    resolve: float = 1,
) -> Quality:
    """Scores and their p-values.

    Without `n_draws`, a pool draws on while some of its genes beat every draw, until BH could take them down to
    `resolve`.
    """
    nuisance = LinearModel.of({"nuisance": layout.nuisance}, layout.series).within()
    scores, changing = (
        genes.map(_score, layout, nuisance, label="loocv"),
        _plainly_changing(genes, layout, pooling),
    )
    scored = np.flatnonzero(scores.status == Status.OK)
    pools = [scored[members] for members in _split_pools(scores.count[scored])]
    exceeded, drawn = np.zeros((2, genes.n_genes))
    distinct = np.full(genes.n_genes, np.inf)
    for pool in pools if nuisance.intercepts else []:
        distinct[pool] = len(_steady(pool, changing)) * 2.0 ** min(layout.n_subjects, 60)
    shown, size = np.empty(0), n_draws or max(MIN_DRAWS, 2 * len(scored) // max(len(pools), 1))
    while pools:
        nulls = _draw_pools(genes, layout, nuisance, [_steady(pool, changing) for pool in pools], size, rng)
        shown = shown if len(shown) else nulls[0]
        for pool, null in zip(pools, nulls, strict=True):
            below = genes.select(pool).map_summaries(null.searchsorted, PerGene(scores.score[pool] - _TIE))
            exceeded[pool] += len(null) - below
            drawn[pool] += len(null)
        n_unbeaten = int(np.sum(exceeded[scored] == 0))
        wanted = min(len(scored) / max(n_unbeaten, 1) / resolve, MAX_DRAWS) if n_draws is None else 0
        pools = [
            pool
            for pool in pools
            if not exceeded[pool].all() and 0 < drawn[pool[0]] < min(wanted, distinct[pool[0]])
        ]
        size = 2 * size
    pval = np.where(scores.status == Status.OK, np.maximum((1 + exceeded) / (1 + drawn), 1 / distinct), np.nan)
    return Quality(scores, pval, shown, int(drawn[scored].min()) if len(scored) else 0)


def _score(values: Floats, _: Floats | None, layout: Layout, nuisance: LinearModel) -> LoocvScores:
    band = envelope(_without_covariates(values, layout, nuisance), layout)
    score, exact = least_correlation(band)
    status = np.where(np.isnan(score), Status.CONSTANT, Status.OK).astype(np.int8)
    status[(np.count_nonzero(band.count, axis=0) < 3) | (band.count.max(axis=0) < 2)] = Status.TOO_FEW_VALUES
    return LoocvScores(score, exact, status, band.lower.T, band.upper.T, band.count.T.astype(np.int32))


def _without_covariates(values: Floats, layout: Layout, nuisance: LinearModel, *, again: bool = False) -> Floats:
    """Take off the covariates' effects, as fitted within subjects to a gene that does not change."""
    if not layout.covariates.shape[1]:
        return values
    fit = least_squares(values, None, nuisance)
    if again:
        # The score depends on how noise compares with the subjects' levels, and a first fit has set both already.
        centred = _about_own_means(values, layout)
        return values - centred + fit.residuals.T * np.sqrt(squares(np.nan_to_num(centred).T) / fit.rss)
    coefficients = (fit.effects[:, None] @ fit.steps)[:, 0]
    return values - nuisance.basis[1:].T @ coefficients[:, 1:].T


def _about_own_means(values: Floats, layout: Layout) -> Floats:
    series, seen = layout.series_codes, ~np.isnan(values)
    members = membership(series)
    return values - (members @ np.where(seen, values, 0) / np.maximum(members @ seen, 1))[series]


def _plainly_changing(genes: GeneBlocks, layout: Layout, pooling: Pooling) -> Bools:
    model, (courses, chances) = TimeCourse.of(layout).model, responses(layout.time)
    change = Hypothesis(model.span("time"), courses[:, None], chances)
    return PooledFit.of(genes, model, pooling, layout.time).rough_pvalues(change) < CHANGING_LEVEL


def _split_pools(count: Ints) -> list[Ints]:
    """Genes by their replicate counts, in any order of times. The largest pool comes first.

    If that makes too many pools, those join that have as many times and, in noise, as wide an envelope.
    """
    if (count == count[:1]).all():
        return [np.arange(len(count))] if len(count) else []
    patterns, pool = np.unique(np.sort(count, axis=1), axis=0, return_inverse=True)
    if len(patterns) > MAX_EXACT_POOLS:
        seen, n = patterns > 0, np.maximum(patterns, 1)
        # The squared range of n normal values grows about as log n.
        width = np.sum(np.log(n) / np.maximum(n - 1, 1) ** 2, axis=1) / np.sum(seen / n, axis=1)
        kinds = np.column_stack([seen.sum(axis=1), np.round(np.log(width) / 0.05)])
        pool = np.unique(kinds, axis=0, return_inverse=True)[1][pool]
    pools = np.split(np.argsort(pool, kind="stable"), np.cumsum(np.bincount(pool))[:-1])
    return sorted(pools, key=len, reverse=True)


def _steady(pool: Ints, changing: Bools) -> Ints:
    """A strong gene's shuffled or flipped values are not like noise, so it stays out if others can serve."""
    steady = pool[~changing[pool]]
    return steady if len(steady) >= min(MIN_STEADY_GENES, len(pool) / 2) else pool


def _draw_pools(
    genes: GeneBlocks,
    layout: Layout,
    nuisance: LinearModel,
    pools: list[Ints],
    size: int,
    rng: np.random.Generator,
) -> list[Floats]:
    """For each pool, the rising scores of `size` draws, spread evenly over its genes."""
    repeats, home = np.zeros((2, genes.n_genes), dtype=np.intp)
    for number, pool in enumerate(pools):
        repeats[pool], home[pool] = size // len(pool), number
        repeats[rng.choice(pool, size % len(pool), replace=False)] += 1
    used = repeats > 0
    seeds = rng.integers(2**64, size=used.sum(), dtype=np.uint64)
    scores = genes.select(used).map(
        _draw, layout, nuisance, PerGene(repeats[used]), PerGene(seeds), label="loocv null"
    )
    nulls = np.sort(scores[np.argsort(np.repeat(home, repeats), kind="stable")].reshape(len(pools), size))
    return [null[~np.isnan(null)] for null in nulls]


def _draw(
    values: Floats, _: Floats | None, layout: Layout, nuisance: LinearModel, repeats: Ints, seeds: Ints
) -> Floats:
    """Covariates are taken off before a draw and again after it (Freedman and Lane 1983)."""
    values = _without_covariates(values, layout, nuisance)
    sources, draw = np.repeat(np.arange(len(repeats)), repeats), _flips if nuisance.intercepts else _shuffles
    size = max(_VALUES_PER_CHUNK // layout.n_samples, 64) | 1
    chunks: list[Ints] = [*np.split(sources, range(size, len(sources), size))]
    scores = []
    for drawn in draw(values, layout, chunks, seeds):
        band = envelope(_without_covariates(drawn, layout, nuisance, again=True), layout)
        scores.append(attained_correlation(band, np.full(drawn.shape[1], NULL_SEARCH)))
    return np.concatenate(scores)


def _flips(values: Floats, layout: Layout, chunks: list[Ints], seeds: Ints) -> Iterator[Floats]:
    """Turn subjects upside down about the gene's mean, level and course together, since the two may be linked.

    The levels summed to 0, and a reflection makes the flipped ones do so at the same spread. Subjects take their
    signs in order of their spread, so that their names cannot matter.
    """
    centred, series, rng = _about_own_means(values, layout), layout.series_codes, np.random.default_rng(seeds[:1])
    levels = np.fmax.reduceat(values - centred, np.flatnonzero(np.diff(series, prepend=-1)))
    present = ~np.isnan(levels)
    levels = np.where(present, levels - np.nanmean(levels, axis=0), 0)
    place = np.argsort(np.argsort(np.bincount(series, np.nansum(centred**2, axis=1))))
    for genes in chunks:
        seen, level, drawn = (own.take(genes, axis=1) for own in (present, levels, centred))
        signs = (1.0 - 2 * rng.integers(2, size=(len(place), len(genes)), dtype=bool))[place] * seen
        flipped, mirror = signs * level, seen + np.copysign(1, signs.sum(axis=0)) * signs
        flipped -= mirror * (2 * flipped.sum(axis=0) / squares(mirror.T))
        drawn *= signs.take(series, axis=0)
        drawn += flipped.take(series, axis=0)
        yield drawn


def _shuffles(values: Floats, layout: Layout, chunks: list[Ints], seeds: Ints) -> Iterator[Floats]:
    by_gene, states = np.ascontiguousarray(values.T), seeds.copy()
    for genes in chunks:
        shuffled = np.empty((layout.n_samples, len(genes)))
        _fill_shuffled(by_gene, genes, states, shuffled)
        yield shuffled


@kernel
def _fill_shuffled(values: Floats, sources: Ints, states: Ints, out: Floats) -> None:
    """Shuffle the values, leaving gaps in place.

    Each gene has its own linear congruential generator (Knuth's MMIX), so blocks cannot matter.
    """
    places = np.empty(len(out), dtype=np.intp)
    for draw in range(len(sources)):
        gene, n_placed = sources[draw], 0
        state = states[gene]
        for sample in range(len(out)):
            if np.isnan(values[gene, sample]):
                out[sample, draw] = np.nan
                continue
            places[n_placed] = sample
            n_placed += 1
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = places[((state >> np.uint64(32)) * np.uint64(n_placed)) >> np.uint64(32)]
            out[sample, draw] = out[other, draw]
            out[other, draw] = values[gene, sample]
        states[gene] = state
