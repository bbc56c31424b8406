import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import stacking
from tsbridge._adata.result_table import result_table


@stacking
def results(adata: AnnData, key: str, group: str | None = None, *, allow_stale: bool = False) -> pd.DataFrame:
    """A stored result as a table.

    Parameters
    ----------
    adata
        The analysed data.
    key
        The name of the analysis, or its ``key_added``.
    group
        The group to return. By default groups are stacked, with a ``group`` column.
    allow_stale
        Return the numbers even if the samples, design or values have changed since they were computed.

    Returns
    -------
    One row for each gene, in the order of ``.var``. Contrasts have a row for each gene and comparison.
    For them and for ``"compare_groups"``, ``contrast`` names the direction, such as "treated minus control".
    Results that are not about single genes, such as ``"enrich"``, come as their own table.

    Notes
    -----
    Staleness is judged by a checksum of each gene. Past 10 million values, evenly spaced stretches of genes are
    checked, and on disk one stretch of 100,000 values. Renaming samples or genes, a float32 copy, and other
    columns of ``.obs`` do not matter. Saved files keep stale results. Results from tsbridge 0.1.0 go stale only
    when samples are removed or another design is declared.
    """
    return result_table(adata, key, group, allow_stale=allow_stale)
