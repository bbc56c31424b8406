"""Which candidates can have the highest likelihood, when they share a random intercept.

At a given variance ratio the best candidate is the one of least residual sum of squares, and a few products give
that for them all. So the ratio is scanned once, in levels of log(1 + ratio of the most precise group). A candidate
stays on the list if it leads, or could lead between levels, near a dip of the best deviance.
"""

import numpy as np

from tsbridge._types import Bools

from .algebra import larger, smaller
from .fits import Batches, Fits
from .likelihood import RIVAL_DIP
from .squares import RATIOS, OwnSquares, PlainSquares
from .vectors import LaneArray, Lanes, log, run, span, variables, when, where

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
    for batches, squares in block.where(np.ones((1, n_genes), dtype=bool)).by_kind(PlainSquares, OwnSquares):
        run(_Scan.shortlist, _Scan(block, squares(block)), batches, kept, compiled=block.compiled)
    return kept


class _Scan:
    def __init__(self, block: Fits, source: PlainSquares | OwnSquares) -> None:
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
