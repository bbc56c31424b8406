"""R's columns, tables and lists to pandas and dicts."""

from collections.abc import Callable, Mapping
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from .arrays import array_from_r
from .objects import NA_INTEGER, Kind, NoPlaceError, RObject, texts

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def is_table(obj: RObject) -> bool:
    return "data.frame" in obj.classes or obj["nrows"] is not None


def table_from_r(table: RObject, where: str, lost: list[str]) -> pd.DataFrame:
    """A data.frame or a DataFrame."""
    columns = each_from_r(table.items(), lambda column, _: column_from_r(column), where, lost)
    return pd.DataFrame(columns, index=row_labels(table))


def row_labels(table: RObject) -> pd.Index:
    """R's automatic row names become pandas' own."""
    labels = table["row.names"] or table["rownames"]
    if labels is None:
        return pd.RangeIndex(table["nrows"].value[0])
    if labels.kind == Kind.INTEGER and len(labels.value) == 2 and labels.value[0] == NA_INTEGER:
        return pd.RangeIndex(abs(labels.value[1]))
    return pd.Index(column_from_r(labels))


def column_from_r(column: RObject) -> Any:
    classes = set(column.classes)
    if "Rle" in classes:
        return column_from_r(column["values"]).repeat(column["lengths"].value)
    if "factor" in classes:
        return _factor(column)
    if classes & {"Date", "POSIXct", "difftime"}:
        return _times(column)
    if len(column.shape) > 1:
        raise NoPlaceError("matrix")
    values = array_from_r(column)
    if column.kind in (Kind.INTEGER, Kind.LOGICAL) and values.dtype.kind == "f":
        return pd.array(values, dtype="Int64" if column.kind == Kind.INTEGER else "boolean")
    if column.kind == Kind.CHARACTER:
        values[pd.isna(values)] = np.nan
    return values.astype(np.int64) if column.kind == Kind.INTEGER else values


def value_from_r(obj: RObject, where: str, lost: list[str]) -> Any:
    """Anything in the metadata but a list. A vector of one element is a scalar, and one with names is a dict."""
    if is_table(obj):
        return table_from_r(obj, where, lost)
    if len(obj.shape) > 1:
        return matrix_from_r(obj)
    values = column_from_r(obj)
    if obj["names"] is not None:
        return dict(zip(obj.items(), values.tolist(), strict=True))
    return values.tolist()[0] if len(values) == 1 and not obj.shape else values


def matrix_from_r(matrix: RObject) -> Any:
    """A table if its columns have names, which an array has no place for."""
    values, names = array_from_r(matrix), matrix["dimnames"]
    if names is None or values.ndim != 2 or not texts(names.value[1]):
        return values
    return pd.DataFrame(values, index=texts(names.value[0]) or None, columns=texts(names.value[1]))


def each_from_r(
    items: Mapping[str, RObject | None], convert: Callable[[RObject, str], Any], where: str, lost: list[str]
) -> dict[str, Any]:
    """`convert(item, its place)` for each item. Those that have no place in Python are added to `lost`."""
    converted = {}
    for name, item in items.items():
        try:
            if item is not None:
                converted[name] = convert(item, f"{where}${name}")
        except NoPlaceError as reason:
            lost.append(f"{where}${name} ({reason})")
    return converted


def _factor(column: RObject) -> pd.Categorical:
    # pandas allows no missing level, as addNA() makes, and no repeated one.
    recode, levels = pd.factorize(np.array(texts(column["levels"]), dtype=object))
    codes = np.append(-1, recode)[column.value.clip(min=0)]
    return pd.Categorical.from_codes(codes, pd.Index(list(levels)), ordered="ordered" in column.classes)


def _times(column: RObject) -> Any:
    unit = texts(column["units"])[0] if "difftime" in column.classes else "days"
    seconds = array_from_r(RObject(column.kind, column.value)) * (
        1.0 if "POSIXct" in column.classes else _SECONDS[unit]
    )
    spans = pd.array(np.round(seconds * 1e6).astype("timedelta64[us]"))
    if "difftime" in column.classes:
        return spans
    moments = spans + pd.Timestamp(0).as_unit("us")
    zone = next(iter(texts(column["tzone"])), "")
    if "Date" in column.classes:
        return moments
    # A zone that is not in the database, such as CEST, changes how a moment is shown and not when it was.
    return moments.tz_localize("UTC").tz_convert(zone if zone in available_timezones() else "UTC")
