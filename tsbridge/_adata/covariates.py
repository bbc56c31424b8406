"""Covariate columns to a design matrix."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsbridge._errors import NotApplicableError, TsbridgeError, listing
from tsbridge._types import Floats
from tsbridge.linear.algebra import independent_columns
from tsbridge.linear.layout import Layout

from .column_names import BATCH, MEASURE, names_a

FEW_LEVELS = 8


def is_factor(column: pd.Series, subjects: pd.Series | None) -> bool:
    """Labels, and whole numbers that stand for labels. A factor contains a slope, so it is safe where it fits."""
    if column.dtype.kind not in "iuf":
        return True
    levels = np.unique(column.to_numpy(dtype=np.float64))
    if not np.isfinite(levels).all() or (levels % 1).any() or len(levels) == len(column):
        return False
    if names_a(BATCH, column.name):
        return True
    # An age repeats at every visit without being a label, so a subject's own value counts once.
    n_units = len(column)
    if subjects is not None and (column.groupby(subjects, observed=True).nunique() == 1).all():
        n_units = min(subjects.nunique(), n_units)
    numbered = levels[0] in (0, 1) and levels[-1] - levels[0] == len(levels) - 1
    if (numbered or levels[0] > 1e6) and not names_a(MEASURE, column.name):  # 1, 2, 3; barcodes and dates
        return len(levels) < n_units and 2 * len(levels) <= len(column)
    return len(levels) <= FEW_LEVELS and 2 * len(levels) <= n_units


def require_clear_kind(column: pd.Series) -> None:
    """Numbers are made text in order to make them a factor, but also by accident."""
    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype):
        numbers = pd.to_numeric(column, errors="coerce")
        if not numbers.hasnans and numbers.nunique() > 2 and not is_factor(numbers, None):
            raise TsbridgeError(
                f"Covariate {column.name!r} holds numbers as text, such as {column.iloc[0]!r}. Pass "
                f"slopes={column.name!r} for a slope, or factors={column.name!r} for an effect of each value."
            )


def as_numbers(column: pd.Series) -> Floats:
    values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=np.float64)
    if not np.isfinite(values).all():
        samples = listing(column.index[~np.isfinite(values)])
        raise TsbridgeError(f"Covariate {column.name!r} is infinite or not a number for sample {samples}.")
    return values


def encode_covariate(column: pd.Series, *, factor: bool) -> Floats:
    """A slope is one column. A factor is coded against its first level, as R does."""
    if factor:
        return pd.get_dummies(column, drop_first=True).to_numpy(dtype=np.float64)
    return as_numbers(column)[:, None]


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
            raise NotApplicableError(
                f"Covariate {name!r} is confounded with time{where}: its effect cannot be told from "
                "a change over time. Without it among the covariates, its effect will count as one. If it names "
                "who was sampled, pass it as subject=; if its numbers measure something, as slopes=."
            )
        kept = np.column_stack([kept, columns])
    return kept[:, 1:]
