"""Telling counts, unlogged intensities and log values apart."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Bools, Floats

Looks = Literal["per_million", "counts", "linear", "ratios", "as_is"]
LARGEST_PANEL = 200


@dataclass(frozen=True)
class _Tally:
    """One row for each block."""

    sample_sums: Floats
    lowest: Floats
    highest: Floats
    counts: Floats


def detect_scale(genes: GeneBlocks) -> Looks:
    """The first of these that the values fit. Quantiles are judged by counting, so one pass serves."""
    tally = genes.map(_tally)
    lowest, highest = tally.lowest.min(), tally.highest.max()
    seen, fractional, past_100, below_band, above_band = tally.counts.sum(axis=0)
    large = past_100 > 0.01 * seen
    sums = tally.sample_sums.sum(axis=0)
    if lowest >= 0 and np.allclose(sums, 1e6, rtol=0.02):
        return "per_million"
    if lowest == 0 and (large or (fractional == 0 and highest > 30)):
        return "counts"
    # A table that was filtered has no zeros, but its samples still differ in depth.
    if (
        lowest > 0
        and large
        and fractional == 0
        and genes.n_genes > LARGEST_PANEL
        and np.ptp(sums) > 0.2 * sums.min()
    ):
        return "counts"
    if large:
        return "linear"
    if lowest > 0 and max(below_band, above_band) < seen / 2:
        return "ratios"
    return "as_is"


def _tally(values: Floats, _: Floats | None) -> _Tally:
    missing = np.isnan(values)
    marks = [~missing, values > np.floor(values), values > 100, values < 0.8, values > 1.25]
    return _Tally(
        sample_sums=values.sum(axis=1, where=~missing)[None],
        lowest=np.array([np.fmin.reduce(values, axis=None, initial=np.inf)]),
        highest=np.array([np.fmax.reduce(values, axis=None, initial=-np.inf)]),
        counts=np.array([[np.count_nonzero(mark) for mark in marks]], dtype=np.float64),
    )


@dataclass(frozen=True)
class Extremes:
    """The values that stand in the way of a logarithm."""

    infinite: Bools
    negative: Bools
    """Both for each sample."""
    n_not_positive: int
    least_positive: float


def find_extremes(genes: GeneBlocks) -> Extremes:
    lowest, highest, not_positive, least_positive = genes.map(_extremes).transpose(1, 0, 2)
    infinite = (lowest == -np.inf) | (highest == np.inf)
    return Extremes(infinite.any(axis=0), (lowest < 0).any(axis=0), int(not_positive.sum()), least_positive.min())


def _extremes(values: Floats, _: Floats | None) -> Floats:
    rows = [
        np.fmin.reduce(values, axis=1, initial=np.inf),
        np.fmax.reduce(values, axis=1, initial=-np.inf),
        np.count_nonzero(values <= 0, axis=1),
        np.where(values > 0, values, np.inf).min(axis=1, initial=np.inf),
    ]
    return np.array([rows])
