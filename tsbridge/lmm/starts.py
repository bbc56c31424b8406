"""Where to start the search for an optimum: at the dips of the deviance along a few rays from zero."""

import itertools

import numpy as np

from tsbridge._types import Floats

from .algebra import each_entry, larger
from .likelihood import RIVAL_DIP, Likelihood, scan_ratios, scan_spacing
from .problem import Problem
from .vectors import Fixed, LaneArray, Lanes, span, sqrt, variables, when, where

FEW_GROUPS = 16
FEW_SPARE_VALUES = 20


def _rays(problem: Problem) -> tuple[Floats, Floats]:
    """Factors to scan along, and for each the number of values below which a fit needs it.

    Every fit starts from a sphere. Local optima arise where groups or spare values are few. They are nearly
    always singular, and differ in the directions that keep their variance, so such fits also start from needles
    along the axes and diagonals, and the poorest also from the discs across them.
    """
    r, sizes = problem.n_random, np.diff(problem.bounds)
    sphere, absorbed = np.eye(r), np.minimum(sizes, r).sum()
    diagonals = [(a + sign * b) / np.sqrt(2) for a, b in itertools.combinations(sphere, 2) for sign in (1, -1)]
    needles = [np.outer(axis, axis) for axis in (*sphere, *diagonals)] if r > 1 else []
    # Unequal groups count for fewer than they are.
    few = np.inf if sizes.sum() ** 2 / (sizes**2).sum() < FEW_GROUPS else absorbed + FEW_SPARE_VALUES
    rays = [(sphere, np.inf), *((needle + 0.03 * sphere, few) for needle in needles)]
    if r > 2:
        rays += [(1.03 * sphere - needle, absorbed + FEW_SPARE_VALUES / 2) for needle in needles]
    return np.array([ray for ray, _ in rays]), np.array([below for _, below in rays], dtype=np.float64)


class Starts:
    def __init__(self, problem: Problem) -> None:
        self.r, (self.rays, self.below) = Fixed(problem.n_random), problem.remember(_rays)
        self.ratios, self.factor = scan_ratios(self.r), LaneArray(self.r, self.r)
        self.multiples = LaneArray(2 * len(self.rays))
        """Two of each ray: at its lowest dip, and at the next if that could matter. NaN is no start."""

    def entry(self, start: int, a: int, k: int) -> Lanes:
        """Of a start's factor."""
        return self.multiples[start] * self.rays[start // 2, a, k]

    def find(self, likelihood: Likelihood, at_zero: Lanes) -> None:
        for ray in span(self.rays.shape[0]):
            self.multiples[2 * ray] = self.multiples[2 * ray + 1] = np.nan
            for _ in when(needed := likelihood.count < self.below[ray]):
                self._scan(likelihood, ray, at_zero, needed)

    def _place(self, ray: int, multiple: Lanes) -> LaneArray:
        for a, k in each_entry(self.r):
            self.factor[a, k] = multiple * self.rays[ray, a, k]
        return self.factor

    def _scan(self, likelihood: Likelihood, ray: int, at_zero: Lanes, needed: Lanes) -> None:
        """The residual only falls along a ray, so a first look at the far end bounds all levels and ends the scan.

        A likelihood that still rises there may have no bound, and is followed only for want of a dip.
        """
        ratios, far_end, unit = self.ratios, self.ratios.shape[0] - 1, likelihood.ray_unit(self._place(ray, 1.0))
        dips = variables(best=np.inf, second=np.inf, best_ratio=ratios[far_end], second_ratio=np.nan)
        scan = variables(floor=0.0, earlier=np.inf, last=at_zero, live=needed)
        for turn in span(far_end + 1, while_any=lambda: scan.live):
            level = where(turn > 0, turn, far_end)
            now, rising = likelihood.scanned(self._place(ray, unit * sqrt(ratios[level])), level)
            scan.floor = where(turn > 0, scan.floor, now - rising)
            for _ in when(turn > 0):
                earlier, last = scan.earlier, scan.last
                dip = scan.live & (last < earlier) & (last < now + 1e-9)
                # With one variance the optimum is on the ray, near the bottom of the parabola.
                bottom = 0.5 * (earlier - now) / (earlier - last + larger(now - last, 0.0)) if self.r == 1 else 0.0
                # Newton steps cannot leave a zero factor, so a dip at zero starts a little inside.
                shift = where(turn > 1, bottom, 0.2) * scan_spacing(self.r)
                ratio = (1.0 + ratios[level - 1]) * (2.0 + shift) / (2.0 - shift) - 1.0
                wins, follows = dip & (last < dips.best - 1e-9), dip & (last < dips.second)
                dips.second_ratio = where(wins, dips.best_ratio, where(follows, ratio, dips.second_ratio))
                dips.second = where(wins, dips.best, where(follows, last, dips.second))
                dips.best_ratio, dips.best = where(wins, ratio, dips.best_ratio), where(wins, last, dips.best)
                scan.live &= (scan.floor + rising < dips.best) | (now < last)
                scan.earlier, scan.last = last, now
        self.multiples[2 * ray] = where(needed, unit * sqrt(dips.best_ratio), np.nan)
        is_rival = dips.second < dips.best + RIVAL_DIP
        self.multiples[2 * ray + 1] = where(is_rival, unit * sqrt(dips.second_ratio), np.nan)
