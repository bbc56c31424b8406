"""The values on which samples are compared with each other, and the samples that stand apart."""

import numpy as np
from anndata import AnnData

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Bools, Floats
from tsbridge.preprocess.loading import FEW_ANALYTES
from tsbridge.preprocess.sample_quality import find_outliers, outlying_shifts

from .expression import LOW_EXPRESSION
from .record import read_record
from .replicates import replicate_cells

MOST_GENES = 5000
MOST_SAMPLES = 2000
"""Every pair of samples is compared, which past this many would take longer than the tests."""


def compared_values(adata: AnnData, genes: GeneBlocks) -> Floats:
    """Evenly spaced expressed genes."""
    low = adata.var[LOW_EXPRESSION].to_numpy(dtype=bool) if LOW_EXPRESSION in adata.var else np.zeros(0, bool)
    expressed = np.flatnonzero(~low) if not low.all() else np.arange(adata.n_vars)
    values = genes.select(expressed[:: len(expressed) // MOST_GENES + 1]).read()[0]
    return values[:, ~np.isinf(values).any(axis=0) & ~np.isnan(values).all(axis=0)]


def unusually_loaded(adata: AnnData) -> Bools:
    """Normalising hides a sample that was far brighter or dimmer than the rest, though it may have failed."""
    if read_record(adata, "scale").get("between") != "median" or "norm_factor" not in adata.obs:
        return np.zeros(adata.n_obs, dtype=bool)
    return outlying_shifts(np.log2(adata.obs["norm_factor"].to_numpy(dtype=np.float64)))


def outlying_samples(adata: AnnData) -> list[str]:
    outlier = unusually_loaded(adata)
    if 2 < adata.n_obs <= MOST_SAMPLES and adata.n_vars > FEW_ANALYTES:
        values = compared_values(adata, GeneBlocks.of(adata.X))
        if values.size:
            cell = replicate_cells(adata, pool_times=False)[0]
            outlier |= find_outliers(values, cell) & ~np.isnan(values).all(axis=1)
    return list(adata.obs_names[outlier])
