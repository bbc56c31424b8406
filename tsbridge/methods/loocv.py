"""LOOCV quality: each gene's score, against a permutation null that is pooled over genes."""

from dataclasses import dataclass

import numpy as np

from tsbridge._blocks import GeneBlocks, PerGene
from tsbridge._compile import kernel
from tsbridge._types import Bools, Floats, Ints
from tsbridge.inference.status import Status
from tsbridge.inference.tails import f_tail
from tsbridge.linear.layout import Layout
from tsbridge.stats.projection import LinearModel, split_strata
from tsbridge.stats.time_means import without_levels

from .loocv_score import MAX_EXACT_TIMES, attained_correlation, envelope, least_correlation

MIN_DRAWS = 20_000
MAX_DRAWS = 5_000_000
MAX_EXACT_POOLS = 32
MIN_STEADY_GENES = 100
CHANGING_LEVEL = 1e-3
# A null score is searched over this many times. It can only come out too high, which is the safe side.
NULL_SEARCH = 8
_VALUES_PER_CHUNK = 30_000
_TIE = 1e-12


@dataclass(frozen=True)
class Scores:
    score: Floats
    exact: Bools
    status: Ints
    lower: Floats
    """Genes x times, as are `upper` and `count`."""
    upper: Floats
    count: Ints
    changing: Bools


@dataclass(frozen=True)
class Quality:
    genes: Scores
    pval: Floats
    null: Floats
    """The rising null scores of the largest pool."""
    n_draws: int
    """The fewest that any pool had."""

    @property
    def score(self) -> Floats:
        return self.genes.score


def loocv(
    genes: GeneBlocks, layout: Layout, *, rng: np.random.Generator, n_draws: int | None = None, resolve: float = 1
) -> Quality:
    """Scores and their p-values.

    Without `n_draws`, a pool draws on while some of its genes beat every draw, until BH could take them down to
    `resolve`.
    """
    scores = genes.map(_score, layout, label="loocv")
    scored = np.flatnonzero(scores.status == Status.OK)
    pools = [scored[members] for members in _split_pools(scores.count[scored])]
    exceeded, drawn = np.zeros((2, genes.n_genes))
    shown, size = np.empty(0), n_draws or max(MIN_DRAWS, 2 * len(scored) // max(len(pools), 1))
    while pools:
        nulls = _draw_pools(genes, layout, [_steady(pool, scores.changing) for pool in pools], size, rng)
        shown = shown if len(shown) else nulls[0]
        for pool, null in zip(pools, nulls, strict=True):
            exceeded[pool] += len(null) - np.searchsorted(null, scores.score[pool] - _TIE)
            drawn[pool] += len(null)
        n_unbeaten = int(np.sum(exceeded[scored] == 0))
        wanted = min(len(scored) / max(n_unbeaten, 1) / resolve, MAX_DRAWS) if n_draws is None else 0
        pools = [pool for pool in pools if not exceeded[pool].all() and 0 < drawn[pool[0]] < wanted]
        size = 2 * size
    pval = np.where(scores.status == Status.OK, (1 + exceeded) / (1 + drawn), np.nan)
    return Quality(scores, pval, shown, int(drawn[scored].min()) if len(scored) else 0)


def _score(values: Floats, _: Floats | None, layout: Layout) -> Scores:
    values = _without_covariates(values, layout)
    band = envelope(values, layout)
    score, exact = least_correlation(band)
    status = np.where(np.isnan(score), Status.CONSTANT, Status.OK).astype(np.int8)
    status[(np.count_nonzero(band.count, axis=0) < 3) | (band.count.max(axis=0) < 2)] = Status.TOO_FEW_VALUES
    changing = _plainly_changing(values, layout, score)
    return Scores(score, exact, status, band.lower.T, band.upper.T, band.count.T.astype(np.int32), changing)


def _without_covariates(values: Floats, layout: Layout, *, again: bool = False) -> Floats:
    """Take off the covariates' effects, as fitted within subjects to a gene that does not change."""
    if not layout.covariates.shape[1]:
        return values
    gaps = np.where(np.isnan(values), np.nan, 0)
    gaps = gaps if np.isnan(gaps).any() else gaps[:, :1]
    covariates = (layout.covariates - layout.covariates.mean(axis=0)) / layout.covariates.std(axis=0)
    within = np.nan_to_num([without_levels(column[:, None] + gaps, None, layout) for column in covariates.T]).T
    # The ridge keeps a covariate that is constant within subjects out of the fit.
    products = within.mT @ within + 1e-10 * np.eye(covariates.shape[1])
    centred = np.nan_to_num(without_levels(values, None, layout))
    slopes = np.linalg.solve(products, within.mT) @ centred.T[:, :, None]
    if not again:
        return values - (covariates @ slopes)[:, :, 0].T
    # The score depends on how noise compares with the subjects' levels, and a first fit has set both already.
    left = centred - (within @ slopes)[:, :, 0].T
    return (
        values
        - centred
        + left * np.linalg.norm(centred, axis=0) / np.maximum(np.linalg.norm(left, axis=0), 1e-300)
    )


def _plainly_changing(values: Floats, layout: Layout, score: Floats) -> Bools:
    """An F test within subjects. It must not see their levels, which a permutation leaves in place."""
    # Without subjects, a gene that changes plainly has a fair score, which saves testing the rest.
    changing = score > 0.3 if layout.series is None else np.ones(len(score), dtype=bool)
    columns = np.column_stack([np.ones(layout.n_samples), layout.time_waves(MAX_EXACT_TIMES)])
    total, left = (
        split_strata(values[:, changing], None, LinearModel.of(own, layout.series)).within
        for own in (columns[:, :1], columns)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        pval = f_tail((total - left).mean / left.mean, total.df - left.df, left.df)
    changing[changing] = pval < CHANGING_LEVEL
    return changing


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
    """A strong gene's shuffled values are not like noise, so it stays out if others can serve."""
    steady = pool[~changing[pool]]
    return steady if len(steady) >= min(MIN_STEADY_GENES, len(pool) / 2) else pool


def _draw_pools(
    genes: GeneBlocks, layout: Layout, pools: list[Ints], size: int, rng: np.random.Generator
) -> list[Floats]:
    """For each pool, the rising scores of `size` permutations, spread evenly over its genes."""
    repeats, home = np.zeros((2, genes.n_genes), dtype=np.intp)
    for number, pool in enumerate(pools):
        repeats[pool], home[pool] = size // len(pool), number
        repeats[rng.choice(pool, size % len(pool), replace=False)] += 1
    used = repeats > 0
    seeds = rng.integers(2**64, size=used.sum(), dtype=np.uint64)
    scores = genes.select(used).map(_draw, layout, PerGene(repeats[used]), PerGene(seeds), label="loocv null")
    nulls = np.sort(scores[np.argsort(np.repeat(home, repeats), kind="stable")].reshape(len(pools), size))
    return [null[~np.isnan(null)] for null in nulls]


def _draw(values: Floats, _: Floats | None, layout: Layout, repeats: Ints, seeds: Ints) -> Floats:
    """Covariates are taken off before a permutation and again after it (Freedman and Lane 1983)."""
    values = np.ascontiguousarray(_without_covariates(values, layout).T)
    sources, states = np.repeat(np.arange(len(repeats)), repeats), seeds.copy()
    series = layout.series_codes
    order = np.argsort(series, kind="stable")
    scores, size = np.empty(len(sources)), max(_VALUES_PER_CHUNK // layout.n_samples, 64) | 1
    for start in range(0, len(sources), size):
        chunk = sources[start : start + size]
        shuffled = np.empty((layout.n_samples, len(chunk)))
        _fill_shuffled(values, order, series, chunk, states, shuffled)
        band = envelope(_without_covariates(shuffled, layout, again=True), layout)
        scores[start : start + size] = attained_correlation(band, np.full(len(chunk), NULL_SEARCH))
    return scores


@kernel
def _fill_shuffled(values: Floats, order: Ints, series: Ints, sources: Ints, states: Ints, out: Floats) -> None:
    """Shuffle the values within each series, leaving gaps in place.

    Each gene has its own linear congruential generator (Knuth's MMIX), so blocks cannot matter.
    """
    places = np.empty(len(order), dtype=np.intp)
    for draw in range(len(sources)):
        gene, n_placed, current = sources[draw], 0, -1
        state = states[gene]
        for sample in order:
            if series[sample] != current:
                current, n_placed = series[sample], 0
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
