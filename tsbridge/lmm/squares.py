"""The residual sums of squares of all candidates at once, at each level of the shortlist's scan.

Every candidate lies within one widest model, so a gene's cross-products with that give them all.
"""

from dataclasses import replace

import numpy as np

from tsbridge._types import Floats

from .algebra import add_up, cholesky, each_pair
from .fits import Batch, Fits
from .groups import GroupedLikelihood
from .likelihood import LAST_LEVEL
from .problem import Problem
from .vectors import LaneArray, Lanes, span, sqrt, variables, where

RATIOS = np.expm1([*np.arange(0, LAST_LEVEL, 0.7), LAST_LEVEL])
"""Those of the levels, and then the far end."""


def _coordinates(problem: Problem) -> Floats:
    """Candidates x 2 terms x the terms of the widest model. A lacking term is zeros."""
    own = problem.terms.mT @ problem.widest.terms[0]
    return np.pad(own, [(0, 0), (0, 2 - own.shape[1]), (0, 0)])


class _Levels:
    """What plain genes share at each level."""

    def __init__(self, problem: Problem) -> None:
        strata, self.n_common = problem.strata, problem.common.shape[1]
        ratios = RATIOS[:, None] / strata.sizes.max(initial=1)
        self.precision = 1 / (1 + ratios * strata.row_sizes)
        root = np.sqrt(self.precision)[..., None]
        basis, triangle = np.linalg.qr(root * strata.shrink(problem.widest.fixed(0)))
        self.to_effects = (root * basis).mT.copy()
        """Levels x columns x rows: whitening, and then orthonormal axes of the widest model."""
        whitening = triangle[:, self.n_common :, self.n_common :].mT
        first, second = _coordinates(problem).transpose(1, 0, 2)[:, None] @ whitening
        first /= np.linalg.norm(first, axis=2, keepdims=True)
        second -= first * (first * second).sum(axis=2, keepdims=True)
        second /= np.linalg.norm(second, axis=2, keepdims=True).clip(1e-300)
        self.axes = np.stack([first, second], axis=3)
        """Levels x candidates x the widest model's terms x the candidate's two orthonormal axes."""
        self.log_determinant = np.log1p(ratios * strata.sizes) @ strata.counts


class PlainSquares:
    def __init__(self, block: Fits) -> None:
        self.levels, self.shrunk = block.problem.remember(_Levels), block.shrunk
        self.effects, self.z = map(LaneArray, self.levels.to_effects.shape[1:])

    def load(self, batch: Batch) -> None:
        for row in span(self.z.shape[0]):
            self.z[row] = self.shrunk[row, batch.gene]

    def move_to(self, level: int) -> tuple[Lanes, Lanes, Lanes]:
        """The log-determinant of the covariance, what the common columns leave, and the rounding error of that."""
        levels, z, effects, n_rows = self.levels, self.z, self.effects, self.z.shape[0]
        for column in span(effects.shape[0]):
            effects[column] = add_up(levels.to_effects[level, column, row] * z[row] for row in span(n_rows))
        total = add_up(levels.precision[level, row] * z[row] * z[row] for row in span(n_rows))
        left = add_up((-effects[column] * effects[column] for column in span(levels.n_common)), total)
        return levels.log_determinant[level], left, 1e-8 * abs(left) + 1e-13 * total

    def explained(self, level: int, candidate: int) -> Lanes:
        axes, along = self.levels.axes, variables(first=0.0, second=0.0)
        for term in span(axes.shape[2]):
            effect = self.effects[self.levels.n_common + term]
            along.first += axes[level, candidate, term, 0] * effect
            along.second += axes[level, candidate, term, 1] * effect
        return along.first * along.first + along.second * along.second


class OwnSquares:
    """The same for genes with their own weights or missing values, and so their own cross-products."""

    def __init__(self, block: Fits) -> None:
        problem, self.ratios = block.problem, RATIOS
        self.widest = GroupedLikelihood(replace(block, problem=problem.widest), reml=False)
        self.widest.n_removed = problem.common.shape[1]
        self.coordinates, self.products = problem.remember(_coordinates), problem.remember(_products)
        self.factor = LaneArray(self.widest.r, self.widest.r)

    def load(self, batch: Batch) -> None:
        self.widest.load(batch)
        self._place(1.0)
        self.unit = self.widest.ray_unit(self.factor)

    def _place(self, value: Lanes) -> None:
        for a in span(self.widest.r):
            self.factor[a, a] = value

    def move_to(self, level: int) -> tuple[Lanes, Lanes, Lanes]:
        widest, last = self.widest, self.widest.n_fixed
        self._place(self.unit * sqrt(self.ratios[level]))
        log_determinant = widest.form_cross(self.factor, widest.r)
        cholesky(widest.cross, widest.n_removed)
        return log_determinant, widest.cross[last, last], 1e-8 * widest.cross[last, last]

    def explained(self, level: int, candidate: int) -> Lanes:
        cross, start, last = self.widest.cross, self.widest.n_removed, self.widest.n_fixed
        b0, b1 = (
            add_up(cross[last, start + i] * self.coordinates[candidate, term, i] for i in span(last - start))
            for term in range(2)
        )
        gram = variables(g00=0.0, g01=0.0, g11=0.0)
        for i, j, x in each_pair(last - start):
            entry = cross[start + i, start + j]
            gram.g00 += entry * self.products[candidate, 0, x]
            gram.g01 += entry * self.products[candidate, 1, x]
            gram.g11 += entry * self.products[candidate, 2, x]
        g00, g01, g11 = gram.g00, gram.g01, where(gram.g11 > 0.0, gram.g11, gram.g00)
        return (b0 * b0 * g11 - 2.0 * b0 * b1 * g01 + b1 * b1 * g00) / (g00 * g11 - g01 * g01)


def _products(problem: Problem) -> Floats:
    """From the lower triangle of the widest model's cross-products to each candidate's three."""
    coordinates = _coordinates(problem)
    rows, columns = np.tril_indices(coordinates.shape[2])
    outer = coordinates[:, [0, 0, 1], :, None] * coordinates[:, [0, 1, 1], None, :]
    return (outer[..., rows, columns] + outer[..., columns, rows]) / np.where(rows == columns, 2, 1)
