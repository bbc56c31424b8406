"""Which candidates can have the highest likelihood, when they share a random intercept.

At a given variance ratio the best candidate is the one of least residual sum of squares, and a few products give
that for them all. So the ratio is scanned once, in levels of log(1 + ratio of the most precise group). A candidate
stays on the list if it leads, or could lead between levels, near a dip of the best deviance.
"""

from dataclasses import replace

import numpy as np

from tsbridge._types import Bools, Floats

from .algebra import add_up, cholesky, larger, smaller
from .derivatives import each_pair
from .fits import Batch, Batches, Fits
from .groups import GroupedLikelihood
from .likelihood import LAST_LEVEL, RIVAL_DIP
from .problem import Problem
from .vectors import LaneArray, Lanes, log, run, span, sqrt, variables, when, where

RATIOS = np.expm1([*np.arange(0, LAST_LEVEL, 0.7), LAST_LEVEL])
"""Those of the levels, and then the far end."""
NEAR = 0.1
"""A level whose deviance is this near the lowest counts as a dip."""
BEND = 0.2
"""How far a gap may sag between levels, as a share of its second difference. A parabola's sags by 0.125."""


def shortlist(block: Fits) -> Bools:
    """Candidates x genes, for candidates of one or two terms."""
    problem, n_genes = block.problem, len(block.n_values)
    kept = np.zeros((problem.n_candidates, n_genes), dtype=bool)
    if problem.widest.n_fixed == problem.n_fixed:  # all are one model, and the first wins a tie
        kept[0] = True
        return kept
    for batches, squares in block.where(np.ones((1, n_genes), dtype=bool)).by_kind(_PlainSquares, _OwnSquares):
        run(_Scan.shortlist, _Scan(block, squares(block)), batches, kept, compiled=block.compiled)
    return kept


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
        first, second = (
            _coordinates(problem).transpose(1, 0, 2)[:, None] @ triangle[:, self.n_common :, self.n_common :].mT
        )
        first /= np.linalg.norm(first, axis=2, keepdims=True)
        second -= first * (first * second).sum(axis=2, keepdims=True)
        second /= np.linalg.norm(second, axis=2, keepdims=True).clip(1e-300)
        self.axes = np.stack([first, second], axis=3)
        """Levels x candidates x the widest model's terms x the candidate's two orthonormal axes."""
        self.log_determinant = np.log1p(ratios * strata.sizes) @ strata.counts


class _PlainSquares:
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


class _OwnSquares:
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


class _Scan:
    def __init__(self, block: Fits, source: _PlainSquares | _OwnSquares) -> None:
        self.source, self.n_values, self.n_candidates = source, block.n_values, block.problem.n_candidates
        self.n_turns = len(RATIOS) if block.problem.n_random else 2
        self.squares, self.kept = LaneArray(len(RATIOS), self.n_candidates), LaneArray(self.n_candidates)
        """Residual sums of squares, and 1 for those on the list."""
        self.deviance, self.rising, self.error = (LaneArray(len(RATIOS)) for _ in range(3))

    def shortlist(self, batches: Batches, kept: Bools) -> None:
        deviance = self.deviance
        for batch in batches:
            self.source.load(batch)
            self.count = 1.0 * self.n_values[batch.gene]
            last, best, is_unbounded = self._scan()
            for candidate in span(self.n_candidates):
                self.kept[candidate] = where(is_unbounded, 1.0, 0.0)
            for level in span(last + 1):
                now = deviance[level]
                is_dip = (now <= deviance[larger(level - 1, 0)]) & (now <= deviance[smaller(level + 1, last)])
                near = now < best + where(is_dip, RIVAL_DIP, NEAR)
                for _ in when(near):
                    self._keep_rivals(level, last, near)
            for candidate in span(self.n_candidates):
                kept[candidate, batch.gene] = self.kept[candidate] > 0.0

    def _scan(self) -> tuple[int, Lanes, Lanes]:
        """The last level that matters, the lowest deviance, and whether that may yet fall past all levels.

        The first turn looks at the far end. The residual only falls on the way there, which ends the scan.
        """
        deviance, rising, far_end = self.deviance, self.rising, len(RATIOS) - 1
        scan = variables(best=np.inf, live=True, last=0)
        for turn in span(self.n_turns, while_any=lambda: scan.live | (scan.last < 2)):
            level = where(turn > 0, turn - 1, far_end)
            self._fill_level(level)
            for _ in when(turn > 0):
                scan.live &= deviance[far_end] - rising[far_end] + rising[level] < scan.best + NEAR
                scan.best, scan.last = smaller(deviance[level], scan.best), level
        return scan.last, scan.best, scan.live & (scan.last > 0)

    def _fill_level(self, level: int) -> None:
        self.rising[level], left, error = self.source.move_to(level)
        running = variables(least=np.inf)
        for candidate in span(self.n_candidates):
            self.squares[level, candidate] = own = larger(error, left - self.source.explained(level, candidate))
            running.least = smaller(own, running.least)
        self.deviance[level], self.error[level] = self.rising[level] + self.count * log(running.least), error

    def _keep_rivals(self, level: int, last: int, near: Lanes) -> None:
        """Keep every candidate that comes up to this level's leader between the levels on either side.

        Where the leader has a clear dip, a rival must also come near it there.
        """
        squares, rising, before = self.squares, self.rising, larger(level - 1, 0)
        middle, after = smaller(before + 1, last), smaller(before + 2, last)
        leader = variables(least=np.inf, before=np.inf, middle=np.inf, after=np.inf)
        for candidate in span(self.n_candidates):
            leads = squares[level, candidate] < leader.least
            leader.least = smaller(squares[level, candidate], leader.least)
            leader.before = where(leads, squares[before, candidate], leader.before)
            leader.middle = where(leads, squares[middle, candidate], leader.middle)
            leader.after = where(leads, squares[after, candidate], leader.after)
        by_before, by, by_after = 1.0 / leader.before, 1.0 / leader.middle, 1.0 / leader.after
        # The leader's deviance as a parabola, in steps from the middle level.
        fall = self.count * log(by * leader.before) + rising[before] - rising[middle]
        rise = self.count * log(by * leader.after) + rising[after] - rising[middle]
        bottom, flatness = (fall - rise) / (2.0 * (fall + rise)), self.count / (fall + rise)
        is_unclear = ~((fall + rise > 1e-6) & (bottom < 1.0) & (after > middle))
        bottom, tie = larger(bottom, -1.0), self.error[level] * by + (1 + 1e-6)
        for candidate in span(self.n_candidates):
            gap_before, gap = squares[before, candidate] * by_before, squares[middle, candidate] * by
            gap_after = squares[after, candidate] * by_after
            slope, bend = 0.5 * (gap_after - gap_before), gap_before - 2.0 * gap + gap_after
            margin = BEND * abs(bend) + tie
            leads = near & (smaller(smaller(gap_before, gap), gap_after) < margin)
            for _ in when(leads):
                # A third of a step allows for the parabola's error, and the rival's own dip may lie aside.
                steep = abs(slope) + abs(bend)
                there = gap + (slope + 0.5 * bend * bottom) * bottom - steep * (1 / 3 + steep * flatness)
                self.kept[candidate] = where(leads & ((there < margin) | is_unclear), 1.0, self.kept[candidate])
