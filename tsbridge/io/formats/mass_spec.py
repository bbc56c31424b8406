"""What the protein tables of mass spectrometry have in common."""

from collections.abc import Mapping

import numpy as np
from anndata import AnnData

from tsbridge._errors import warn
from tsbridge._types import Bools
from tsbridge.io.assemble import declare_source
from tsbridge.preprocess.scale import HIGHEST_LOG_INTENSITY


def as_intensities(adata: AnnData, name: str, where: str, unwanted: Mapping[str, Bools]) -> AnnData:
    """Zero means not measured. A table that someone has logged since is left for `normalize` to judge."""
    if counts := [f"{kind} ({np.sum(rows):,})" for kind, rows in unwanted.items() if np.any(rows)]:
        warn(f"{where}: left out {', '.join(counts)}.")
        adata = adata[:, ~np.any(list(unwanted.values()), axis=0)].copy()
    adata.X[adata.X == 0] = np.nan
    unlogged = (adata.X > HIGHEST_LOG_INTENSITY).any() and not (adata.X < 0).any()
    return declare_source(adata, name, "linear" if unlogged else None)
