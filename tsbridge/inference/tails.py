"""Tail areas of the F distribution, which may have infinite degrees of freedom."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from tsbridge._types import Floats

# Past this an F distribution is a chi-squared to within the precision of either.
_ENDLESS_DF = 1e10
_MANY = 2000
_N_PIECES, _DEGREE, _REACH = 96, 7, 12.0
_NODES = (1 - np.cos(np.linspace(0, np.pi, _DEGREE + 1))) / 2


def f_tail(statistic: ArrayLike, df1: ArrayLike, df2: ArrayLike) -> Floats:
    """P(F(df1, df2) > statistic)."""
    statistic, df2 = np.maximum(statistic, 0), np.minimum(df2, _ENDLESS_DF)
    if np.ndim(df1) == 0 and df1 == 2:
        return np.exp(-df2 / 2 * np.log1p(2 * statistic / df2))
    if statistic.ndim != 1 or len(statistic) < _MANY:
        return special.fdtrc(df1, df2, statistic)
    # Complete genes share their degrees of freedom, and a table is ten times as fast as SciPy.
    usual = float(np.max(df1)), float(np.max(df2))
    df1, df2 = np.broadcast_to(df1, statistic.shape), np.broadcast_to(df2, statistic.shape)
    tail = _from_pieces(statistic, *usual) if usual[0] >= 1 and usual[1] >= 2 else np.full(len(statistic), np.nan)
    other = np.isnan(tail) | (df1 != usual[0]) | (df2 != usual[1])
    tail[other] = special.fdtrc(df1[other], df2[other], statistic[other])
    return tail


def _from_pieces(statistic: Floats, df1: float, df2: float) -> Floats:
    """Good to 1e-10 relative, and NaN beyond the table."""
    position = np.sqrt(df2 * np.log1p(statistic * (df1 / df2))) * (_N_PIECES / _REACH)
    piece = np.fmin(position, _N_PIECES).astype(np.intp)
    across, log_tail = np.fmin(position - piece, 1), np.zeros(len(position))
    for coefficients in _pieces(df1, df2):
        log_tail *= across
        log_tail += coefficients[piece]
    return np.exp(np.minimum(log_tail, 0))


@lru_cache(64)
def _pieces(df1: float, df2: float) -> Floats:
    """Polynomials for the log tail, in a variable that makes it smooth at 0 and a parabola far out."""
    position = (_NODES[:, None] + np.arange(_N_PIECES)) * (_REACH / _N_PIECES)
    log_tail = np.log(special.fdtrc(df1, df2, np.expm1(position**2 / df2) * (df2 / df1)))
    return np.column_stack([np.linalg.solve(np.vander(_NODES), log_tail), np.full(_DEGREE + 1, np.nan)])
