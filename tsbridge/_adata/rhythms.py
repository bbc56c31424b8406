"""A period in the design's unit, and fitted cosines as columns of a result and back."""

from collections.abc import Iterator
from numbers import Real

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._errors import NotApplicableError, TsbridgeError
from tsbridge._types import Floats, Ints
from tsbridge.curves.cosinor import why_unseen
from tsbridge.methods.rhythm import Cosines

from .design import read_design
from .fitted_curves import from_triangle, triangle_columns
from .slots import Stored
from .stored_means import compared_groups
from .times import parse_times

_TERMS = ("mesor", "cos", "sin")
_DF = ("mesor_df", "df")


def read_period(adata: AnnData, period: float | str) -> float:
    """A number is in the design's unit. Text such as "24 h" is converted, if the design has a unit."""
    number: object = period
    if isinstance(period, str):
        try:
            number = parse_times(pd.Series([period], name="period"), read_design(adata).time_unit)[0][0]
        except TsbridgeError:
            number = None
    if isinstance(number, bool) or not isinstance(number, Real) or not 0 < float(number) < np.inf:
        raise TsbridgeError(f"period={period!r} must be a positive number, or a time such as '24 h'.")
    return float(number)


def require_seen(adata: AnnData, time: Floats, period: float, where: str) -> None:
    if reason := why_unseen(time, period):
        message = f"The times{where} cannot show a period of {period:g}: {reason}."
        if not read_design(adata).time_unit:
            message += " The times have no unit, so the period was taken in theirs: give one with time_unit="
            message += " (--time-unit)."
        raise NotApplicableError(message)


def cosine_columns(own: Cosines, prefix: str = "") -> dict[str, Floats]:
    """For a run's `fit`."""
    columns = dict(zip((*_TERMS, *_DF), (*own.coefficients.T, *own.df.T), strict=True))
    columns |= triangle_columns("cov", own.covariance)
    return {prefix + name: values for name, values in columns.items()}


def stored_cosines(stored: Stored, genes: Ints) -> Iterator[tuple[str | None, Cosines]]:
    """Each group's. A gene without a result has NaN."""
    for run in stored.runs:
        if run.fit is None:
            raise TsbridgeError("The fitted cosines are gone from .varm. Run the analysis again.")
        parts = compared_groups(stored, run) if "groups" in run.info else [(run.group, "")]
        fit = run.fit.iloc[genes].mul(np.where(run.table["status"].iloc[genes] == "ok", 1, np.nan), axis=0)
        for group, prefix in parts:
            terms, df = (fit[[prefix + name for name in names]].to_numpy() for names in (_TERMS, _DF))
            yield group, Cosines(terms, from_triangle(f"{prefix}cov", fit.get), df)
