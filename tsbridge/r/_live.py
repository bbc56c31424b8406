"""Bioconductor objects in the embedded R."""

from typing import Any, Literal

from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing, require_choice
from tsbridge.io.design_arguments import given_design, settle_design

from . import session
from .containers import as_list, take_apart
from .convert import named_layers, to_anndata, to_parts, warn_of_lost
from .objects import characters

_PACKAGES = {
    "SummarizedExperiment": "SummarizedExperiment",
    "SingleCellExperiment": "SingleCellExperiment",
    "ExpressionSet": "Biobase",
}


def to_bioc(
    adata: AnnData,
    cls: Literal["SummarizedExperiment", "SingleCellExperiment", "ExpressionSet"] = "SummarizedExperiment",
) -> Any:
    """A Bioconductor object, through rpy2. To make a file, :func:`tsbridge.write` needs no R.

    Parameters
    ----------
    adata
        Samples x genes. It is not changed.
    cls
        The class to build. An ExpressionSet holds sparse matrices as dense ones.

    Returns
    -------
    Genes x samples. ``X`` and the layers are assays; ``.var`` and ``.varm`` are in ``rowData``, ``.obs`` and
    ``.obsm`` in ``colData``, and ``.uns`` in ``metadata``. One warning names anything that is left out.
    """
    require_choice("cls", cls, list(_PACKAGES))
    name_of_x = None
    if cls == "ExpressionSet":
        for names in (adata.var_names, adata.obs_names):
            if names.has_duplicates:
                repeated = listing(names[names.duplicated()].unique())
                raise TsbridgeError(f"An ExpressionSet needs unique names, and these repeat: {repeated}.")
        name_of_x = None if "exprs" in named_layers(adata) else "exprs"
    session.require_package(_PACKAGES[cls])
    parts = to_parts(adata, name_of_x)
    built = session.call("build_container", as_list(parts), characters([cls]))
    warn_of_lost(parts.lost, f"the {cls}")
    return session.wrap(built)


def from_bioc(obj: Any, *, layer: str | None = None, **design: Any) -> AnnData:
    """An AnnData from a live rpy2 object. To read a file, :func:`tsbridge.read` needs no R.

    Parameters
    ----------
    obj
        A SummarizedExperiment, RangedSummarizedExperiment, SingleCellExperiment, ExpressionSet, DGEList,
        EList or matrix.
    layer
        The assay that becomes ``X``. By default it is the one that tsbridge normalised, or else the first.
    **design
        As in :func:`tsbridge.pp.setup`. By default, the design stored in the object.

    Returns
    -------
    Samples x genes, with the other assays as layers. An EList's weights are used by the model-based tests.
    One warning names anything that is left out.
    """
    if not session.is_live(obj):
        raise TsbridgeError(
            f"from_bioc takes an R object from rpy2, and this is a {type(obj).__name__}. "
            "For an .rds file, call tsb.read."
        )
    parts = take_apart(session.fetch(session.call("in_memory", obj)))
    adata = to_anndata(parts, layer)
    settle_design(adata, given_design(design), None, None)
    warn_of_lost(parts.lost, "an AnnData")
    return adata
