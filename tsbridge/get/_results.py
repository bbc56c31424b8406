import pandas as pd
from anndata import AnnData

from tsbridge._adata.slots import load_record, load_runs


def results(adata: AnnData, key: str, group: str | None = None) -> pd.DataFrame:
    """A stored result as a table.

    Parameters
    ----------
    adata
        The analysed data.
    key
        The name of the analysis, or its ``key_added``.
    group
        The group to return. By default groups are stacked, with a ``group`` column.

    Returns
    -------
    One row for each gene, in the order of ``.var``. Results that are not about single genes, such as
    ``"enrich"``, come as their own table.
    """
    record = load_record(adata, key)
    if "table" in record:
        return _own_table(record["table"], group)
    runs = load_runs(adata, key).pick(group)
    if group is not None or runs[0].group is None:
        return runs[0].table.copy()
    stacked = pd.concat([run.table for run in runs])
    labels = [run.group for run in runs]
    stacked.insert(0, "group", pd.Categorical(labels, categories=labels).repeat(adata.n_vars))
    return stacked


def _own_table(table: pd.DataFrame, group: str | None) -> pd.DataFrame:
    if group is not None and "group" in table:
        table = table[table["group"] == str(group)]
    return table.reset_index(drop=True)
