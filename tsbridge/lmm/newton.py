"""Finding the highest likelihood: a scan along rays for starting points, then damped Newton steps."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tsbridge._types import Floats

from .algebra import add_up, back_solve, larger, smaller
from .derivatives import LEAST_DAMPING, MOST_DAMPING, Slopes
from .fits import Batches, Optimum
from .likelihood import RIVAL_DIP, Likelihood, scan_ratios, scan_spacing
from .problem import Problem
from .vectors import Fixed, LaneArray, Lanes, log, span, sqrt, variables, when, where

MAX_STEPS = 200
TOLERANCE = 1e-8
"""The fall in deviance, as the next step predicts it, below which that step is the last."""
NEARLY_THERE = 0.01
"""Below this, a step's predicted fall tells which optimum a climb will reach."""
LONGEST_FIRST_STEP = 0.6
"""The first two steps often overshoot. A fit with several rays lets them, since that finds other optima."""
FEW_GROUPS = 16
FEW_SPARE_VALUES = 20


def starting_rays(problem: Problem) -> tuple[Floats, Floats]:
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


class Newton:
    def __init__(self, problem: Problem, likelihood: Likelihood) -> None:
        self.likelihood, self.slopes, self.r = likelihood, Slopes(problem), Fixed(problem.n_random)
        (self.rays, self.below), self.ratios = problem.remember(starting_rays), scan_ratios(self.r)
        self.ray, self.factor, self.trial, self.step, self.best = (LaneArray(self.r, self.r) for _ in range(5))
        self.starts = LaneArray(2 * len(self.rays))
        """Two multiples of each ray, or NaN."""

    def maximise(self, batches: Batches, found: Optimum) -> None:
        likelihood, best, r = self.likelihood, self.best, self.r
        for batch in batches:
            likelihood.load(batch)
            for a, k in self._entries():
                best[a, k] = 0.0
            # No variance at all is always a stationary point, and stands unless a climb beats it.
            at_zero = likelihood.scanned(best, 0)[0]
            record = variables(deviance=at_zero, converged=at_zero < np.inf)
            if r:
                for ray in span(self.rays.shape[0]):
                    self.starts[2 * ray] = self.starts[2 * ray + 1] = np.nan
                    for _ in when(needed := likelihood.count < self.below[ray]):
                        self._scan(ray, at_zero, needed)
                self._climb(at_zero, record)
            df = likelihood.df
            deviance = record.deviance + likelihood.constant + df * (1.0 + log(2 * np.pi / df))
            found.loglik[batch.fit], found.converged[batch.fit] = -0.5 * deviance, record.converged
            for a, b in self._entries():
                found.relative_cov[batch.fit, a, b] = add_up(best[a, k] * best[b, k] for k in span(r))

    def _entries(self) -> Iterator[tuple[int, int]]:
        return ((a, k) for a in span(self.r) for k in span(self.r))

    def _scan(self, ray: int, at_zero: Lanes, needed: Lanes) -> None:
        """Put the ray's lowest dip among the starts, and its next if that could matter.

        The residual sum of squares only falls along the ray, so a first look at the far end bounds all further
        levels and ends the scan early. A likelihood that still rises there may have no bound, and is followed only
        for want of a dip.
        """
        ratios, last_level = self.ratios, self.ratios.shape[0] - 1
        for a, k in self._entries():
            self.ray[a, k] = self.rays[ray, a, k]
        unit = self.likelihood.ray_unit(self.ray)
        dips = variables(best=np.inf, second=np.inf, best_ratio=ratios[last_level], second_ratio=np.nan)
        scan = variables(floor=0.0, earlier=np.inf, last=at_zero, live=needed)
        for turn in span(last_level + 1, while_any=lambda: scan.live):
            level = where(turn > 0, turn, last_level)
            for a, k in self._entries():
                self.trial[a, k] = unit * sqrt(ratios[level]) * self.ray[a, k]
            now, rising = self.likelihood.scanned(self.trial, level)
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
        self.starts[2 * ray] = where(needed, unit * sqrt(dips.best_ratio), np.nan)
        self.starts[2 * ray + 1] = where(
            dips.second < dips.best + RIVAL_DIP, unit * sqrt(dips.second_ratio), np.nan
        )

    def _climb(self, at_zero: Lanes, record: Any) -> None:
        """Go from each start to the nearest optimum, and keep the highest in `best` and `record`.

        A lane takes up its next start as soon as it is free, so that a slow climb holds up no other.
        """
        n_starts = self.starts.shape[0]
        waiting = add_up(where(self.starts[start] > 0.0, 1.0, 0.0) for start in span(n_starts))
        climb = variables(waiting=waiting, live=False, lowest=np.inf, damping=0.0, n_steps=0.0)
        for turn in span(MAX_STEPS * n_starts, while_any=lambda: climb.live | (climb.waiting > 0.0)):
            for start in span(n_starts, while_any=lambda: ~climb.live & (climb.waiting > 0.0)):
                self._take_up(start, climb)
            gain = self._step(climb, where((turn < 2) & (waiting < 3.0), LONGEST_FIRST_STEP, np.inf))
            settled = gain < TOLERANCE
            # One that is bound for the best optimum so far need not finish.
            repeats = (gain < NEARLY_THERE) & (abs(climb.lowest - gain - record.deviance) < 0.2 * gain)
            repeats &= record.converged & (record.deviance < at_zero)
            can_go_on = (climb.lowest < np.inf) & (climb.damping < MOST_DAMPING) & (climb.n_steps < MAX_STEPS)
            ends = climb.live & (settled | repeats | ~can_go_on)
            climb.live &= ~ends
            for _ in when(ends):
                self._compare(where(ends, climb.lowest - where(settled, gain, 0.0), np.inf), settled, record)

    def _take_up(self, start: int, climb: Any) -> None:
        free = ~climb.live & (self.starts[start] > 0.0)
        for _ in when(free):
            for a, k in self._entries():
                self.factor[a, k] = where(
                    free, self.starts[start] * self.rays[start // 2, a, k], self.factor[a, k]
                )
                self.step[a, k] = where(free, 0.0, self.step[a, k])
            self.starts[start] = where(free, np.nan, self.starts[start])
            climb.live, climb.waiting = climb.live | free, climb.waiting - where(free, 1.0, 0.0)
            climb.lowest, climb.damping = where(free, np.inf, climb.lowest), where(free, 0.0, climb.damping)
            climb.n_steps = where(free, 0.0, climb.n_steps)

    def _step(self, climb: Any, longest: Lanes) -> Lanes:
        """Try `step`, and find the next. Return the fall in deviance that is left, or infinity if unknown."""
        factor, trial, step, slopes, r = self.factor, self.trial, self.step, self.slopes, self.r
        for a, k in self._entries():
            trial[a, k] = factor[a, k] - step[a, k]
        now = self.likelihood.deviance(trial)
        accepted = climb.live & (now < climb.lowest + 1e-11)
        self.likelihood.differentiate(slopes)
        slopes.by_factor(trial)
        asked = where(accepted, larger(0.1 * climb.damping, LEAST_DAMPING), climb.damping)
        damping = slopes.factor_hessian(asked, accepted)
        gain = 0.5 * slopes.squared_length(slopes.gradient)
        back_solve(slopes.damped, slopes.gradient, r * r)
        share = smaller(longest / slopes.step_length(slopes.gradient), 1.0)
        # A step that went uphill is cut back, and the next ones are damped.
        for a, k in self._entries():
            step[a, k] = where(accepted, share * slopes.gradient[k * r + a], 0.3 * step[a, k])
            factor[a, k] = where(accepted, trial[a, k], factor[a, k])
        climb.damping = where(accepted, damping, where(damping < 0.1, 0.3, 3.0 * damping))
        climb.lowest, climb.n_steps = where(accepted, now, climb.lowest), climb.n_steps + 1.0
        at_saddle = (damping > asked) & (damping > 1e-4)
        return where(accepted & ~at_saddle, gain, np.inf)

    def _compare(self, reached: Lanes, settled: Lanes, record: Any) -> None:
        better = reached < record.deviance - 1e-9
        record.converged &= ~(reached < record.deviance - 1e-6)
        record.converged |= (reached < record.deviance + 1e-6) & settled
        record.deviance = where(better, reached, record.deviance)
        for a, k in self._entries():
            self.best[a, k] = where(
                better, self.factor[a, k] - where(settled, self.step[a, k], 0.0), self.best[a, k]
            )
