"""Precision weights for log-counts (Law, Chen, Shi and Smyth 2014)."""

from dataclasses import dataclass

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Floats
from tsbridge.linear.least_squares import least_squares
from tsbridge.linear.model import LinearModel

from .log_scale import voom_log_cpm


@dataclass(frozen=True)
class Voom:
    """Called on counts, samples x genes, it gives their weights."""

    libraries: Floats
    model: LinearModel
    log_counts: Floats
    root_sd: Floats
    """The trend: the square root of the residual SD, at rising `log_counts`."""

    def __call__(self, counts: Floats, gene_factors: Floats | None = None) -> Floats:
        libraries = _per_gene(self.libraries, gene_factors)
        values = voom_log_cpm(counts, libraries)
        fitted = np.where(np.isnan(values), 0, values) - least_squares(values, None, self.model).residuals.T
        fitted += np.log2((libraries + 1) / 1e6)
        weights = np.interp(fitted, self.log_counts, self.root_sd)
        weights *= weights
        weights *= weights
        return np.reciprocal(weights, out=weights)


def fit_voom(genes: GeneBlocks, libraries: Floats, model: LinearModel) -> Voom:
    """The weights of `genes`, if it has any, are factors on the library sizes."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    mean, root_sd = genes.map(_mean_and_root_sd, libraries, model).T
    log_counts = mean + np.log2((libraries + 1) / 1e6).mean()
    trend = lowess(root_sd, log_counts, frac=0.5, it=3, delta=0.01 * np.ptp(log_counts))
    # Between its anchors the trend is straight, so its corners say it all and are far quicker to look up.
    x, y = trend[np.unique(trend[:, 0], return_index=True)[1]].T
    corner = np.ones(len(x), dtype=bool)
    corner[1:-1] = np.abs(np.diff(np.diff(y) / np.diff(x))) > 1e-9
    return Voom(libraries, model, x[corner], y[corner])


def _per_gene(libraries: Floats, gene_factors: Floats | None) -> Floats:
    return libraries[:, None] if gene_factors is None else libraries[:, None] * gene_factors


def _mean_and_root_sd(
    counts: Floats, gene_factors: Floats | None, libraries: Floats, model: LinearModel
) -> Floats:
    values = voom_log_cpm(counts, _per_gene(libraries, gene_factors))
    return np.column_stack([np.nanmean(values, axis=0), least_squares(values, None, model).variance ** 0.25])
