from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import stacking
from tsbridge._adata.estimated_means import load_means
from tsbridge._adata.gene_names import find_genes


@stacking
def means(
    adata: AnnData, key: str = "growth_curve", genes: str | Iterable[str] | None = None, group: str | None = None
) -> pd.DataFrame:
    """Each gene's mean at each time, shrunk towards the other genes' courses, with its 95% interval.

    These are the means that ``shape``, ``max_change``, ``peak_time`` and ``onset_time`` describe. They allow for
    subjects, missed visits, covariates and weights. Where visits are irregular, the times are a grid over the
    range observed. The interval is that of the unshrunk mean.

    Parameters
    ----------
    adata
        The analysed data.
    key
        A result. That of :func:`tsbridge.tl.compare_groups` gives every group's means, which differ by the
        differences that it describes. For a test that stores none, they are worked out from the values it saw.
    genes
        One name or symbol, or several. By default, all genes.
    group
        The group to return. By default groups are stacked.

    Returns
    -------
    A long table: ``gene``, ``group`` (missing if there are none), ``time``, ``mean``, ``lower`` and ``upper``.
    A gene without a result has NaN.
    """
    positions, found = find_genes(adata, genes), load_means(adata, key, group)
    groups, tables = [own.group for own in found if own.group is not None], []
    for own in found:
        size = len(positions) * len(own.times)
        labels = {
            "gene": adata.var_names[positions].repeat(len(own.times)),
            "group": pd.Categorical([own.group], categories=groups).repeat(size),
            "time": np.tile(own.times, len(positions)),
        }
        tables.append(pd.DataFrame(labels | {name: x[positions].ravel() for name, x in vars(own.means).items()}))
    return pd.concat(tables, ignore_index=True)
