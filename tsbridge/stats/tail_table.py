"""A table of a tail area in two variables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tsbridge._compile import kernel
from tsbridge._types import Floats

_FIRST_LOG, _STEP = -12, 0.075
_LOG_STATISTICS = np.arange(_FIRST_LOG, 20, _STEP)
_DF_STEP, _DF_SCALE = 0.08, 200


@dataclass(frozen=True)
class TailTable:
    """A tail area that is too slow to compute for every gene, interpolated to about 1%.

    It holds log(-log p), which is nearly straight in the logs of the statistic and the degrees of freedom.
    """

    first_node: int
    values: Floats

    @classmethod
    def of(cls, tail: Callable[[Floats, float], Floats], df: Floats) -> Self:
        """Tabulate `tail(statistics, df)` over the range of `df`."""
        position = _df_position(df[df > 0])
        low, high = (int(position.min()), int(position.max())) if len(position) else (0, 0)
        nodes = range(low, high + 2)
        tails = [tail(np.exp(_LOG_STATISTICS), _DF_SCALE / max(np.expm1(node * _DF_STEP), 1e-9)) for node in nodes]
        return cls(low, np.log(-np.log(np.clip(tails, 1e-300, 1 - 1e-12))))

    def __call__(self, statistic: Floats, df: Floats) -> Floats:
        """Tail areas of any statistics x genes, with one `df` for each gene."""
        with np.errstate(divide="ignore"):
            position = np.log(statistic, order="C")
        _interpolate(self.values, _df_position(df) - self.first_node, position)
        np.negative(np.exp(position, out=position), out=position)
        return np.exp(position, out=position)


def _df_position(df: Floats) -> Floats:
    """0 for endless degrees of freedom, then even in 1 / df, and at last in log df."""
    return np.log1p(_DF_SCALE / np.maximum(df, 0.5)) / _DF_STEP


@kernel
def _interpolate(table: Floats, rows: Floats, logs: Floats) -> None:
    """Replace the logs of statistics by the table's values. NaN stays."""
    n_rows, n_columns = table.shape
    for turn in range(len(logs)):
        for gene in range(len(rows)):
            down, across = rows[gene], (logs[turn, gene] - _FIRST_LOG) / _STEP
            if np.isnan(down) or np.isnan(across):
                logs[turn, gene] = np.nan
                continue
            down, across = min(max(down, 0.0), n_rows - 1.0), min(max(across, 0.0), n_columns - 1.0)
            row, column = min(int(down), n_rows - 2), min(int(across), n_columns - 2)
            upper = table[row, column] + (across - column) * (table[row, column + 1] - table[row, column])
            lower = table[row + 1, column] + (across - column) * (
                table[row + 1, column + 1] - table[row + 1, column]
            )
            logs[turn, gene] = upper + (down - row) * (lower - upper)
