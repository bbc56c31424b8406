"""What a result was computed from, and whether that is still in the object.

A test keeps a table of its samples with their design values, and a checksum of each gene's values. The
checksums lie in `.varm`, so they follow the genes through any subset or order.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._blocks import GeneBlocks
from tsbridge._blocks.source import is_in_memory, is_on_cluster
from tsbridge._blocks.workers import current_client
from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Floats, Matrix

from .design import design_values, read_design
from .expression import get_matrix

MOST_VALUES_CHECKED = 10_000_000
MOST_VALUES_READ = 100_000
NEW_DESIGN = "the design has changed"
_STRETCHES = 20
_ROUNDING = 2 * float(np.finfo(np.float32).eps)
_MISSING = -2.7182818
"""Stands for a missing value in a checksum: no data has it."""

Params = Mapping[str, Any]


def describe_inputs(adata: AnnData, params: Params, n_jobs: int | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table of the samples, and one of the genes. `params` names the layer, weights and further `columns`."""
    # Unequal multipliers make a checksum notice two samples that change places.
    multiplier = np.random.default_rng(0).permutation(np.linspace(1, 2, adata.n_obs)) / (1.5 * adata.n_obs)
    samples = _design_table(adata, adata.obs, params)
    samples = samples.assign(sample=adata.obs_names.to_numpy(dtype=object), multiplier=multiplier)
    genes = {}
    for name, matrix in _matrices(adata, params).items():
        genes[name], genes[f"{name}_tolerance"] = (
            GeneBlocks.of(matrix, n_jobs=n_jobs).map(_summarise, multiplier).T
        )
    return samples, pd.DataFrame(genes, index=adata.var_names)


def changed_input(adata: AnnData, params: Params, samples: pd.DataFrame, genes: pd.DataFrame) -> str | None:
    """What differs from the tables of `describe_inputs`, in words."""
    if adata.n_obs != len(samples):
        return f"it came from {len(samples):,} samples, and there are now {adata.n_obs:,}"
    rows = adata.obs_names.get_indexer(samples["sample"]) if adata.obs_names.is_unique else np.array([-1])
    if (rows < 0).any():  # renamed, perhaps: the design and the values will tell
        rows = np.arange(adata.n_obs)
    try:
        now, matrices = _design_table(adata, adata.obs.iloc[rows], params), _matrices(adata, params)
    except TsbridgeError as error:
        return f"its inputs cannot be read ({str(error).rstrip('.')})"
    before = samples.drop(columns=["sample", "multiplier"])
    if roles := [role for role in before.columns.union(now.columns) if _differ(before.get(role), now.get(role))]:
        return f"{NEW_DESIGN} ({listing(roles)})"
    multiplier = samples["multiplier"].to_numpy()[np.argsort(rows)]
    for name, matrix in matrices.items():
        sums, tolerance = genes[name].to_numpy(), genes[f"{name}_tolerance"].to_numpy()
        for span in _checked_spans(matrix):
            if (np.abs(_checksums(matrix[:, span], multiplier) - sums[span]) > tolerance[span]).any():
                return f"the {name} have changed"
    return None


def _design_table(adata: AnnData, obs: pd.DataFrame, params: Params) -> pd.DataFrame:
    return design_values(obs, read_design(adata), [str(name) for name in np.atleast_1d(params.get("columns", []))])


def _matrices(adata: AnnData, params: Params) -> dict[str, Matrix]:
    weights = {} if params.get("weights") is None else {"weights": get_matrix(adata, params["weights"])}
    return {"values": get_matrix(adata, params.get("layer")), **weights}


def _differ(before: pd.Series | None, now: pd.Series | None) -> bool:
    if before is None or now is None:
        return True
    if before.dtype.kind == now.dtype.kind == "f":
        return not np.allclose(before, now, rtol=_ROUNDING, atol=0, equal_nan=True)
    return before.astype(str).tolist() != now.astype(str).tolist()


def _checked_spans(matrix: Matrix) -> list[slice]:
    """Every gene, or of a very large matrix evenly spaced stretches, or of one on disk the middle one."""
    if is_on_cluster(matrix) and current_client() is None:
        return []  # the values went with the cluster, and the results must still open
    n_samples, n_genes = matrix.shape
    most, count = (MOST_VALUES_CHECKED, _STRETCHES) if is_in_memory(matrix) else (MOST_VALUES_READ, 1)
    if n_samples * n_genes <= most:
        return [slice(0, n_genes)]
    width = max(most // (n_samples * count), 1)
    starts = ((np.arange(count) + 0.5) * (n_genes - width) / count).astype(int)
    return [slice(start, start + width) for start in starts]


@np.errstate(invalid="ignore")
def _checksums(matrix: Matrix, multiplier: Floats) -> Floats:
    if not is_in_memory(matrix):
        matrix = GeneBlocks.of(matrix).read()[0]
    sums = np.asarray(multiplier @ matrix)
    if len(gaps := np.flatnonzero(~np.isfinite(sums))):
        values = GeneBlocks.of(matrix).select(gaps).read()[0]
        sums[gaps] = multiplier @ np.where(np.isfinite(values), values, _MISSING)
    return sums


def _summarise(values: Floats, _: None, multiplier: Floats) -> Floats:
    """Each gene's checksum, and how far rounding to single precision can move it."""
    sums = _checksums(values, multiplier)
    return np.column_stack([sums, _ROUNDING * np.abs(_checksums(np.abs(values, out=values), multiplier))])
