"""A set's score: the mean of its genes minus the mean of all others, each gene about its own mean.

Everything is a sum over genes, so blocks of genes add up.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tsbridge._blocks import GeneBlocks, PerGene
from tsbridge._types import Floats, Ints

_VALUES_PER_BLOCK = 4_000_000


@dataclass(frozen=True)
class SetScores:
    values: Floats
    """Samples x sets."""
    weights: Floats | None
    scatter: Floats
    """Samples x columns, whose outer product is the covariance of single genes about the mean of all."""


@np.errstate(divide="ignore", invalid="ignore")
def set_scores(genes: GeneBlocks, members: sparse.csr_array, share: Floats) -> SetScores:
    """`members` is rows x sets. A row's `share` is 1 over the number of probes of its gene."""
    with_all = sparse.csr_array(sparse.hstack([members, np.ones((len(share), 1))]).multiply(share[:, None]))
    size = max(_VALUES_PER_BLOCK // genes.matrix.shape[0], 1)
    rows = PerGene(np.arange(len(share)))
    totals, counts, noise, products = (
        part.sum(axis=0) for part in genes.map(_sums, rows, with_all, share, block_size=size, label="scoring")
    )
    own, n = counts[:, :-1], counts[:, -1:]
    values = totals[:, :-1] / own - (totals[:, -1:] - totals[:, :-1]) / (n - own)
    weights = None
    if genes.weights is not None:
        weights = own**2 / noise[:, :-1]
        weights = np.nan_to_num(weights / np.nanmean(weights, axis=0))
    mean, seen = np.nan_to_num(totals[:, -1:] / n), np.maximum(n / share.sum(), 1e-9)
    variances, axes = np.linalg.eigh(products / share.sum() / (seen * seen.T) - mean * mean.T)
    return SetScores(np.where(np.isfinite(values), values, np.nan), weights, axes * np.sqrt(variances.clip(0)))


@np.errstate(divide="ignore", invalid="ignore")
def _sums(
    values: Floats, weights: Floats | None, rows: Ints, members: sparse.csr_array, share: Floats
) -> tuple[Floats, ...]:
    seen, own = ~np.isnan(values), members[rows]
    centred = np.where(seen, values - np.nansum(values, axis=0) / seen.sum(axis=0), 0)
    counts = seen.astype(np.float64) @ own
    noise = counts if weights is None else np.where(seen, 1 / weights, 0) @ own
    scaled = centred * np.sqrt(share[rows])
    return tuple(part[None] for part in (centred @ own, counts, noise, scaled @ scaled.T))
