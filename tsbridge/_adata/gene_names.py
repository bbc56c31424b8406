"""Genes that a user names."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, close_matches, listing
from tsbridge._types import Ints


def find_genes(adata: AnnData, genes: str | Iterable[str] | None) -> Ints:
    """Positions in `.var` of one name or several, in the order given. None means every gene."""
    if genes is None:
        return np.arange(adata.n_vars)
    names = pd.Index([genes] if isinstance(genes, str) else [str(gene) for gene in genes], dtype=object)
    positions, unknown = adata.var_names.get_indexer_non_unique(names)
    if len(unknown):
        hint = close_matches(names[unknown[0]], adata.var_names)
        raise TsbridgeError(f"There is no gene {listing(names[unknown])}.{hint}")
    return positions
