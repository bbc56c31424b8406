"""The parts of a Bioconductor container to the slots of an AnnData, and back.

`.varm` and `.obsm` are nested columns of the gene and sample tables, so they follow when R subsets.
"""

import re
from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from tsbridge._adata.record import read_record, update_record
from tsbridge._blocks.source import in_memory
from tsbridge._errors import TsbridgeError, listing, warn
from tsbridge.io.assemble import require_sample_names, unique_genes

from .arrays import array_from_r, array_to_r
from .containers import Items, Parts, is_plain_list, summarized_experiment, take_apart, ts_data
from .from_r import column_from_r, each_from_r, is_table, matrix_from_r, table_from_r, value_from_r
from .objects import Kind, NoPlaceError, RObject
from .to_r import column_to_r, each_to_r, table_to_r, value_to_r

X_NAME = "X_name"
"""The entry of `.uns` and of the metadata that names the assay in X, as in Bioconductor's zellkonverter."""
_NESTED = ".table"
"""Ends the name of a nested column that a plain column shares."""
_ESCAPE = re.compile(r"\\x[89a-f][0-9a-f]")


def to_anndata(parts: Parts, layer: str | None = None) -> AnnData:
    """X is the assay `layer`, or else the one that the metadata names, or else the first."""
    lost = parts.lost
    uns = each_from_r(parts.metadata, lambda item, place: _entry_from_r(item, place, lost), parts.labels[2], lost)
    marked = str(uns.pop(X_NAME, next(iter(parts.assays), None)))
    name = layer or (marked if marked in parts.assays else next(iter(parts.assays), None))
    if name not in parts.assays:
        asked = "" if name is None else f" {name!r}. Its assays are: {listing(parts.assays, most=20) or 'none'}"
        raise TsbridgeError(f"The object has no assay{asked}.")
    layers = each_from_r(parts.assays, lambda assay, _: _assay_from_r(assay), "assays", lost)
    if name not in layers:
        raise TsbridgeError(
            f"The assay {name!r} ({parts.assays[name].type_name}) is not a plain or sparse matrix of numbers. "
            "If it is held on disk, load it with as.matrix() in R first."
        )
    matrix = layers.pop(name)
    samples, genes = map(_index, (parts.sample_names, parts.gene_names), matrix.shape)
    require_sample_names(samples, "The object")
    obs, obsm = _axis_from_r(parts.samples, samples, parts.labels[1], lost)
    var, varm = _axis_from_r(parts.genes, unique_genes(genes, "The object"), parts.labels[0], lost)
    adata = AnnData(matrix, obs=obs, var=var, uns=uns, obsm=obsm, varm=varm, layers=layers)
    for section in ("scale", "source"):
        if name != marked and read_record(adata, section):
            del adata.uns["tsbridge"][section]  # it describes another assay
    if parts.source and name == next(iter(parts.assays)):
        update_record(adata, "source", parts.source)
    if name != x_name(adata):
        adata.uns[X_NAME] = name
    return adata


def to_parts(adata: AnnData, name_of_x: str | None = None) -> Parts:
    """X is the first assay."""
    layers = named_layers(adata)
    matrices = layers if adata.X is None else {name_of_x or x_name(adata): adata.X, **layers}
    uns = {name: value for name, value in adata.uns.items() if name != X_NAME}
    if adata.X is not None and read_record(adata, "scale") and layers:
        uns[X_NAME] = next(iter(matrices))
    lost = [f".{slot}[{name!r}]" for slot in ("obsp", "varp") for name in getattr(adata, slot)]
    lost += [] if adata.raw is None else [".raw"]
    parts = Parts({}, list(map(str, adata.var_names)), list(map(str, adata.obs_names)), lost=lost)
    parts.assays = assays_to_r(matrices, lost)
    parts.genes = axis_to_r(adata.var, adata.varm, ".var", lost)
    parts.samples = axis_to_r(adata.obs, adata.obsm, ".obs", lost)
    parts.metadata = metadata_to_r(uns, lost)
    return parts


def named_layers(adata: AnnData) -> dict[str, Any]:
    return {name: matrix for name, matrix in adata.layers.items() if name is not None}


def x_name(adata: AnnData) -> str:
    """What R calls X. The name that it came with no longer fits once it is normalised."""
    scale, name = read_record(adata, "scale"), adata.uns.get(X_NAME, "X")
    if name == "X" and not scale and read_record(adata, "pseudobulk"):
        name = "counts"
    if "layer" in scale and not name.startswith("log"):
        name = "logcounts" if scale["scale"] == "counts" else "logvalues"
    while name in adata.layers:
        name += "_tsbridge"
    return name


def warn_of_lost(lost: list[str], destination: str) -> None:
    if lost:
        warn(f"Left out, since {destination} has no place for them: {'; '.join(dict.fromkeys(lost))}.")


def assays_to_r(matrices: Mapping[str, Any], lost: list[str]) -> Items:
    return each_to_r(matrices, lambda matrix, _: array_to_r(_loaded(matrix).T), ".layers", lost).items()


def metadata_to_r(uns: Mapping[str, Any], lost: list[str]) -> Items:
    return _entry_to_r(uns, ".uns", lost).items()


def to_experiment(adata: AnnData, lost: list[str]) -> RObject:
    parts = to_parts(adata)
    lost += parts.lost
    return summarized_experiment(parts)


def to_ts_data(adata: AnnData, lost: list[str]) -> RObject:
    parts = to_parts(adata, None if "values" in named_layers(adata) else "values")
    lost += parts.lost
    return ts_data(parts)


def axis_to_r(
    table: Any, aligned: Mapping[str, Any], where: str, lost: list[str], taken: Container[str] = ()
) -> Items:
    """The columns of `table`, then `aligned` as nested ones. `taken` names plain columns that R has already."""

    def nested(value: Any, place: str) -> RObject:
        if isinstance(value, pd.DataFrame):
            return table_to_r(value.reset_index(drop=True), place, lost)
        return array_to_r(_loaded(value))

    columns = each_to_r(table, lambda column, _: column_to_r(column), where, lost).items()
    for name, column in each_to_r(aligned, nested, f"{where}m", lost).items().items():
        columns[name + _NESTED if name in columns or name in taken else name] = column
    return columns


def _entry_to_r(value: Any, where: str, lost: list[str]) -> Any:
    """`.uns` may hold a study of its own, as it does the scores of pathways."""
    if isinstance(value, Mapping):
        return each_to_r(value, lambda item, place: _entry_to_r(item, place, lost), where, lost)
    return to_ts_data(value, lost) if isinstance(value, AnnData) else value_to_r(value, where, lost)


def _entry_from_r(obj: RObject, where: str, lost: list[str]) -> Any:
    if is_plain_list(obj):
        if obj.value and obj["names"] is None:
            raise NoPlaceError("list without names")
        return each_from_r(obj.items(), lambda item, place: _entry_from_r(item, place, lost), where, lost)
    return to_anndata(take_apart(obj)) if obj.type_name == "ts_data" else value_from_r(obj, where, lost)


def _index(names: list[str | None], size: int) -> pd.Index:
    """Rows without names are numbered from 1, as R prints them."""
    if names and len(names) != size:
        raise TsbridgeError(f"The object is damaged: it has {len(names):,} names for {size:,} rows or columns.")
    if escaped := [name for name in names if name and "\\" in name and _ESCAPE.search(name)]:
        raise TsbridgeError(
            f"The names {listing(escaped, 3)} are not text in the encoding that R recorded. In R, convert them, "
            'as with iconv(rownames(x), "latin1", "UTF-8"), and save it again.'
        )
    return pd.Index([name or "" for name in names] or [str(row + 1) for row in range(size)], dtype=str)


def _axis_from_r(columns: Items, index: pd.Index, where: str, lost: list[str]) -> tuple[pd.DataFrame, Items]:
    """A table and its `.obsm` or `.varm`."""

    def nested(column: RObject, place: str) -> Any:
        value = table_from_r(column, place, lost) if is_table(column) else matrix_from_r(column)
        return value.set_axis(index) if isinstance(value, pd.DataFrame) else value

    wide = {name: column for name, column in columns.items() if is_table(column) or len(column.shape) > 1}
    flat = {name: column for name, column in columns.items() if name not in wide}
    table = pd.DataFrame(each_from_r(flat, lambda column, _: column_from_r(column), where, lost), index=index)
    aligned = each_from_r(wide, nested, where, lost)
    plain = {name: name.removesuffix(_NESTED) for name in aligned}
    return table, {plain[name] if plain[name] in flat else name: value for name, value in aligned.items()}


def _assay_from_r(assay: RObject) -> Any:
    if is_table(assay) and all(column.kind in (Kind.DOUBLE, Kind.INTEGER) for column in assay.items().values()):
        return np.array([array_from_r(column) for column in assay.items().values()])
    if assay.kind == Kind.CHARACTER or len(assay.shape) != 2:
        raise NoPlaceError(assay.type_name)
    return array_from_r(assay).T


def _loaded(matrix: Any) -> Any:
    """From Dask, from a sparse matrix on disk, or from HDF5 or zarr."""
    matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else in_memory(matrix)
    return matrix if sparse.issparse(matrix) else np.asarray(matrix)
