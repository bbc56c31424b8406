"""Which rows of `.obs` ought to resemble each other."""

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._types import Ints

from .design import has_design, read_design, sample_times


def replicate_cells(adata: AnnData, *, pool_times: bool = True) -> tuple[Ints, Ints | None]:
    """Codes for each row's group and time, and for its subject.

    Where times are hardly replicated, neighbouring ones are pooled. Without `pool_times` that needs subjects:
    in a single series, one time may truly differ from all others.
    """
    if not has_design(adata):
        return np.zeros(adata.n_obs, dtype=int), None
    design = read_design(adata)
    group, subject = (
        None if name is None else pd.factorize(adata.obs[name].astype(str), sort=True)[0]
        for name in (design.group, design.subject)
    )
    group = np.zeros(adata.n_obs, dtype=int) if group is None else group
    time = sample_times(adata.obs, design)
    cell = _crossed(group, time)
    if 3 * (cell.max() + 1) > adata.n_obs * (2 if subject is None else 1.5) and (pool_times or design.subject):
        n_bins = np.clip(adata.n_obs // (3 * (group.max() + 1)), 1, 8)
        cell = _crossed(group, np.searchsorted(np.sort(time), time) * n_bins // adata.n_obs)
    return cell, subject


def _crossed(group: Ints, time: np.ndarray) -> Ints:
    return np.unique(np.column_stack([group, time]), axis=0, return_inverse=True)[1].ravel()
