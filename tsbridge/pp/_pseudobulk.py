from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from tsbridge._adata.column_names import CONDITION, names_a
from tsbridge._adata.declare import declare_design
from tsbridge._adata.design import declared_arguments
from tsbridge._adata.expression import get_matrix
from tsbridge._adata.record import update_record
from tsbridge._errors import TsbridgeError, listing, warn
from tsbridge._types import Floats, Ints, Matrix
from tsbridge.io.assemble import constant_within, numbered
from tsbridge.io.design import design_columns, given_design, interpret_design
from tsbridge.preprocess.cell_sums import load_rows, sum_rows

_TREATMENT = [word for word in CONDITION if word not in ("group", "celltype")]  # those may be clusters of cells


def pseudobulk(
    adata: AnnData,
    *,
    sample: str | Sequence[str],
    by: str | None = None,
    layer: str | None = None,
    min_cells: int = 10,
    since: str | None = None,
    **design: Any,
) -> AnnData | dict[str, AnnData]:
    """Sum the counts of single cells to one row for each sample.

    Cells of one sample are not independent replicates, so tests run on these sums (Squair et al. 2021).

    Parameters
    ----------
    adata
        Cells x genes, with raw counts. The matrix may be sparse or on disk, and is never made dense.
    sample
        The column of ``.obs`` that names each cell's sample, or several that do so together,
        such as ``["donor", "time"]``.
    by
        A column of cell types, each of which is summed by itself. Cells with no type are left out.
    layer
        The layer that holds the counts, if ``X`` does not.
    min_cells
        A sample with fewer cells, of a type, is dropped with a notice.
    since
        As in :func:`tsbridge.read`, where times are dates.
    **design
        The arguments of :func:`tsbridge.pp.setup`, to declare on the result.

    Returns
    -------
    Samples x genes, or with ``by`` a dict of them by cell type. ``.obs`` has ``n_cells`` and every column
    that is the same for all cells of a sample. Call :func:`tsbridge.pp.normalize` next.
    """
    roles: Mapping[str, Any] = given_design(design) or given_design(declared_arguments(adata))
    keys = [sample] if isinstance(sample, str) else list(sample)
    matrix = get_matrix(adata, layer)
    _require_columns(adata.obs, keys, by)
    _require_counts(matrix, layer)
    sample_of = adata.obs.groupby(keys, observed=True).ngroup().to_numpy()
    obs = constant_within(adata.obs, sample_of)
    obs = obs.set_axis(numbered("_".join(map(str, row)) for row in obs[keys].itertuples(index=False)))
    treatments = [name for name in adata.obs if name != by and names_a(_TREATMENT, name)]
    for name in [*design_columns(roles), *treatments]:
        if name in adata.obs and name not in obs:
            raise TsbridgeError(
                f"Cells of one sample differ in {name!r}. Pass sample={[*keys, name]}, or drop that column "
                "to sum them."
            )
    type_of, types = (np.zeros(adata.n_obs, int), [""]) if by is None else pd.factorize(adata.obs[by], sort=True)
    pool = np.where(type_of < 0, -1, type_of * len(obs) + sample_of)
    n_cells = np.bincount(pool[pool >= 0], minlength=len(types) * len(obs)).reshape(len(types), -1)
    kept = n_cells >= max(min_cells, 1)
    if not kept.any():
        raise TsbridgeError(f"No sample has {min_cells} cells. Is sample={sample!r} right?")
    used = kept.any(axis=0)
    samples = obs[used]
    if roles:  # once, so that every cell type counts dates from the same one
        samples, roles = interpret_design(samples, roles, since)
    row_of_pool = np.append(np.where(kept.ravel(), np.cumsum(kept) - 1, -1), -1)
    sums = np.split(sum_rows(matrix, row_of_pool[pool], kept.sum()), np.cumsum(kept.sum(axis=1))[:-1])
    results = {
        str(name): _bulk(sums[at], samples[kept[at, used]], n_cells[at, kept[at]], adata.var, min_cells)
        for at, name in enumerate(types)
        if kept[at].any()
    }
    if roles:
        _declare_each(results, roles)
    if dropped := [f"{obs.index[s]} {types[t]}".strip() for t, s in np.argwhere(~kept & (n_cells > 0))]:
        warn(f"pseudobulk: dropped {len(dropped):,} samples of under {min_cells} cells: {listing(dropped)}.")
    return results[""] if by is None else results


def _require_columns(obs: pd.DataFrame, keys: list[str], by: str | None) -> None:
    if not keys or not len(obs):
        raise TsbridgeError("pseudobulk needs some cells, and a column that names their samples.")
    for name in keys if by is None else [*keys, by]:
        if name not in obs:
            raise TsbridgeError(f".obs has no column {name!r}. Its columns are: {listing(obs, 30) or 'none'}.")
        if name in keys and (blank := obs[name].isna()).any():
            raise TsbridgeError(f"Column {name!r} has no value for cell {listing(obs.index[blank])}.")


def _require_counts(matrix: Matrix, layer: str | None) -> None:
    """Sums of logged or scaled values would pass for counts. Estimated counts may be fractions."""
    some = matrix if sparse.issparse(matrix) else load_rows(matrix, slice(500))
    values = np.asarray(some.data[:1_000_000] if sparse.issparse(some) else some, dtype=np.float64)
    if (values < 0).any() or ((values % 1 > 0).any() and (not (values > 15).any() or _same_depth(some))):
        raise TsbridgeError(
            f"{'X' if layer is None else f'Layer {layer!r}'} looks logged or scaled, and pseudobulk sums raw "
            "counts. Name their layer, as in layer='counts'."
        )


def _same_depth(matrix: Matrix) -> bool:
    """As after scanpy's `normalize_total`."""
    totals = np.asarray(matrix.sum(axis=1), dtype=np.float64).ravel()
    totals = totals[totals > 0]
    return len(totals) > 1 and np.allclose(totals, totals[0], rtol=1e-3)


def _bulk(sums: Floats, obs: pd.DataFrame, n_cells: Ints, var: pd.DataFrame, min_cells: int) -> AnnData:
    bulk = AnnData(sums, obs=obs.assign(n_cells=n_cells), var=var.copy())
    update_record(bulk, "pseudobulk", {"min_cells": min_cells})
    return bulk


def _declare_each(bulks: Mapping[str, AnnData], design: Mapping[str, Any]) -> None:
    """A rare cell type that lacks the baseline, say, must not cost the others their result."""
    errors = {}
    for name, bulk in bulks.items():
        try:
            declare_design(bulk, **design)
        except TsbridgeError as error:
            errors[name] = error
    if len(errors) == len(bulks):
        raise next(iter(errors.values()))
    for name, reason in errors.items():
        warn(f"pseudobulk: no design is declared for {name!r}, whose samples do not fit it. {reason}")
