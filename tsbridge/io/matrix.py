"""Two DataFrames to an AnnData."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.courses import declare_design


def from_matrix(expression: pd.DataFrame, samples: pd.DataFrame, **design: Any) -> AnnData:
    """An AnnData from a genes x samples table and a table of samples, matched by name."""
    values = np.ascontiguousarray(expression.to_numpy(dtype=np.float64).T)
    adata = AnnData(
        values, obs=samples.loc[expression.columns], var=pd.DataFrame(index=expression.index.astype(str))
    )
    if design.get("time") is not None:
        declare_design(adata, **design)
    return adata
