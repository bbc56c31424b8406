import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from tsbridge._adata.count_design import count_design
from tsbridge._adata.derived import derive, lazy_element, release_file
from tsbridge._adata.design import has_design
from tsbridge._adata.expression import LOW_EXPRESSION, get_matrix
from tsbridge._adata.record import read_record, update_record
from tsbridge._adata.scale import Extremes, detect_scale, find_extremes
from tsbridge._blocks import GeneBlocks
from tsbridge._errors import TsbridgeError, listing, require_choice, warn
from tsbridge._types import Bools, Floats, Matrix
from tsbridge.stats.counts import expressed, library_sizes, tmm_factors
from tsbridge.stats.log_scale import LogScale
from tsbridge.stats.voom import fit_voom

VOOM_PAST_RATIO = 3
MIN_GENES_FOR_VOOM = 20


@dataclass(frozen=True)
class _Plan:
    """What normalisation will do, worked out before anything is written."""

    record: dict[str, Any]
    weigh: Callable[[Floats], Floats] | None = None
    low_expression: Bools | None = None
    obs: Mapping[str, Floats] = field(default_factory=dict)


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

    A second call starts again from the input of the first, so nothing is logged twice. Matrices that
    are on disk stay there, and ``X`` becomes a lazy Dask array.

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
    earlier = read_record(adata, "scale")
    x = lazy_element(adata.file["X"]) if adata.isbacked and not adata.is_view else adata.X
    if layer is None and _holds_result(adata, x, earlier):
        layer = earlier["layer"]
        scale = earlier["scale"] if scale == "auto" else scale
    source = x if layer is None and x is not None else get_matrix(adata, layer)
    plan = _plan(adata, GeneBlocks.of(source, n_jobs=n_jobs), scale, voom, earlier if layer is None else {})
    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
        source = get_matrix(adata, layer)
    elif adata.is_view:
        raise TsbridgeError("This AnnData is a view of another. Call .copy() on it first, or pass copy=True.")
    _apply(adata, plan, source, layer, n_jobs)
    logging.getLogger("tsbridge").info("normalize: %s", plan.record["summary"])
    return adata if copy else None


def _log_scale(record: Mapping[str, Any], obs: Any) -> LogScale:
    if record["scale"] == "linear":
        return LogScale(offset=record["offset"], floor=record["floor"])
    libraries = np.asarray(obs["library_size"] * obs["norm_factor"], dtype=np.float64)
    return LogScale.voom(libraries) if record["voom"] else LogScale.cpm(libraries, record["mean_library"])


def _holds_result(adata: AnnData, x: Matrix, earlier: Mapping[str, Any]) -> bool:
    """Whether X is still what an earlier call made of its input. The user may have replaced it since."""
    if x is None or earlier.get("scale", "as_is") == "as_is" or earlier.get("layer", "") not in adata.layers:
        return False
    if earlier["scale"] == "counts" and not {"library_size", "norm_factor"} <= set(adata.obs):
        return False
    now, before = (GeneBlocks.of(m).select(slice(1000)).read()[0] for m in (x, adata.layers[earlier["layer"]]))
    return np.allclose(now, _log_scale(earlier, adata.obs)(before), atol=1e-4, equal_nan=True)


def _plan(adata: AnnData, genes: GeneBlocks, scale: str, voom: object, earlier: Mapping[str, Any]) -> _Plan:
    extremes = find_extremes(genes)
    if extremes.infinite.any():
        raise TsbridgeError(
            f"Sample {listing(adata.obs_names[extremes.infinite])} has infinite values. "
            "Was the logarithm of zero taken? Mark missing values as NaN."
        )
    looks = detect_scale(genes)
    accepted = looks == earlier.get("looks") and earlier["scale"] == "as_is"
    if looks == "as_is" and earlier.get("scale", "as_is") != "as_is":
        if scale in ("counts", "linear"):
            raise TsbridgeError(
                "X was normalised and has been changed since, so it would be logged twice. "
                f"To start again, pass layer={earlier.get('layer')!r}."
            )
        return _Plan(dict(earlier), obs={})
    if scale == "auto":
        if looks == "ratios" and not accepted:
            raise TsbridgeError(
                "The values are all positive with a median near 1, so they may be unlogged ratios. Pass "
                "scale='linear' (--scale linear) to take log2, or scale='as_is' if they are logged already."
            )
        scale = "as_is" if accepted else "linear" if looks == "per_million" else looks
    if scale == "counts":
        return _plan_counts(adata, genes, extremes, voom)
    if voom is True:
        raise TsbridgeError(f"voom weights are for counts, and these values are treated as {scale!r}.")
    if scale == "linear":
        return _plan_linear(extremes, per_million=looks == "per_million")
    return _Plan({"scale": "as_is", "looks": looks, "summary": "values used as they are"})


def _plan_linear(extremes: Extremes, *, per_million: bool) -> _Plan:
    if per_million:
        return _Plan(
            {"scale": "linear", "offset": 1.0, "floor": 0.0, "summary": "values per million, log2(x + 1)"}
        )
    floor = extremes.least_positive
    if np.isinf(floor):
        raise TsbridgeError("scale='linear' takes logarithms, and no value is above 0.")
    if extremes.n_not_positive:
        warn(f"{extremes.n_not_positive:,} values of 0 or less were raised to {floor:g}, the least above 0.")
    return _Plan({"scale": "linear", "offset": 0.0, "floor": floor, "summary": "unlogged values, log2"})


def _plan_counts(adata: AnnData, genes: GeneBlocks, extremes: Extremes, voom: object) -> _Plan:
    if extremes.negative.any():
        samples = listing(adata.obs_names[extremes.negative])
        raise TsbridgeError(f"Counts cannot be negative, and sample {samples} has negative values.")
    design = count_design(adata)
    kept = expressed(genes, _libraries(adata, genes), design.smallest_cell)
    if not kept.any():
        raise TsbridgeError(
            "No gene has about 10 reads in enough samples. If these are single cells, sum them with "
            "tsb.pp.pseudobulk first; if they are not counts, pass another scale=."
        )
    genes = genes.select(kept)
    sizes = _libraries(adata, genes)
    factors = tmm_factors(genes, sizes)
    possible = genes.n_genes >= MIN_GENES_FOR_VOOM and design.basis.shape[1] < adata.n_obs
    if voom is True and not possible:
        raise TsbridgeError(f"voom needs {MIN_GENES_FOR_VOOM} expressed genes and some replication.")
    weighted = bool(possible and sizes.max() > VOOM_PAST_RATIO * sizes.min() if voom == "auto" else voom)
    if not has_design(adata):
        warn(
            "No design is declared, so a gene must be expressed in most samples to be kept. "
            "Call tsb.pp.setup, then tsb.pp.normalize again."
        )
    summary = (
        f"counts, {genes.n_genes:,} of {adata.n_vars:,} genes expressed, TMM, log2 CPM"
        f"{' with voom weights' if weighted else ''} (library sizes differ {sizes.max() / sizes.min():.1f}-fold)"
    )
    return _Plan(
        {"scale": "counts", "voom": weighted, "mean_library": float(np.mean(sizes * factors)), "summary": summary},
        weigh=fit_voom(genes, sizes * factors, design.basis) if weighted else None,
        low_expression=~kept,
        obs={"library_size": sizes, "norm_factor": factors},
    )


def _libraries(adata: AnnData, genes: GeneBlocks) -> Floats:
    sizes = library_sizes(genes)
    if not sizes.all():
        raise TsbridgeError(f"Sample {listing(adata.obs_names[sizes == 0])} has no reads. Remove it first.")
    return sizes


def _apply(adata: AnnData, plan: _Plan, source: Matrix, layer: str | None, n_jobs: int | None) -> None:
    earlier, record = read_record(adata, "scale"), dict(plan.record)
    if "layer" in record:
        return
    logged = source
    if record["scale"] != "as_is":
        logged = derive(source, _log_scale(record, plan.obs), n_jobs)
    weights = None if plan.weigh is None else derive(source, plan.weigh, n_jobs)
    if adata.isbacked:
        release_file(adata, logged)
    adata.X = logged
    if earlier.get("voom"):
        adata.layers.pop(earlier["weights"], None)
    elif record["scale"] == "as_is":
        record["weights"] = earlier.get("weights")  # they came with the data
    if earlier.get("scale") == "counts":
        adata.var = adata.var.drop(columns=LOW_EXPRESSION, errors="ignore")
    if record["scale"] != "as_is":
        record["layer"] = layer or _keep(adata, record["scale"], source, earlier.get("layer"))
    if weights is not None:
        record["weights"] = _keep(adata, "voom_weights", weights)
    if plan.low_expression is not None:
        adata.var[LOW_EXPRESSION] = plan.low_expression
    for name, values in plan.obs.items():
        adata.obs[name] = values
    update_record(adata, "scale", record)


def _keep(adata: AnnData, name: str, matrix: Matrix, ours: str | None = None) -> str:
    """Store a layer without replacing one of the user's."""
    while name in adata.layers and name != ours:
        name += "_tsbridge"
    adata.layers[name] = matrix
    return name
