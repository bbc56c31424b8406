"""The rows that kernels fit: the samples themselves, or a few rows that stand for many.

Under a random intercept with no weights or missing values, the covariance has one eigenvalue within groups and
one for each size of group. In each of these strata, the likelihood sees a column only through its projection on
the span of the designs and the length of what is left. A large cohort so shrinks to a few dozen rows.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from tsbridge._types import Bools, Floats, Ints


class Rows(NamedTuple):
    columns: Floats
    """Rows x [Z X] x candidates."""
    shared: Bools
    """The columns that all candidates share."""
    bounds: Ints
    """Each group's first row, and the end."""
    copies: Floats
    """How many groups each one stands for in the determinant of the covariance."""
    n_hidden: int
    """The number of samples, less that of rows."""

    @classmethod
    def of(cls, columns: Floats, bounds: Ints) -> Self:
        shared = (columns == columns[..., :1]).all(axis=(0, 2))
        return cls(np.ascontiguousarray(columns), shared, bounds, np.ones(len(bounds) - 1), 0)


@dataclass(frozen=True)
class Strata:
    sizes: Ints
    """Of the groups."""
    bases: list[Floats]
    """What the designs span in each stratum."""

    @classmethod
    def of(cls, span: Floats, sizes: Ints) -> Self:
        return cls(sizes, [np.linalg.qr(part)[0] for part in _split(span, sizes)])

    def shrink(self, columns: Floats) -> Floats:
        rows = []
        for part, basis in zip(_split(columns, self.sizes), self.bases, strict=True):
            projection = basis.T @ part
            part -= basis @ projection
            rows += [projection, np.sqrt(np.einsum("ij,ij->j", part, part))[None]]
        return np.concatenate(rows)

    def shrink_rows(self, rows: Rows) -> Rows:
        """The rows within groups make a group without a random effect, and each other row a group of its own."""
        columns = self.shrink(rows.columns.reshape(len(rows.columns), -1)).reshape(-1, *rows.columns.shape[1:])
        sizes, counts = np.unique(self.sizes, return_counts=True)
        lengths = np.array([basis.shape[1] + 1 for basis in self.bases])
        columns[:, 0] = np.repeat(np.sqrt([0, *sizes]), lengths)[:, None]
        bounds = np.array([0, *range(lengths[0], len(columns) + 1)])
        copies = np.zeros(len(bounds) - 1)
        copies[np.cumsum(lengths[1:])] = counts
        return Rows(columns, rows.shared, bounds, copies, len(rows.columns) - len(columns))


def _split(columns: Floats, sizes: Ints) -> list[Floats]:
    """Departures from group means, then for each size of group the means, scaled to keep sums of squares."""
    ends = np.cumsum(sizes)
    adding = sparse.csr_array((np.ones(ends[-1]), np.arange(ends[-1]), np.append(0, ends)))
    means = adding @ columns / sizes[:, None]
    within = means.repeat(sizes, axis=0)
    np.subtract(columns, within, out=within)
    return [within, *(means[sizes == size] * np.sqrt(size) for size in np.unique(sizes))]
