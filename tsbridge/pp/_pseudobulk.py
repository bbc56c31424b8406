from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import CellTypes, note_refusal
from tsbridge._adata.column_names import CONDITION, names_a
from tsbridge._adata.courses import read_courses
from tsbridge._adata.declare import declare_design
from tsbridge._adata.design import declared_arguments
from tsbridge._adata.record import read_record, update_record
from tsbridge._adata.single_cells import find_counts, sample_columns
from tsbridge._errors import TsbridgeError, choices_hint, listing, warn
from tsbridge._types import Ints
from tsbridge.io.assemble import constant_within, unique_genes
from tsbridge.io.design_arguments import design_columns, given_design, interpret_design, spelled_as_in
from tsbridge.io.tables.cells import numbered
from tsbridge.preprocess.cell_sums import sum_rows

_TREATMENT = [word for word in CONDITION if word not in ("group", "celltype")]  # those may be clusters of cells
MOST_TYPES = 500


def pseudobulk(
    adata: AnnData,
    *,
    sample: str | Sequence[str] | None = None,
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
        such as ``["donor", "time"]``. By default, the design's subject, group and time.
    by
        A column of cell types, each of which is summed by itself. Cells with no type are left out.
        Rows that are already one for each sample and type are only sorted by type.
    layer
        The layer that holds the counts. By default ``X`` or, if that is logged, a layer of counts or ``.raw``.
    min_cells
        A sample with fewer cells, of a type, is dropped with a notice.
    since
        As in :func:`tsbridge.read`, where times are dates.
    **design
        The arguments of :func:`tsbridge.pp.setup`, to declare on the result.

    Returns
    -------
    Samples x genes, or with ``by`` a dict of them by cell type, which :func:`tsbridge.run`, the tests, the
    getters, :func:`tsbridge.write` and the report all take. ``.obs`` has ``n_cells`` and every column that is
    the same for all cells of a sample. Normalisation then gives samples of few cells less weight.
    """
    roles = spelled_as_in(adata.obs, given_design(design) or given_design(declared_arguments(adata)))
    keys = (
        [sample]
        if isinstance(sample, str)
        else list(sample_columns(adata.obs, roles) if sample is None else sample)
    )
    _require_columns(adata.obs, keys, by, roles)
    matrix, var = find_counts(adata, layer)
    if var.index.has_duplicates:
        var = var.set_axis(unique_genes(var.index, "pseudobulk"))
    type_of, types = (np.zeros(adata.n_obs, int), [""]) if by is None else _cell_types(adata.obs[by])
    sample_of = adata.obs.groupby(keys, observed=True).ngroup().to_numpy()
    obs = _samples(adata.obs, sample_of, keys, by, roles)
    pool = np.where(type_of < 0, -1, type_of * len(obs) + sample_of)
    n_cells = np.bincount(pool[pool >= 0], minlength=len(types) * len(obs)).reshape(len(types), -1)
    summed = n_cells.max(initial=0) == 1
    if summed and by is not None and 2 * n_cells.sum() > n_cells.size:
        min_cells = 1
    kept = n_cells >= max(min_cells, 1)
    if not kept.any():
        raise TsbridgeError(f"No sample has {min_cells} cells. Do the columns {listing(keys)} name the samples?")
    used = kept.any(axis=0)
    samples = obs[used]
    if roles:  # once, so that every cell type counts dates from the same one
        samples, roles = interpret_design(samples, roles, since)
    row_of_pool = np.append(np.where(kept.ravel(), np.cumsum(kept) - 1, -1), -1)
    sums = np.split(sum_rows(matrix, row_of_pool[pool], kept.sum()), np.cumsum(kept.sum(axis=1))[:-1])
    too_rare = {
        name: f"None of its samples has {min_cells} cells: the most is {own.max()}, of {own.sum():,} in all."
        for name, own in zip(types, n_cells, strict=True)
        if own.max() < min_cells
    }
    record = {"min_cells": min_cells, "by": by, "too_rare": list(too_rare), "why": list(too_rare.values())}
    bulks = {}
    for at in np.flatnonzero(kept.any(axis=1)):
        own = samples[kept[at, used]].assign(**{} if summed else {"n_cells": n_cells[at, kept[at]]})
        bulks[types[at]] = bulk = AnnData(sums[at], obs=own, var=var.copy())
        few = obs.index[~kept[at] & (n_cells[at] > 0)]
        update_record(bulk, "pseudobulk", {name: x for name, x in {**record, "dropped": list(few)}.items() if x})
    if roles:
        _declare(bulks, by, roles)
    small = np.argwhere(~kept & (n_cells > 0) & kept.any(axis=1, keepdims=True))
    if dropped := [f"{obs.index[s]} {types[t]}".strip() for t, s in small]:
        warn(f"pseudobulk: dropped {len(dropped):,} samples of under {min_cells} cells: {listing(dropped)}.")
    for name, reason in too_rare.items():
        warn(f"{by} {name!r} is left out. {reason}")
    return bulks[""] if by is None else bulks


def _require_columns(obs: pd.DataFrame, keys: list[str], by: str | None, design: Mapping[str, Any]) -> None:
    if not keys or not len(obs):
        raise TsbridgeError("pseudobulk needs some cells, and a column that names their samples.")
    for name in keys if by is None else [*keys, by]:
        if name not in obs:
            raise TsbridgeError(f".obs has no column {name!r}.{choices_hint(name, obs, 'Its columns are')}")
        if name in keys and (blank := obs[name].isna()).any():
            raise TsbridgeError(f"Column {name!r} has no value for cell {listing(obs.index[blank])}.")
    if by in design_columns(design):
        raise TsbridgeError(f"Column {by!r} cannot both split the study (by=) and be part of its design.")
    if by is not None and (count := obs[by].nunique()) > MOST_TYPES:
        raise TsbridgeError(
            f"by={by!r} has {count:,} labels, and the limit is {MOST_TYPES}. Are these cell types?"
        )


def _cell_types(labels: pd.Series) -> tuple[Ints, list[str]]:
    """Each cell's, or -1. A missing label turns cluster numbers into floats, and a table leaves it blank."""
    type_of, types = pd.factorize(labels.mask(labels == ""), sort=True)
    return type_of, [str(int(own) if isinstance(own, float) and own.is_integer() else own) for own in types]


def _samples(
    cells: pd.DataFrame, sample_of: Ints, keys: list[str], by: str | None, design: Mapping[str, Any]
) -> pd.DataFrame:
    obs = constant_within(cells, sample_of)
    treatments = [name for name in cells if name != by and names_a(_TREATMENT, name)]
    for name in [*design_columns(design), *treatments]:
        if name not in obs:
            raise TsbridgeError(
                f"Cells of one sample differ in {name!r}. Pass sample={[*keys, name]}, or drop that column "
                "to sum them."
            )
    return obs.set_axis(numbered("_".join(map(str, row)) for row in obs[keys].itertuples(index=False)))


def _declare(bulks: Mapping[str, AnnData], by: str | None, design: Mapping[str, Any]) -> None:
    """A rare cell type that lacks the baseline, say, must not cost the others their result."""
    if by is None:
        declare_design(bulks[""], **design)
        return
    declared, refused = CellTypes(by, bulks).apply(lambda own: declare_design(own, **design))
    for name, reason in refused.items():
        note_refusal(
            bulks[name], f"Its {bulks[name].n_obs} samples with enough cells do not fit the design: {reason}"
        )
    _note_other_starts({name: bulks[name] for name in declared}, by)


def _note_other_starts(bulks: Mapping[str, AnnData], by: str) -> None:
    """A cell type that lacks a group or the first time answers another question than the rest."""
    starts = {name: {x.group: x.layout.times[0] for x in read_courses(own)} for name, own in bulks.items()}
    first: dict[str | None, float] = {}
    for own in starts.values():
        first |= {group: min(time, first.get(group, time)) for group, time in own.items()}
    for name, own in starts.items():
        notes = []
        if late := [group for group, time in own.items() if time > first[group]]:
            where = "" if late == [None] else f" in {listing(late)}"
            notes.append(f"It has too few cells at the first time{where}, so changes are from a later time.")
        if absent := [group for group in first if group not in own and group is not None]:
            notes.append(f"It has too few cells in {listing(absent)}, which no comparison includes.")
        if lacks := " ".join(notes):
            update_record(bulks[name], "pseudobulk", {**read_record(bulks[name], "pseudobulk"), "lacks": lacks})
            warn(f"{by} {name!r}: {lacks}")
