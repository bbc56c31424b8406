"""What happened to a gene: its shrunken means, and the size, time and shape of its change.

An interval is that of the plain estimate, so it covers for weak and strong genes alike. In the rare case
that the shrunken mean lies outside, the interval is stretched to it.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tsbridge._blocks import GeneBlocks, PerGene
from tsbridge._types import Floats, Ints
from tsbridge.inference.estimates import Estimates
from tsbridge.inference.pooled_fit import PooledFit, Question
from tsbridge.inference.shrinkage import shrink
from tsbridge.linear.time_course import TimeCourse

from .time_means import lacking_times

SHAPES = ("flat", "up", "down", "peak", "trough", "biphasic")
LEVEL = 0.95
RETURNS, FAR = 0.5, 0.5
"""The shares of the largest change that a peak must give back, and that a change the other way must reach."""
NOTICEABLE = 0.1
"""The share of the largest change below which none marks the onset, however precise."""


@dataclass(frozen=True)
class Means:
    """Genes x times."""

    mean: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Description:
    shape: Ints
    """Positions in `SHAPES`. Whether a gene is flat is for its test to say."""
    max_change: Floats
    peak_time: Floats
    onset_time: Floats


def describe_course(fitted: PooledFit, course: TimeCourse) -> Question[tuple[Means, Description]]:
    """At the times of the course's grid. Changes are from the first time that the gene has."""
    steps = course.means[1:] - course.means[0]
    return fitted.estimating(np.vstack([course.means, steps])).then(
        partial(_describe_means, fitted, course, steps)
    )


def _describe_means(
    fitted: PooledFit, course: TimeCourse, steps: Floats, found: Estimates
) -> tuple[Means, Description]:
    times, n = course.basis.grid, len(course.means)
    plain, changes = found.columns(slice(n)), found.columns(slice(n, None))
    if course.basis.is_spline:  # it would run wild
        beyond = lacking_times(fitted.genes, course.layout.time, times)
        plain.value[beyond] = changes.value[beyond[:, 1:] | beyond[:, :1]] = np.nan
    moved = np.pad(np.nan_to_num(shrink(fitted, [steps], [changes])[0] - changes.value), [(0, 0), (1, 0)])
    shrunk = with_intervals(plain.value + moved - moved.mean(axis=1, keepdims=True), plain)
    genes, first = np.arange(len(moved)), np.isnan(plain.value).argmin(axis=1)
    se, df = (np.pad(part, [(0, 0), (1, 0)], mode="edge") for part in (changes.se, changes.df))
    late = first > 0
    se[late], df[late] = np.hypot(plain.se, plain.se[genes, first, None])[late], plain.df[late]
    change = shrunk.mean - shrunk.mean[genes, first, None]
    return shrunk, describe(fitted.genes, replace(plain, value=change, se=se, df=df), times)


def with_intervals(shrunk: Floats, plain: Estimates, level: float = LEVEL) -> Means:
    margin = plain.margin(level)
    return Means(shrunk, np.minimum(plain.value - margin, shrunk), np.maximum(plain.value + margin, shrunk))


def describe(genes: GeneBlocks, change: Estimates, times: Floats) -> Description:
    """A change from the first time or a difference from a reference, as genes x times. NaN is a time not seen."""
    margin = change.margin(1 - (1 - LEVEL) / len(times))
    return genes.map_summaries(_describe, *map(PerGene, (change.value, change.se, margin)), times)


def _describe(change: Floats, se: Floats, margin: Floats, times: Floats) -> Description:
    seen, genes = ~np.isnan(change), np.arange(len(change))
    value = np.where(seen, change, 0)
    summit = np.abs(value).argmax(axis=1)
    size = value[genes, summit]
    rising, height = value * np.sign(size)[:, None], np.abs(size)
    clear = np.abs(value) > margin
    drop = height - rising[genes, len(times) - 1 - seen[:, ::-1].argmax(axis=1)]
    # A return within the noise counts only if it is nearly complete.
    returns = drop > np.clip(np.nan_to_num(se[genes, summit]), RETURNS * height, (1 + RETURNS) / 2 * height)
    both_ways = (clear & (-rising >= FAR * height[:, None])).any(axis=1)
    shape = np.where(both_ways, SHAPES.index("biphasic"), 1 + (size < 0) + 2 * returns)
    begun = clear & (np.where(both_ways[:, None], np.abs(value), rising) >= NOTICEABLE * height[:, None])
    onset, known = np.where(begun.any(axis=1), times[begun.argmax(axis=1)], np.nan), seen.any(axis=1)
    return Description(shape, np.where(known, size, np.nan), np.where(known, times[summit], np.nan), onset)
