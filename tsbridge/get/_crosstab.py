import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import stacking
from tsbridge._adata.labels import as_labels, gene_lists, read_labels
from tsbridge._adata.slots import load_runs, stored_keys, var_column
from tsbridge._errors import TsbridgeError, listing


@stacking
def crosstab(adata: AnnData, rows: str, columns: str, *, group: str | None = None) -> pd.DataFrame:
    """How many genes each pair of labels shares, as in the quadratic paper's Tables 3 and 4.

    Parameters
    ----------
    adata
        The analysed data.
    rows, columns
        Each is the key of a result, which stands for its patterns, shapes, profiles, clusters or LOOCV
        verdicts, or a column of ``.var``.
    group
        The group whose results are compared, if they have several.

    Returns
    -------
    Counts of the genes that have both labels.
    """
    down, across = (_labels(adata, name, group) for name in (rows, columns))
    # A gene without a label has the code -1, which lands in the spare row or column.
    counts = np.zeros((len(down.categories) + 1, len(across.categories) + 1), dtype=np.intp)
    np.add.at(counts, (down.codes, across.codes), 1)
    return pd.DataFrame(counts[:-1, :-1], down.categories.rename(rows), across.categories.rename(columns))


def _labels(adata: AnnData, name: str, group: str | None) -> pd.Categorical:
    if name in adata.var and name not in stored_keys(adata):
        return as_labels(var_column(adata, name))
    stored = load_runs(adata, name)
    runs = gene_lists(stored, group)
    if len(runs) > 1:
        raise TsbridgeError(
            f"{name!r} has a result for each group. Pass group=: {listing(r.group for r in runs)}."
        )
    return read_labels(adata, stored, runs[0])
