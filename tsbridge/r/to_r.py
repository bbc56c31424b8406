"""pandas' columns and tables, and dicts, to R's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .arrays import array_to_r
from .objects import NA_INTEGER, NA_REAL, Kind, NoPlaceError, RObject, characters, integers, named_list


def table_to_r(table: pd.DataFrame, where: str, lost: list[str]) -> RObject:
    """A data.frame. An index that cannot be its row names becomes its first columns."""
    labelled = table.index.is_unique and pd.api.types.infer_dtype(table.index, skipna=False) in (
        "string",
        "integer",
    )
    if not labelled:
        table = table.reset_index(allow_duplicates=True)
    frame = each_to_r(table, lambda column, _: column_to_r(column), where, lost)
    automatic = table.index.equals(pd.RangeIndex(len(table)))
    frame.attributes["class"] = characters(["data.frame"])
    frame.attributes["row.names"] = integers([NA_INTEGER, -len(table)]) if automatic else column_to_r(table.index)
    return frame


def column_to_r(column: Any) -> RObject:
    """A Series, an Index or a pandas array."""
    column = pd.Series(column, copy=False)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.array.codes.astype(np.int32)
        factor = integers(np.where(codes < 0, NA_INTEGER, codes + 1))
        factor.attributes["levels"] = characters(column.cat.categories.astype(str))
        factor.attributes["class"] = characters(["ordered", "factor"] if column.cat.ordered else ["factor"])
        return factor
    missing = column.isna().to_numpy()
    if column.dtype == object and not missing.all() and pd.api.types.infer_dtype(column) != "string":
        column = column.convert_dtypes()
    if column.dtype.kind in "mM":
        return _times(column)
    if column.dtype.kind in "biu":
        vector = array_to_r(column.fillna(column.dtype.type(0)).to_numpy())
        vector.value = np.where(
            missing, NA_REAL if vector.kind == Kind.DOUBLE else np.int32(NA_INTEGER), vector.value
        )
    elif column.dtype.kind == "O":
        vector = array_to_r(np.where(missing, np.array(None), column.to_numpy(dtype=object)))
    else:
        vector = array_to_r(column.to_numpy())
    return RObject(vector.kind, vector.value)


def value_to_r(value: Any, where: str, lost: list[str]) -> RObject | None:
    """Anything in `.uns` but a dict."""
    if value is None:
        return None
    if isinstance(value, pd.DataFrame):
        return table_to_r(value, where, lost)
    if isinstance(value, pd.Series):
        vector = column_to_r(value)
        vector.attributes["names"] = characters(value.index.map(str))
        return vector
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return column_to_r(value)
    if isinstance(value, list | tuple):
        value = np.array(value, dtype=object)
        return array_to_r(pd.Series(value.ravel()).infer_objects().to_numpy().reshape(value.shape))
    return array_to_r(value)


def each_to_r(items: Any, convert: Callable[[Any, str], RObject | None], where: str, lost: list[str]) -> RObject:
    """A list of `convert(item, its place)` for each item. Those that have no place in R are added to `lost`."""
    converted = named_list({})
    for name, item in items.items():
        place = f"{where}[{name!r}]"
        try:
            converted.value.append(convert(item, place))
            converted["names"].value.append(str(name))
        except NoPlaceError as reason:
            lost.append(f"{place} ({reason})")
    return converted


def _times(column: pd.Series) -> RObject:
    """Moments without a time zone are dates if all fall at midnight, and UTC otherwise."""
    if column.dtype.kind == "m":
        spans, unit, attributes = column, 3600, {"class": ["difftime"], "units": ["hours"]}
    else:
        zone = column.dt.tz
        spans = column - pd.Timestamp(0, tz=zone and "UTC").as_unit("s")
        if zone is None and column.equals(column.dt.normalize()):
            unit, attributes = 86400, {"class": ["Date"]}
        else:
            # zoneinfo and pytz name their zones differently, and a bare offset has no name that R knows.
            name = getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"
            unit, attributes = 1, {"class": ["POSIXct", "POSIXt"], "tzone": [name]}
    numbers = np.where(column.isna(), NA_REAL, spans.to_numpy() / np.timedelta64(unit, "s"))
    return RObject(Kind.DOUBLE, numbers, {name: characters(text) for name, text in attributes.items()})
