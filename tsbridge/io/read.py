"""A file to an AnnData."""

from os import PathLike
from pathlib import Path
from typing import Any

import anndata
import pandas as pd

from tsbridge._adata.courses import declare_design

from .matrix import from_matrix


def read(path: str | PathLike[str], samples: Any = None, **design: Any) -> anndata.AnnData:
    """Read `.h5ad`, `.rds`, or a tab-separated genes x samples table with its table of samples."""
    path = Path(path)
    if path.suffix == ".h5ad":
        adata = anndata.read_h5ad(path)
    elif path.suffix == ".rds":
        from .rds import read_rds

        adata = read_rds(path)
    else:
        return from_matrix(pd.read_table(path, index_col=0), pd.read_table(samples, index_col=0), **design)
    if design.get("time") is not None:
        declare_design(adata, **design)
    return adata
