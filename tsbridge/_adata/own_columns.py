"""Columns that tsbridge adds to a table in which the user may have one of the same name."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tsbridge._errors import warn


def with_columns(table: pd.DataFrame, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A column in the way that holds something else is kept under another name."""
    for name, values in columns.items():
        if name in table and not np.array_equal(table[name].to_numpy(dtype=object, na_value=None), values):
            spare = f"{name}_input"
            while spare in table:
                spare += "_input"
            warn(f"tsbridge writes a column {name!r}, so yours is now called {spare!r}.")
            table = table.assign(**{spare: table[name]})
    return table.assign(**columns)
