"""Which samples stand apart from the rest."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from tsbridge._types import Bools, Floats, Ints

from .quantiles import row_medians, row_quantiles

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MAD_TO_SD = 1.4826
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class SampleQuality:
    """Every field has samples on its first axis, but for `explained`."""

    missing: Floats
    relative: Floats
    """The QUANTILES of a sample's differences from each gene's median."""
    distance: Floats
    """Root mean square difference from the two most similar samples."""
    outlier: Bools
    components: Floats
    explained: Floats
    """The share of variance along each of the two components."""


def find_outliers(values: Floats, cell: Ints) -> Bools:
    """The `outlier` of `assess_samples`, without the cost of the rest."""
    seen = ~np.isnan(values)
    return _outlying(_neighbour_distance(np.where(seen, values, 0), seen), cell)


def assess_samples(values: Floats, cell: Ints) -> SampleQuality:
    """`values` is samples x genes, and each gene has a value in some sample. A `cell` holds replicates."""
    seen = ~np.isnan(values)
    relative = values - row_medians(values.T)
    filled = np.where(seen, relative, 0)
    distance = _neighbour_distance(filled, seen)
    centred = filled - filled.mean(axis=0)
    products = centred @ centred.T
    variances, axes = linalg.eigh(products, subset_by_index=(len(products) - 2, len(products) - 1))
    variances, axes = variances[::-1].clip(0), axes[:, ::-1]
    # An eigenvector's sign is arbitrary, so fix it to draw the same picture everywhere.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    return SampleQuality(
        missing=1 - seen.mean(axis=1),
        relative=row_quantiles(relative, QUANTILES),
        distance=distance,
        outlier=_outlying(distance, cell),
        components=axes * signs * np.sqrt(variances / values.shape[1]),
        explained=variances / (products.trace() or 1),
    )


def _neighbour_distance(filled: Floats, seen: Bools) -> Floats:
    """Two neighbours, so that a pair of bad arrays cannot vouch for each other."""
    gappy = ~seen.all(axis=0)
    marks, complete = seen[:, gappy].astype(np.float64), filled[:, ~gappy]
    squares = filled[:, gappy] ** 2 @ marks.T + (complete**2).sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        between = (squares + squares.T - 2 * (filled @ filled.T)).clip(0) / (marks @ marks.T + complete.shape[1])
    np.fill_diagonal(between, np.nan)
    return np.sqrt(np.sort(between, axis=1)[:, : min(2, len(between) - 1)].mean(axis=1))


def _outlying(distance: Floats, cell: Ints) -> Bools:
    """Far out among all samples, and among the replicates too: a time at which all differ has no outlier."""
    if np.isnan(distance).all():
        return np.isnan(distance)
    outlier = ~(distance <= _limit(distance[~np.isnan(distance)]))
    for sample in np.flatnonzero(outlier & ~np.isnan(distance)):
        replicates = np.delete(distance, sample)[np.delete(cell, sample) == cell[sample]]
        outlier[sample] = (distance[sample] > 1.5 * replicates).sum() > len(replicates) / 2
    return outlier


def _limit(distance: Floats) -> float:
    typical = np.median(distance)
    return float(max(_NEGLIGIBLE, 1.5 * typical, typical + 5 * _MAD_TO_SD * np.median(np.abs(distance - typical))))


def outlying_shifts(shift: Floats) -> Bools:
    """Samples whose loading is twofold from the usual, and far outside the others' range."""
    distance = np.abs(shift - np.median(shift))
    return distance > max(1, _limit(distance) * 2)
