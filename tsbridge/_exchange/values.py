"""R's arguments to Python's, and what a function returns to R."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError
from tsbridge.r.containers import is_plain_list, take_apart
from tsbridge.r.convert import metadata_to_r, to_anndata, to_experiment, to_ts_data, warn_of_lost
from tsbridge.r.from_r import column_from_r, is_table, matrix_from_r, table_from_r
from tsbridge.r.objects import Kind, NoPlaceError, RObject, named_list
from tsbridge.r.to_r import table_to_r, value_to_r


def argument(obj: RObject | None, *, named: bool = False) -> Any:
    """R has no scalars, and writes 2 for what Python calls an int. `I()` and `list()` keep one value a list.

    R's vectors pick up names by the way, so these count only if the option is `named`.
    """
    if obj is None:
        return None
    if is_plain_list(obj):
        if obj["names"] is None and obj.value:
            return [argument(item, named=named) for item in obj.value]
        return {name: argument(item, named=named) for name, item in obj.items().items()}
    if obj["assays"] or obj["assayData"] or obj.type_name == "ts_data":
        return to_anndata(take_apart(obj))
    try:
        if is_table(obj):
            return table_from_r(obj, "option", [])
        if len(obj.shape) > 1:
            return matrix_from_r(obj)
        values = column_from_r(obj).tolist()
    except NoPlaceError as reason:
        raise TsbridgeError(f"An option cannot be of class '{reason}'.") from None
    values = [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]
    if named and obj["names"] is not None and obj.kind != Kind.LOGICAL:
        return dict(zip(obj.items(), values, strict=True))
    return values[0] if len(values) == 1 and "AsIs" not in obj.classes else values


def reply_value(value: Any, container: str) -> RObject | None:
    """A study becomes an object of the class `container`, and a table keeps its `.attrs` as attributes."""
    lost: list[str] = []
    converted = _value(value, container, lost)
    warn_of_lost(lost, "R")
    return converted


def _value(value: Any, container: str, lost: list[str]) -> RObject | None:
    if isinstance(value, AnnData):
        return to_ts_data(value, lost) if container == "ts_data" else to_experiment(value, lost)
    if isinstance(value, Mapping):
        return named_list({str(name): _value(item, container, lost) for name, item in value.items()})
    if not isinstance(value, pd.DataFrame):
        return value_to_r(str(value) if isinstance(value, Path) else value, "value", lost)
    # Names that repeat become a column, which needs a name.
    table = table_to_r(value.rename_axis(value.index.name or "ID"), "value", lost)
    table.attributes = metadata_to_r(value.attrs, lost) | table.attributes
    return table
