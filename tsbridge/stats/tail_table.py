"""A table of a tail area in two variables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tsbridge._types import Floats, Ints

_STEP = 0.125
_LOG_STATISTICS = np.arange(-7, 20, _STEP)
_DF_STEP = 0.15


@dataclass(frozen=True)
class TailTable:
    """A tail area that is too slow to compute for every gene, interpolated to about 0.3%.

    It holds log(-log p), which is nearly straight in the logs of the statistic and the degrees of freedom.
    """

    first_node: int
    values: Floats

    @classmethod
    def of(cls, tail: Callable[[Floats, float], Floats], df: Floats) -> Self:
        """Tabulate `tail(statistics, df)` over the range of `df`."""
        position = _df_position(df[df > 0])
        low, high = (int(position.min()), int(position.max()) + 1) if len(position) else (0, 1)
        tails = [tail(np.exp(_LOG_STATISTICS), np.exp(node * _DF_STEP)) for node in range(low, high + 1)]
        return cls(low, np.log(-np.log(np.clip(tails, 1e-300, 1 - 1e-12))))

    def __call__(self, statistic: Floats, df: Floats) -> Floats:
        """Tail areas of genes x any statistics, with one `df` for each gene."""
        n_nodes, n_points = self.values.shape
        row, down = _split(_df_position(df)[:, None] - self.first_node, n_nodes)
        with np.errstate(divide="ignore"):
            column, across = _split((np.log(statistic) - _LOG_STATISTICS[0]) / _STEP, n_points)
        corner, flat = row * n_points + column, self.values.ravel()
        upper, lower = (flat[at] + across * (flat[at + 1] - flat[at]) for at in (corner, corner + n_points))
        return np.exp(-np.exp(upper + down * (lower - upper)))


def _df_position(df: Floats) -> Floats:
    return np.log(np.clip(df, 0.5, 5000)) / _DF_STEP


def _split(position: Floats, length: int) -> tuple[Ints, Floats]:
    """A cell of a table and the way across it. NaN stays in the latter."""
    cell = np.fmin(np.fmax(position, 0), length - 2).astype(np.intp)
    return cell, np.clip(position - cell, 0, 1)
