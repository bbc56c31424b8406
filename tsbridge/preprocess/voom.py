"""Precision weights for log-counts (Law, Chen, Shi and Smyth 2014)."""

from dataclasses import dataclass

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Floats

from .log_scale import voom_log_cpm


@dataclass(frozen=True)
class Voom:
    """Called on counts, samples x genes, it gives their weights."""

    libraries: Floats
    basis: Floats
    """Orthonormal columns that span the design."""
    log_counts: Floats
    root_sd: Floats
    """The trend: the square root of the residual SD, at rising `log_counts`."""

    def __call__(self, counts: Floats, gene_factors: Floats | None = None) -> Floats:
        libraries = _per_gene(self.libraries, gene_factors)
        fitted = self.basis @ (self.basis.T @ _log_cpm(counts, libraries))
        fitted += np.log2((libraries + 1) / 1e6)
        weights = np.interp(fitted, self.log_counts, self.root_sd)
        weights *= weights
        weights *= weights
        return np.reciprocal(weights, out=weights)


def fit_voom(genes: GeneBlocks, libraries: Floats, basis: Floats) -> Voom:
    """The weights of `genes`, if it has any, are factors on the library sizes."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    mean, root_sd = genes.map(_mean_and_root_sd, libraries, basis).T
    log_counts = mean + np.log2((libraries + 1) / 1e6).mean()
    trend = lowess(root_sd, log_counts, frac=0.5, it=3, delta=0.01 * np.ptp(log_counts))
    # Between its anchors the trend is straight, so its corners say it all and are far quicker to look up.
    x, y = trend[np.unique(trend[:, 0], return_index=True)[1]].T
    corner = np.ones(len(x), dtype=bool)
    corner[1:-1] = np.abs(np.diff(np.diff(y) / np.diff(x))) > 1e-9
    return Voom(libraries, basis, x[corner], y[corner])


def _per_gene(libraries: Floats, gene_factors: Floats | None) -> Floats:
    return libraries[:, None] if gene_factors is None else libraries[:, None] * gene_factors


def _log_cpm(counts: Floats, libraries: Floats) -> Floats:
    """A missing count takes its gene's mean, so that one projection serves all genes."""
    values = voom_log_cpm(counts, libraries)
    missing = np.isnan(values)
    if missing.any():
        means = np.nansum(values, axis=0) / np.maximum((~missing).sum(axis=0), 1)
        values = np.where(missing, means, values)
    return values


def _mean_and_root_sd(counts: Floats, gene_factors: Floats | None, libraries: Floats, basis: Floats) -> Floats:
    values = _log_cpm(counts, _per_gene(libraries, gene_factors))
    residuals = values - basis @ (basis.T @ values)
    variance = np.einsum("ij,ij->j", residuals, residuals) / (len(basis) - basis.shape[1])
    return np.column_stack([values.mean(axis=0), variance**0.25])
