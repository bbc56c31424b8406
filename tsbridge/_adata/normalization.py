"""What normalisation will do, worked out before anything is written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._blocks import GeneBlocks
from tsbridge._errors import TsbridgeError, listing, warn
from tsbridge._types import Bools, Floats
from tsbridge.preprocess.counts import expressed, library_sizes, tmm_factors
from tsbridge.preprocess.log_scale import LogScale
from tsbridge.preprocess.scale import LARGEST_PANEL, Extremes, Looks, find_extremes
from tsbridge.preprocess.voom import fit_voom

from .count_design import count_design
from .design import has_design
from .record import read_record

VOOM_PAST_RATIO = 3
MIN_GENES_FOR_VOOM = 20


@dataclass(frozen=True)
class Plan:
    record: Mapping[str, Any]
    weigh: Callable[[Floats], Floats] | None = None
    low_expression: Bools | None = None
    obs: Mapping[str, Floats] = field(default_factory=dict)


def plan_normalization(adata: AnnData, genes: GeneBlocks, looks: Looks, scale: str, voom: object) -> Plan:
    extremes = find_extremes(genes)
    if extremes.infinite.any():
        raise TsbridgeError(
            f"Sample {listing(adata.obs_names[extremes.infinite])} has infinite values. "
            "Was the logarithm of zero taken? Mark missing values as NaN."
        )
    if scale == "auto":
        scale = _choose_scale(adata, genes, looks, extremes)
    if scale == "counts":
        return _plan_counts(adata, genes, extremes, voom)
    if voom is True:
        raise TsbridgeError(f"voom weights are for counts, and these values are treated as {scale!r}.")
    if scale == "linear":
        return _plan_linear(extremes, per_million=looks == "per_million")
    return Plan({"scale": "as_is", "looks": looks, "summary": "values used as they are"})


def log_scale(record: Mapping[str, Any], obs: pd.DataFrame | Mapping[str, Floats]) -> LogScale:
    """The function that a record of counts or linear values stands for."""
    if record["scale"] == "linear":
        return LogScale(offset=record["offset"], floor=record["floor"])
    libraries = np.asarray(obs["library_size"] * obs["norm_factor"], dtype=np.float64)
    return LogScale.voom(libraries) if record["voom"] else LogScale.cpm(libraries, record["mean_library"])


def holds_result(adata: AnnData, earlier: Mapping[str, Any]) -> bool:
    """Whether X is still what an earlier call made of its input. The user may have replaced it since."""
    if adata.X is None or earlier.get("layer", "") not in adata.layers:
        return False
    if earlier["scale"] == "counts" and not {"library_size", "norm_factor"} <= set(adata.obs):
        return False
    spread = slice(None, None, adata.n_vars // 1000 + 1) if isinstance(adata.X, np.ndarray) else slice(1000)
    now, before = (GeneBlocks.of(m).select(spread).read()[0] for m in (adata.X, adata.layers[earlier["layer"]]))
    return np.allclose(now, log_scale(earlier, adata.obs)(before), atol=1e-4, equal_nan=True)


def describe_samples(adata: AnnData) -> str:
    """What the filter, the factors and the weights depend on, beside the counts."""
    design = read_record(adata, "design")
    names = (str(name) for role in sorted(design) for name in np.atleast_1d(design[role]))
    return ", ".join([f"{adata.n_obs} samples", *names])


def _choose_scale(adata: AnnData, genes: GeneBlocks, looks: Looks, extremes: Extremes) -> str:
    if looks in ("counts", "linear") and read_record(adata, "pseudobulk"):
        return "counts"  # sums of cells, with or without zeros
    if looks == "ratios":
        raise TsbridgeError(
            "The values are all positive with a median near 1, so they may be unlogged ratios. Pass "
            "scale='linear' (--scale linear) to take log2, or scale='as_is' if they are logged already."
        )
    if looks == "counts" and adata.n_obs >= 500 and extremes.n_not_positive > 0.85 * adata.n_obs * adata.n_vars:
        raise TsbridgeError(
            f"{adata.n_obs:,} rows of counts that are nearly all 0 look like single cells. Sum them with "
            "tsb.pp.pseudobulk first, or pass scale='counts' if each row is a sample."
        )
    if looks == "counts" and adata.n_vars <= LARGEST_PANEL and (genes.read()[0] % 1 > 0).any():
        # Concentrations with some zeros. Dividing by their sum would give one analyte's change to all the others.
        return "linear"
    return "linear" if looks == "per_million" else looks


def _plan_linear(extremes: Extremes, *, per_million: bool) -> Plan:
    if per_million:
        return Plan({"scale": "linear", "offset": 1.0, "floor": 0.0, "summary": "values per million, log2(x + 1)"})
    floor = float(extremes.least_positive)
    if np.isinf(floor):
        raise TsbridgeError("scale='linear' takes logarithms, and no value is above 0.")
    if extremes.n_not_positive:
        warn(f"{extremes.n_not_positive:,} values of 0 or less were raised to {floor:g}, the least above 0.")
    return Plan({"scale": "linear", "offset": 0.0, "floor": floor, "summary": "unlogged values, log2"})


def _plan_counts(adata: AnnData, genes: GeneBlocks, extremes: Extremes, voom: object) -> Plan:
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
    record = {"scale": "counts", "voom": weighted, "mean_library": float(np.mean(sizes * factors))}
    return Plan(
        {**record, "summary": summary, "samples": describe_samples(adata), "n_vars": adata.n_vars},
        weigh=fit_voom(genes, sizes * factors, design.basis) if weighted else None,
        low_expression=~kept,
        obs={"library_size": sizes, "norm_factor": factors},
    )


def _libraries(adata: AnnData, genes: GeneBlocks) -> Floats:
    sizes = library_sizes(genes)
    if not sizes.all():
        raise TsbridgeError(f"Sample {listing(adata.obs_names[sizes == 0])} has no reads. Remove it first.")
    return sizes
