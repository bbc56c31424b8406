"""A bootstrap of the F test under the null, pooled over genes (Storey et al. 2005, doi:10.1073/pnas.0504609102).

Genes with different missing values have different degrees of freedom, so what is pooled is the nominal
p-value, and the bootstrap says how often a null gene reaches it.
"""

import numpy as np

from tsbridge._blocks import GeneBlocks, PerGene
from tsbridge._types import Floats, Ints
from tsbridge.stats.projection import LinearModel, gene_level, project
from tsbridge.stats.term_test import nested_squares

from .tails import f_tail

MIN_POOLED_DRAWS = 100_000
_VALUES_AT_ONCE = 250_000
_BIN_WIDTH = 0.01
_N_BINS = 4000


def _nominal_pvalues(values: Floats, weights: Floats | None, model: LinearModel, tested: slice) -> Floats:
    squares = nested_squares(values, weights, model, tested)
    with np.errstate(divide="ignore", invalid="ignore"):
        return f_tail(squares.tested.mean / squares.residual.mean, squares.tested.df, squares.residual.df)


def bootstrap_pvalues(
    genes: GeneBlocks, columns: Floats, tested: slice, *, n_boot: int, rng: np.random.Generator
) -> Floats:
    """`columns` are the model of independent samples. A few genes get more than `n_boot` draws each."""
    model = LinearModel.of(columns)
    pval = genes.map(_nominal_pvalues, model, tested)
    known = ~np.isnan(pval)
    if not known.any():
        return pval
    n_boot = max(n_boot, -(-MIN_POOLED_DRAWS // int(known.sum())))
    seeds = PerGene(rng.integers(2**63, size=known.sum()))
    counts = genes.select(known).map(_tally, model, tested, n_boot, seeds, label="bootstrap").sum(axis=0)
    at_least = np.cumsum(counts[::-1])[::-1]
    with np.errstate(divide="ignore"):
        exceeding = np.interp(-np.log(pval), np.arange(_N_BINS) * _BIN_WIDTH, at_least)
    return (1 + exceeding) / (1 + counts.sum())


def _tally(
    values: Floats, weights: Floats | None, model: LinearModel, tested: slice, n_boot: int, seeds: Ints
) -> Ints:
    """A histogram of the null draws' log p-values."""
    rng = np.random.default_rng(seeds[0])
    root = np.ones_like(values) if weights is None else np.sqrt(np.where(np.isnan(values), 1, weights))
    pool, n_pooled = _scaled_residuals(values, weights, root, model)
    counts = np.zeros(_N_BINS, dtype=np.intp)
    n_genes, step = values.shape[1], max(_VALUES_AT_ONCE // len(values), 1)
    for start in range(0, n_genes * n_boot, step):
        gene = np.arange(start, min(start + step, n_genes * n_boot)) // n_boot
        picks = (rng.random((len(values), len(gene))) * n_pooled[gene]).astype(np.intp)
        drawn = np.where(np.isnan(values[:, gene]), np.nan, pool[picks, gene] / root[:, gene])
        pval = _nominal_pvalues(drawn, None if weights is None else weights[:, gene], model, tested)
        bins = -np.log(np.maximum(pval[~np.isnan(pval)], 1e-300)) / _BIN_WIDTH
        counts += np.bincount(np.minimum(bins.astype(np.intp), _N_BINS - 1), minlength=_N_BINS)
    return counts[None]


def _scaled_residuals(
    values: Floats, weights: Floats | None, root: Floats, model: LinearModel
) -> tuple[Floats, Ints]:
    """Residuals of equal variance, each gene's usable ones first, and how many those are."""
    fit = project(values, weights, model, contrasts=model.design.T)
    free = 1 - np.einsum("gsj,gsj->sg", fit.loadings, fit.loadings) * root**2
    scaled = (
        (values - gene_level(values) - fit.estimates().T) * root / np.sqrt(np.where(free > 1e-8, free, np.nan))
    )
    return np.sort(scaled, axis=0), np.count_nonzero(~np.isnan(scaled), axis=0)
