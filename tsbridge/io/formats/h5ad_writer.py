"""A study as an `.h5ad` file that is small, and that R's readers understand."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import CellTypes, Study
from tsbridge._adata.record import storable_name
from tsbridge._errors import TsbridgeError, warn

from .h5ad import MAPPINGS
from .h5ad_elements import OF_GENES, Columns, ElementWriter


def write_h5ad(adata: Study, path: Path) -> None:
    adata = CellTypes.of(adata).packed() if isinstance(adata, Mapping) else adata
    # Through a Python file, a full disk is an OSError. HDF5's own driver can neither say so nor close the file.
    with path.open("w+b") as stream:
        file = h5py.File(stream, "w")
        try:
            lost = _write_anndata(file, adata, ElementWriter())
        except BaseException:
            with suppress(Exception):
                file.close()
            raise
        file.close()
    if lost:
        warn(f"Left out, since .h5ad has no place for them: {'; '.join(lost)}.")


def _write_anndata(group: h5py.Group, adata: AnnData, store: ElementWriter) -> list[str]:
    """Slot by slot, since `AnnData.write_h5ad` changes the object and may choose encodings that R cannot read."""
    slots = {"X": adata.X, **{name: getattr(adata, name) for name in ("obs", "var", *MAPPINGS)}}
    if adata.raw is not None:
        slots["raw"] = {"X": adata.raw.X, "var": adata.raw.var, "varm": adata.raw.varm}
    lost = _write_entries(group, "uns", slots.pop("uns"), store)
    _write_slots(group, _portable(slots), store)
    return [f".uns{place}" for place in lost]


def _write_entries(parent: h5py.Group, name: str, entries: Mapping[Any, Any], store: ElementWriter) -> list[str]:
    """Returns the places of those that cannot be stored, which must not cost the user the rest."""
    group, lost, taken = store.group(parent, name), [], {"", "."}
    for key, value in entries.items():
        if storable_name(key) in taken:
            lost.append(f"[{key!r}]")
        elif isinstance(value, Mapping):
            lost += [f"[{key!r}]{place}" for place in _write_entries(group, storable_name(key), value, store)]
        elif isinstance(value, AnnData):
            lost += [
                f"[{key!r}]{place}"
                for place in _write_anndata(group.create_group(storable_name(key)), value, store)
            ]
        elif value is not None:
            try:
                store.write(group, storable_name(key), _portable(value))
            except (OSError, MemoryError):
                raise
            except Exception:
                group.pop(storable_name(key), None)
                lost.append(f"[{key!r}]")
        if value is not None:
            taken.add(storable_name(key))
    return lost


def _write_slots(file: h5py.Group, slots: Mapping[str, Any], store: ElementWriter) -> None:
    for name, value in slots.items():
        try:
            store.write(file, name, value, of_genes=name in OF_GENES)
        except (OSError, MemoryError, TsbridgeError):
            raise
        except Exception as error:  # anndata has no one type for a value that it cannot encode
            notes = " ".join(getattr(error, "__notes__", []))
            raise TsbridgeError(f"Cannot write .{name} to an .h5ad file: {error}. {notes}") from error
    if "raw" in slots:
        file["raw"].attrs["encoding-type"] = "raw"
    file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})


def _portable(value: Any) -> Any:
    if isinstance(value, Mapping):
        items = {key: item for key, item in value.items() if not (key is None or item is None)}
        return dict(zip(_keys(items), map(_portable, items.values()), strict=True))
    if isinstance(value, pd.DataFrame):
        return _portable_table(value)
    return list(value) if isinstance(value, tuple) else value


def _keys(labels: Iterable[object]) -> pd.Index:
    names = pd.Index([storable_name(name) for name in labels])
    if names.has_duplicates:
        raise TsbridgeError(f"Two names would both be written as {names[names.duplicated()][0]!r}. Rename one.")
    return names


def _portable_table(table: pd.DataFrame) -> Columns:
    names, index = _keys(table.columns), table.index
    index_name = "_index" if index.name is None or index.name in names else storable_name(index.name)
    if index_name in names:
        raise TsbridgeError(f"A column is named {index_name!r}, which .h5ad keeps for the index. Rename it.")
    labels = _portable_column(index.to_series()) if index.dtype.kind in "iu" else _text(index)
    columns = (_portable_column(column) for _, column in table.items())
    return Columns({index_name: labels, **dict(zip(names, columns, strict=True))})


def _portable_column(column: pd.Series) -> Any:
    if column.dtype == np.float64:
        return column.to_numpy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories
        levels = levels if levels.dtype.kind in "iufb" else _text_index(levels)
        return pd.Categorical.from_codes(column.array.codes, dtype=pd.CategoricalDtype(levels, column.cat.ordered))
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        with suppress(OverflowError):  # integers past 64 bits become text
            column = column.convert_dtypes()
    if column.dtype.kind == "f":
        return column.to_numpy(na_value=np.nan)
    if column.dtype.kind in "iub":
        return column.convert_dtypes().array if column.hasnans else column.to_numpy()
    if column.dtype.kind == "m":
        column = column.dt.total_seconds().map("{:.12g} s".format, na_action="ignore")
    if not column.hasnans:
        return _text(column)
    codes, levels = pd.factorize(column.map(str, na_action="ignore"))
    return pd.Categorical.from_codes(codes, dtype=pd.CategoricalDtype(_text_index(levels)))


def _text(labels: pd.Index | pd.Series) -> np.ndarray:
    values = labels.to_numpy(dtype=object)
    is_text = pd.api.types.infer_dtype(values, skipna=False) == "string"
    return values if is_text else labels.astype(str).to_numpy(dtype=object)


def _text_index(labels: pd.Index) -> pd.Index:
    return pd.Index(_text(labels), dtype=object)
