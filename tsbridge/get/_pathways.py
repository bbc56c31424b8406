from collections.abc import Mapping

from anndata import AnnData

from tsbridge._adata.cell_types import CellTypes, Study
from tsbridge._adata.pathways import load_pathways


def pathways(adata: Study) -> AnnData | dict[str, AnnData]:
    """The gene sets' scores, with their results, as ``tsb.run(adata, gene_sets=...)`` left them.

    Parameters
    ----------
    adata
        The analysed data, or a dict of cell types.

    Returns
    -------
    Samples x sets, as from :func:`tsbridge.pp.score_gene_sets`, for every getter and plot. It is the study's own
    object, so further results on it are saved with the study. For cell types, a dict of them.
    """
    return CellTypes.of(adata).apply(load_pathways)[0] if isinstance(adata, Mapping) else load_pathways(adata)
