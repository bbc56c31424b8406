"""Covariate columns to a design matrix."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Floats
from tsbridge.linear.algebra import independent_columns
from tsbridge.linear.layout import Layout


def encode_covariate(column: pd.Series) -> Floats:
    """A number is one column; anything else is a factor, coded against its first level as R does."""
    if column.dtype.kind in "iuf":
        values = column.to_numpy(dtype=np.float64)
        if np.isinf(values).any():
            samples = listing(column.index[np.isinf(values)])
            raise TsbridgeError(f"Covariate {column.name!r} is infinite for sample {samples}.")
        return values[:, None]
    return pd.get_dummies(column, drop_first=True).to_numpy(dtype=np.float64)


def usable_covariates(encoded: Sequence[tuple[str, Floats]], layout: Layout, where: str) -> Floats:
    """Drop columns that say nothing new in these samples, and refuse any that stands in for time."""
    if layout.has_common_times:
        course = layout.time_indicators
    else:
        centred = layout.time - layout.time.mean()
        course = np.vander(centred, 3)
    kept = np.ones((layout.n_samples, 1))
    for name, columns in encoded:
        columns = columns[:, independent_columns(columns, kept)]
        if len(independent_columns(columns, np.column_stack([kept, course]))) < columns.shape[1]:
            raise TsbridgeError(
                f"Covariate {name!r} is confounded with time{where}: its effect cannot be told from "
                "a change over time. Leave it out of the covariates."
            )
        kept = np.column_stack([kept, columns])
    return kept[:, 1:]
