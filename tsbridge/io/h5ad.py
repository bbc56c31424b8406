"""AnnData's own formats: `.h5ad` and zarr."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import write_elem

from tsbridge._errors import TsbridgeError

_MAPPINGS = ("layers", "obsm", "varm", "obsp", "varp", "uns")


def write_h5ad(adata: AnnData, path: Path) -> None:
    """Slot by slot, since `AnnData.write_h5ad` changes the object and may choose encodings that R cannot read."""
    slots = {"X": adata.X, **{name: getattr(adata, name) for name in ("obs", "var", *_MAPPINGS)}}
    if adata.raw is not None:
        slots["raw"] = {"X": adata.raw.X, "var": adata.raw.var, "varm": adata.raw.varm}
    with h5py.File(path, "w") as file:
        for name, value in _portable(slots).items():
            try:
                write_elem(file, name, value)
            except Exception as error:  # anndata has no one type for a value that it cannot encode
                where = " ".join(getattr(error, "__notes__", []))
                raise TsbridgeError(f"Cannot write .{name} to {path.name}: {error}. {where}") from error
        if adata.raw is not None:
            file["raw"].attrs["encoding-type"] = "raw"
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})


def _portable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_key(key): _portable(item) for key, item in value.items() if not (key is None or item is None)}
    if isinstance(value, pd.DataFrame):
        return _portable_table(value)
    return list(value) if isinstance(value, tuple) else value


def _key(name: object) -> str:
    """HDF5 would take a slash for a folder."""
    return str(name).replace("/", "_")


def _portable_table(table: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index([_key(name) for name in table.columns])
    if names.has_duplicates:
        raise TsbridgeError(f"Two columns would both be written as {names[names.duplicated()][0]!r}. Rename one.")
    index = table.index if table.index.dtype.kind in "iu" else _text_index(table.index)
    index = index.rename(None if index.name is None or index.name in names else _key(index.name))
    columns = (_portable_column(column) for _, column in table.items())
    series = (pd.Series(values, index=index, dtype=values.dtype, copy=False) for values in columns)
    return pd.DataFrame(dict(zip(names, series, strict=True)), index=index, copy=False)


def _portable_column(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories
        levels = levels if levels.dtype.kind in "iufb" else _text_index(levels)
        return pd.Categorical.from_codes(column.array.codes, dtype=pd.CategoricalDtype(levels, column.cat.ordered))
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        column = column.convert_dtypes()
    if column.dtype.kind == "f":
        return column.to_numpy(na_value=np.nan)
    if column.dtype.kind in "iub":
        return column.array if column.hasnans else column.to_numpy()
    if column.dtype.kind == "m":
        column = column.dt.total_seconds().map("{:.12g} s".format, na_action="ignore")
    if not column.hasnans:
        return _text_index(column).to_numpy()
    codes, levels = pd.factorize(column.map(str, na_action="ignore"))
    return pd.Categorical.from_codes(codes, dtype=pd.CategoricalDtype(_text_index(levels)))


def _text_index(labels: pd.Index | pd.Series) -> pd.Index:
    return pd.Index(labels.astype(str).to_numpy(dtype=object), dtype=object, name=labels.name)
