"""Telling counts, unlogged intensities and log values apart."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Floats

Looks = Literal["per_million", "counts", "linear", "ratios", "as_is"]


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
    if lowest >= 0 and np.allclose(tally.sample_sums.sum(axis=0), 1e6, rtol=0.02):
        return "per_million"
    if lowest == 0 and (large or (fractional == 0 and highest > 30)):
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
