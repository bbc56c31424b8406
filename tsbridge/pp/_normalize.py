import logging
from collections.abc import Mapping
from typing import Any, Literal

from anndata import AnnData

from tsbridge._adata.derived import derive, make_writable, same_values
from tsbridge._adata.expression import LOW_EXPRESSION, get_matrix
from tsbridge._adata.normalization import Plan, describe_samples, holds_result, log_scale, plan_normalization
from tsbridge._adata.options import copy_of
from tsbridge._adata.own_columns import with_columns
from tsbridge._adata.record import read_record, update_record
from tsbridge._blocks import GeneBlocks
from tsbridge._errors import TsbridgeError, require_choice
from tsbridge._types import Matrix
from tsbridge.preprocess.scale import detect_scale


def normalize(
    adata: AnnData,
    scale: Literal["auto", "counts", "linear", "as_is"] = "auto",
    *,
    voom: bool | Literal["auto"] = "auto",
    layer: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Bring the values to a log-like scale in ``X``.

    Nothing is logged twice: a second call changes nothing or, given other options, samples or design,
    starts again from the input of the first. Matrices that are on disk stay there, and ``X`` becomes a
    lazy Dask array.

    Parameters
    ----------
    adata
        Samples x genes. For counts, declare the design first.
    scale
        What the values are. ``"counts"``: genes of low expression are marked as by edgeR's
        ``filterByExpr``, and ``X`` becomes log2 counts per million with TMM factors (Robinson and Oshlack
        2010). ``"linear"``: log2, or log2(x + 1) for values per million. ``"as_is"``: no change.
        ``"auto"`` decides from the values.
    voom
        Whether counts get precision weights (Law et al. 2014), with voom's own log-CPM in ``X``.
        By default they do when library sizes differ more than threefold.
    layer
        Take the input from this layer. ``X`` is replaced.
    n_jobs
        Threads; all cores by default.
    copy
        Return a copy and leave ``adata`` as it is.

    Returns
    -------
    Writes ``X``, the input to ``.layers["counts"]`` or ``.layers["linear"]``, and the choice to
    ``.uns["tsbridge"]["scale"]``. Counts add ``.var["low_expression"]``, ``.obs["library_size"]``,
    ``.obs["norm_factor"]`` and, with voom, ``.layers["voom_weights"]``.
    """
    require_choice("scale", scale, ("auto", "counts", "linear", "as_is"))
    require_choice("voom", voom, ("auto", True, False))
    if 0 in adata.shape:
        raise TsbridgeError("There is nothing to normalise: the AnnData has no samples or no genes.")
    if copy:
        adata = copy_of(adata)
    earlier = read_record(adata, "scale")
    if layer is None and holds_result(adata, earlier):
        if scale == "as_is" or (scale == voom == "auto" and _is_current(adata, earlier)):
            return adata if copy else None
        layer, scale = earlier["layer"], earlier["scale"] if scale == "auto" else scale
    if plan := _plan(adata, layer, scale, voom, n_jobs):
        _apply(adata, plan, layer, n_jobs)
        logging.getLogger("tsbridge").info("normalize: %s", plan.record["summary"])
    return adata if copy else None


def _is_current(adata: AnnData, earlier: Mapping[str, Any]) -> bool:
    """Factors that were learned from all genes are better than any that a subset of them could give."""
    if earlier["scale"] != "counts":
        return True
    return earlier["samples"] == describe_samples(adata) or adata.n_vars < earlier["n_vars"]


def _plan(adata: AnnData, layer: str | None, scale: str, voom: object, n_jobs: int | None) -> Plan | None:
    """None if X is normalised already, and the user has since worked on it or accepted it."""
    genes = GeneBlocks.of(get_matrix(adata, layer), n_jobs=n_jobs)
    looks = detect_scale(genes)
    earlier = read_record(adata, "scale") if layer is None else {}
    if scale == "auto" and looks == earlier.get("looks"):
        scale = "as_is"
    if looks == "as_is" and "layer" in earlier:
        if scale in ("auto", "as_is") and voom is not True:
            return None
        raise TsbridgeError(
            "X was normalised and has been changed since, so it would be logged twice. "
            f"To start again, pass layer={earlier['layer']!r}."
        )
    return plan_normalization(adata, genes, looks, scale, voom)


def _apply(adata: AnnData, plan: Plan, layer: str | None, n_jobs: int | None) -> None:
    earlier, record = read_record(adata, "scale"), dict(plan.record)
    as_is = record["scale"] == "as_is"
    if not as_is or layer is not None:
        make_writable(adata)
    source = get_matrix(adata, layer)
    weights = None if plan.weigh is None else derive(source, plan.weigh, n_jobs)
    if not as_is:
        adata.X = derive(source, log_scale(record, plan.obs), n_jobs)
        record["layer"] = layer or _keep(adata, record["scale"], source)
    elif layer is not None:
        adata.X = source.copy()
    elif earlier.get("scale") == "as_is":
        record["weights"] = earlier.get("weights")  # they came with the data
    if earlier.get("scale") == "counts":
        adata.var = adata.var.drop(columns=LOW_EXPRESSION, errors="ignore")
        adata.layers.pop(earlier.get("weights", ""), None)
    if weights is not None:
        record["weights"] = _keep(adata, "voom_weights", weights)
    if plan.low_expression is not None:
        adata.var = with_columns(adata.var, {LOW_EXPRESSION: plan.low_expression})
    is_ours = earlier.get("scale") == "counts"
    adata.obs = adata.obs.assign(**plan.obs) if is_ours else with_columns(adata.obs, plan.obs)
    update_record(adata, "scale", record)


def _keep(adata: AnnData, name: str, matrix: Matrix) -> str:
    """Store a layer without replacing one that holds something else."""
    while name in adata.layers and not same_values(adata.layers[name], matrix):
        name += "_tsbridge"
    adata.layers[name] = matrix
    return name
