"""How alike the samples that share a label are, beyond what their time and group explain.

With M the projection off the fixed effects, r = My and Z the labels' indicators, a gene's two variances follow
from E|r|^2 = tr(M) error + tr(Z'MZ) shared and E|Z'r|^2 = tr(Z'MZ) error + |Z'MZ|^2 shared (Henderson's method).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tsbridge._types import Floats, Ints

from .algebra import membership, orthonormal_basis

N_SHUFFLES = 200


@dataclass(frozen=True)
class Residuals:
    basis: Floats
    values: Floats
    """Samples x genes, each gene of length 1."""

    @classmethod
    def of(cls, values: Floats, fixed: Floats) -> Self:
        """`values` has no gaps."""
        basis = orthonormal_basis(fixed)
        left = values - basis @ (basis.T @ values)
        length = np.linalg.norm(left, axis=0)
        varies = length > 1e-9 * np.linalg.norm(values, axis=0)
        return cls(basis, left[:, varies] / length[varies])

    def correlation(self, labels: Ints) -> tuple[float, float]:
        """The mean intraclass correlation of the genes and its standard error. NaN if the labels add nothing."""
        members, (n_samples, rank) = membership(labels), self.basis.shape
        explained = members @ self.basis
        cross = np.diag(np.bincount(labels)) - explained @ explained.T
        trace, square, df = np.trace(cross), np.sum(cross**2), n_samples - rank
        if not self.values.size or df * square - trace**2 < 1e-6:
            return np.nan, np.nan
        sums = np.sum((members @ self.values) ** 2, axis=0)
        shared, error = df * sums - trace, square - trace * sums
        total = np.mean(shared + error)
        # One gene's spread under independence, which a few genes could not estimate.
        spread = np.sqrt(2 * df / (df * square - trace**2))
        return float(shared.mean() / total), float(spread / np.sqrt(len(sums)))

    def chance(self, labels: Ints, cells: Ints) -> float:
        """The share of shuffles within the cells that make the labels look as alike. Genes may be correlated."""
        products, rng = self.values @ self.values.T, np.random.default_rng(0)
        order, shuffled, sums = np.argsort(cells, kind="stable"), labels.copy(), []
        for _ in range(N_SHUFFLES + 1):
            sums.append(products[shuffled[:, None] == shuffled].sum())
            shuffled[order] = labels[np.lexsort((rng.random(len(cells)), cells))]
        return float(np.mean(np.array(sums) >= sums[0] * (1 - 1e-9)))
