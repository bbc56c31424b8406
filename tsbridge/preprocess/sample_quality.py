"""Which samples stand apart from the rest."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from tsbridge._types import Bools, Floats

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MAD_TO_SD = 1.4826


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


def assess_samples(values: Floats) -> SampleQuality:
    """`values` is samples x genes, and each gene has a value in some sample."""
    seen = ~np.isnan(values)
    relative = values - _row_quantiles(values.T, (0.5,))[:, 0]
    filled = np.where(seen, relative, 0)
    distance = _neighbour_distance(filled, seen.astype(np.float64))
    centred = filled - filled.mean(axis=0)
    products = centred @ centred.T
    variances, axes = linalg.eigh(products, subset_by_index=(len(products) - 2, len(products) - 1))
    variances, axes = variances[::-1].clip(0), axes[:, ::-1]
    # An eigenvector's sign is arbitrary, so fix it to draw the same picture everywhere.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    return SampleQuality(
        missing=1 - seen.mean(axis=1),
        relative=_row_quantiles(relative, QUANTILES),
        distance=distance,
        outlier=~(distance <= _outlier_limit(distance[~np.isnan(distance)])),
        components=axes * signs * np.sqrt(variances / values.shape[1]),
        explained=variances / (products.trace() or 1),
    )


def _row_quantiles(values: Floats, levels: tuple[float, ...]) -> Floats:
    """As np.nanquantile, which loops over rows in Python. Sorting puts NaN last."""
    ordered = np.sort(values, axis=1)
    rank = np.outer((~np.isnan(values)).sum(axis=1) - 1, levels)
    below, above = (np.take_along_axis(ordered, side(rank).astype(int), axis=1) for side in (np.floor, np.ceil))
    return below + (above - below) * (rank % 1)


def _neighbour_distance(filled: Floats, seen: Floats) -> Floats:
    """Two neighbours, so that a pair of bad arrays cannot vouch for each other."""
    squares = filled**2 @ seen.T
    with np.errstate(invalid="ignore", divide="ignore"):
        between = (squares + squares.T - 2 * filled @ filled.T).clip(0) / (seen @ seen.T)
    np.fill_diagonal(between, np.nan)
    return np.sqrt(np.sort(between, axis=1)[:, : min(2, len(between) - 1)].mean(axis=1))


def _outlier_limit(distance: Floats) -> float:
    """Far out among the samples, and also large in itself."""
    if not len(distance):
        return 0.0
    typical = np.median(distance)
    return float(max(1.5 * typical, typical + 5 * _MAD_TO_SD * np.median(np.abs(distance - typical))))
