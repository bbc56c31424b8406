"""Finding the highest likelihood: a scan along rays for starting points, then damped Newton steps."""

import itertools
from collections.abc import Iterator

import numpy as np

from tsbridge._types import Floats

from .algebra import add_up, back_solve, larger
from .derivatives import LEAST_DAMPING, MOST_DAMPING, Slopes
from .fits import Batches, Optimum
from .likelihood import RIVAL_DIP, Likelihood, scan_ratios, scan_spacing
from .problem import Problem
from .vectors import Fixed, LaneArray, Lanes, log, span, sqrt, variables, when, where

MAX_STEPS = 200
TOLERANCE = 1e-8
"""The fall in deviance, as the next step predicts it, below which that step is the last."""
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

    def maximise(self, batches: Batches, found: Optimum) -> None:
        likelihood, best, r = self.likelihood, self.best, self.r
        for batch in batches:
            likelihood.load(batch)
            for a, k in self._entries():
                best[a, k] = 0.0
            # No variance at all is always a stationary point, and stands unless a climb beats it.
            at_zero = likelihood.scanned(best, 0)[0]
            state = variables(deviance=at_zero, converged=at_zero < np.inf)
            for ray in span(self.rays.shape[0] if r else 0):
                needed = likelihood.count < self.below[ray]
                for _ in when(needed):
                    for a, k in self._entries():
                        self.ray[a, k] = self.rays[ray, a, k]
                    self._follow_ray(at_zero, needed, state)
            df = likelihood.df
            found.loglik[batch.fit] = -0.5 * (
                state.deviance + likelihood.constant + df * (1.0 + log(2 * np.pi / df))
            )
            found.converged[batch.fit] = state.converged
            for a, b in self._entries():
                found.relative_cov[batch.fit, a, b] = add_up(best[a, k] * best[b, k] for k in span(r))

    def _entries(self) -> Iterator[tuple[int, int]]:
        return ((a, k) for a in span(self.r) for k in span(self.r))

    def _place(self, multiple: Lanes) -> None:
        for a, k in self._entries():
            self.factor[a, k] = multiple * self.ray[a, k]

    def _follow_ray(self, at_zero: Lanes, needed: Lanes, state: Lanes) -> None:
        """Climb from its lowest dips, and keep in `best` and `state` any optimum that beats theirs."""
        first, second = self._scan(at_zero)
        start = variables(multiple=first)
        for _ in span(2, while_any=lambda: needed & (start.multiple > 0.0)):
            self._place(start.multiple)
            reached, settled = self._climb(needed & (start.multiple > 0.0))
            better = reached < state.deviance - 1e-9
            state.converged &= ~(reached < state.deviance - 1e-6)
            state.converged |= (reached < state.deviance + 1e-6) & settled
            state.deviance = where(better, reached, state.deviance)
            for a, k in self._entries():
                self.best[a, k] = where(better, self.factor[a, k], self.best[a, k])
            start.multiple = second

    def _scan(self, at_zero: Lanes) -> tuple[Lanes, Lanes]:
        """The multiples of the ray at its two lowest dips; the second is NaN if it cannot matter.

        The residual sum of squares only falls along the ray, so a first look at the far end bounds all further
        levels and ends the scan early. A likelihood that still rises there may have no bound, and is followed only
        for want of a dip.
        """
        ratios, last_level, spacing = self.ratios, self.ratios.shape[0] - 1, scan_spacing(self.r)
        unit = self.likelihood.ray_unit(self.ray)
        dips = variables(best=np.inf, second=np.inf, best_ratio=ratios[last_level], second_ratio=np.nan)
        scan = variables(floor=0.0, earlier=np.inf, last=at_zero, live=unit > 0.0)
        for turn in span(last_level + 1, while_any=lambda: scan.live):
            level = where(turn > 0, turn, last_level)
            self._place(unit * sqrt(ratios[level]))
            now, rising = self.likelihood.scanned(self.factor, level)
            scan.floor = where(turn > 0, scan.floor, now - rising)
            for _ in when(turn > 0):
                earlier, last = scan.earlier, scan.last
                dip = scan.live & (last < earlier) & (last < now + 1e-9)
                # The bottom of the parabola. Newton steps cannot leave a zero factor, so they start inside.
                shift = (
                    where(turn > 1, 0.5 * (earlier - now) / (earlier - last + larger(now - last, 0.0)), 0.2)
                    * spacing
                )
                shift = shift if self.r == 1 else where(turn > 1, 0.0, shift)
                ratio = (1.0 + ratios[level - 1]) * (2.0 + shift) / (2.0 - shift) - 1.0
                wins, follows = dip & (last < dips.best - 1e-9), dip & (last < dips.second)
                dips.second_ratio = where(wins, dips.best_ratio, where(follows, ratio, dips.second_ratio))
                dips.second = where(wins, dips.best, where(follows, last, dips.second))
                dips.best_ratio, dips.best = where(wins, ratio, dips.best_ratio), where(wins, last, dips.best)
                scan.live &= (scan.floor + rising < dips.best) | (now < last)
                scan.earlier, scan.last = last, now
        second = where(dips.second < dips.best + RIVAL_DIP, dips.second_ratio, np.nan)
        return unit * sqrt(dips.best_ratio), unit * sqrt(second)

    def _climb(self, live: Lanes) -> tuple[Lanes, Lanes]:
        """Take `factor` to the nearest optimum. Return the deviance, and whether it has converged."""
        factor, trial, step, slopes, r = self.factor, self.trial, self.step, self.slopes, self.r
        state = variables(lowest=np.inf, damping=10 * LEAST_DAMPING, converged=False, live=live)
        for a, k in self._entries():
            step[a, k] = 0.0
        for _ in span(MAX_STEPS, while_any=lambda: state.live):
            for a, k in self._entries():
                trial[a, k] = factor[a, k] - step[a, k]
            now = self.likelihood.deviance(trial)
            accepted = state.live & (now < state.lowest + 1e-11)
            self.likelihood.differentiate(slopes)
            slopes.by_factor(trial)
            asked = where(accepted, larger(0.1 * state.damping, LEAST_DAMPING), state.damping)
            damping = slopes.factor_hessian(asked, accepted)
            gain = slopes.squared_length(slopes.gradient)
            back_solve(slopes.damped, slopes.gradient, r * r)
            at_saddle = (damping > asked) & (damping > 1e-4)
            done = accepted & (gain < 2 * TOLERANCE) & ~at_saddle
            # A step that went uphill is cut back, and the next ones are damped.
            for a, k in self._entries():
                step[a, k] = where(accepted, slopes.gradient[k * r + a], 0.3 * step[a, k])
                factor[a, k] = where(accepted, trial[a, k], factor[a, k]) - where(done, step[a, k], 0.0)
            state.damping = where(accepted, damping, where(damping < 0.1, 0.3, 3.0 * damping))
            state.lowest = where(accepted, now, state.lowest) - where(done, 0.5 * gain, 0.0)
            state.converged |= done
            state.live &= ~done & (state.lowest < np.inf) & (state.damping < MOST_DAMPING)
        return state.lowest, state.converged
