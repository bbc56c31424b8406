"""Estimated contrasts, with their intervals and their tests against a threshold."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tsbridge._types import Floats

from .sign_flips import NullPool
from .subject_test import f_evidence
from .tails import f_tail

_T_GRID = np.geomspace(0.01, 1e4, 600)
_MOST_NODES = 60


@dataclass(frozen=True)
class Estimates:
    """Genes x contrasts."""

    value: Floats
    se: Floats
    df: Floats
    unscaled: Floats
    """The variance that a residual variance of 1 would give."""
    residual_variance: Floats
    """Each gene's, moderated."""
    pools: list[NullPool] | None = None
    """For each contrast, what takes the place of the t distribution."""

    def columns(self, some: slice) -> "Estimates":
        value, se, df, unscaled = (part[:, some] for part in (self.value, self.se, self.df, self.unscaled))
        return Estimates(value, se, df, unscaled, self.residual_variance, self.pools and self.pools[some])

    @np.errstate(divide="ignore", invalid="ignore")
    def pvalues(self, min_change: float = 0) -> Floats:
        """That the true size is at most `min_change`: TREAT (McCarthy and Smyth 2009)."""
        pval = np.empty(self.value.shape, order="F")
        for at, (size, se, df) in enumerate(zip(np.abs(self.value).T, self.se.T, self.df.T, strict=True)):
            near = self._two_sided(at, (size - min_change) / se, df)
            far = self._two_sided(at, (size + min_change) / se, df) if min_change else near
            pval[:, at] = (np.where(size < min_change, 2 - near, near) + far) / 2
        return np.minimum(pval, 1)

    def margin(self, level: float) -> Floats:
        """Half the width of each interval. The quantile is slow, and is worked out for a few df."""
        margin = np.full(self.value.shape, np.nan, order="F")
        for at, own in enumerate(self.df.T):
            df = np.clip(own, 1, 1e9)  # below 1 the quantile runs to millions
            if len(nodes := np.unique(df[~np.isnan(df)])):
                nodes = nodes if len(nodes) <= _MOST_NODES else np.geomspace(nodes[0], nodes[-1], _MOST_NODES)
                logs = np.interp(-1 / df, -1 / nodes, self._log_quantiles(at, nodes, level))
                margin[:, at] = np.where(np.isnan(df), np.nan, np.exp(logs)) * self.se[:, at]
        return margin

    def _log_quantiles(self, at: int, df: Floats, level: float) -> Floats:
        if self.pools is None or not self.pools[at].weight:
            return np.log(special.stdtrit(df, (1 + level) / 2))
        tails = self._two_sided(at, np.tile(_T_GRID, len(df)), df.repeat(len(_T_GRID))).reshape(len(df), -1)
        return np.array([np.interp(level - 1, -tail, np.log(_T_GRID)) for tail in tails])

    def _two_sided(self, at: int, t: Floats, df: Floats) -> Floats:
        pool = None if self.pools is None else self.pools[at]
        parametric = f_tail(t * t, 1, df) if pool is None or pool.weight < 1 else None
        if pool is None:
            return np.asarray(parametric)
        return pool.pvalues(f_evidence(t * t, 1, df), parametric)
