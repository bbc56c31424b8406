from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import stacking
from tsbridge._adata.courses import whole_study
from tsbridge._adata.design import read_design
from tsbridge._adata.expression import get_matrix
from tsbridge._adata.gene_names import find_genes
from tsbridge._blocks import GeneBlocks
from tsbridge._errors import require_group


@stacking
def observations(
    adata: AnnData, genes: str | Sequence[str], *, group: str | None = None, layer: str | None = None
) -> pd.DataFrame:
    """The points behind a gene's curve, as a long table.

    Parameters
    ----------
    adata
        Samples x genes, with its design declared.
    genes
        One name or symbol, or several.
    group
        Keep only this group's samples and those of a shared baseline.
    layer
        The layer to read, or ``X``.

    Returns
    -------
    Columns ``gene``, ``sample``, ``group`` and ``subject`` (where declared), ``time`` and ``value``.
    Technical replicates are averaged, as they are for the tests, and missing values are left out.
    """
    design = read_design(adata)
    study, positions = whole_study(adata.obs, design), find_genes(adata, genes)
    blocks, position = study.restrict(GeneBlocks.of(get_matrix(adata, layer))).select_any(positions)
    values = blocks.read()[0][:, position]
    keep = ~np.isnan(values)
    if group is not None:
        require_group(group, () if study.groups is None else study.groups)
        keep &= pd.Index(study.groups).isin([str(group), design.baseline])[:, None]
    gene, sample = np.nonzero(keep.T)
    columns = {"sample": study.names, "group": study.groups, "subject": study.subjects, "time": study.layout.time}
    described = {name: column[sample] for name, column in columns.items() if column is not None}
    return pd.DataFrame({"gene": adata.var_names[positions[gene]], **described, "value": values[sample, gene]})
