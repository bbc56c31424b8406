"""The default backend: damped Newton steps on many fits at once, in the processor's vector registers."""

import math
from typing import Any

import numpy as np

from .algebra import add_up, back_solve, each_entry, larger, smaller
from .backend import Backend
from .derivatives import LEAST_DAMPING, MOST_DAMPING, Slopes
from .fits import Batches, Fits, Optimum
from .groups import GroupedLikelihood
from .likelihood import Likelihood
from .problem import Problem
from .spectrum import SpectralLikelihood
from .starts import Starts
from .vectors import Fixed, LaneArray, Lanes, log, run, span, sqrt, variables, when, where

MAX_STEPS = 200
TOLERANCE = 1e-8
"""The fall in deviance, as the next step predicts it, below which that step is the last."""
NEARLY_THERE = 0.01
"""Below this, a step's predicted fall tells which optimum a climb will reach."""
LONGEST_FIRST_STEP = 0.6
"""The first two steps often overshoot. A fit with several rays lets them, since that finds other optima."""


def maximise(fits: Fits, reml: bool) -> Optimum:
    found = Optimum.blank(len(fits), fits.problem.n_random)
    for batches, likelihood in fits.by_kind(SpectralLikelihood, GroupedLikelihood):
        newton = _Newton(fits.problem, likelihood(fits, reml))
        run(_Newton.maximise, newton, batches, found, compiled=fits.compiled)
    return found


class _Newton:
    def __init__(self, problem: Problem, likelihood: Likelihood) -> None:
        self.likelihood, self.starts, self.slopes = likelihood, Starts(problem), Slopes(problem)
        self.r = r = Fixed(problem.n_random)
        self.factor, self.trial, self.step, self.best = (LaneArray(r, r) for _ in range(4))

    def maximise(self, batches: Batches, found: Optimum) -> None:
        likelihood, best, r = self.likelihood, self.best, self.r
        for batch in batches:
            likelihood.load(batch)
            for a, k in each_entry(r):
                best[a, k] = 0.0
            # No variance at all is always a stationary point, and stands unless a climb beats it.
            at_zero = likelihood.scanned(best, 0)[0]
            record = variables(deviance=at_zero, converged=at_zero < np.inf)
            if r:
                self.starts.find(likelihood, at_zero)
                self._climb(at_zero, record)
            constant = likelihood.constant + likelihood.df * log(math.tau * math.e / likelihood.df)
            found.loglik[batch.fit] = -0.5 * (record.deviance + constant)
            found.converged[batch.fit] = record.converged
            for a, b in each_entry(r):
                found.relative_cov[batch.fit, a, b] = add_up(best[a, k] * best[b, k] for k in span(r))

    def _climb(self, at_zero: Lanes, record: Any) -> None:
        """Go from each start to the nearest optimum, and keep the highest in `best` and `record`.

        A lane takes up its next start as soon as it is free, so that a slow climb holds up no other.
        """
        multiples, n_starts = self.starts.multiples, self.starts.multiples.shape[0]
        n_own = add_up(where(multiples[start] > 0.0, 1.0, 0.0) for start in span(n_starts))
        climb = variables(n_waiting=n_own, live=False, lowest=np.inf, damping=0.0, n_steps=0.0)
        for turn in span(MAX_STEPS * n_starts, while_any=lambda: climb.live | (climb.n_waiting > 0.0)):
            for start in span(n_starts, while_any=lambda: ~climb.live & (climb.n_waiting > 0.0)):
                for _ in when(free := ~climb.live & (multiples[start] > 0.0)):
                    self._take_up(start, free, climb)
            gain = self._step(climb, where((turn < 2) & (n_own <= 2.0), LONGEST_FIRST_STEP, np.inf))
            settled = gain < TOLERANCE
            # One that is bound for the best optimum so far need not finish.
            repeats = (gain < NEARLY_THERE) & (abs(climb.lowest - gain - record.deviance) < 0.2 * gain)
            repeats &= record.converged & (record.deviance < at_zero)
            can_go_on = (climb.lowest < np.inf) & (climb.damping < MOST_DAMPING) & (climb.n_steps < MAX_STEPS)
            ends = climb.live & (settled | repeats | ~can_go_on)
            climb.live &= ~ends
            for _ in when(ends):
                self._compare(where(ends, climb.lowest - where(settled, gain, 0.0), np.inf), settled, record)

    def _take_up(self, start: int, free: Lanes, climb: Any) -> None:
        for a, k in each_entry(self.r):
            self.factor[a, k] = where(free, self.starts.entry(start, a, k), self.factor[a, k])
            self.step[a, k] = where(free, 0.0, self.step[a, k])
        self.starts.multiples[start] = where(free, np.nan, self.starts.multiples[start])
        climb.live, climb.n_waiting = climb.live | free, climb.n_waiting - where(free, 1.0, 0.0)
        climb.lowest, climb.damping = where(free, np.inf, climb.lowest), where(free, 0.0, climb.damping)
        climb.n_steps = where(free, 0.0, climb.n_steps)

    def _step(self, climb: Any, longest: Lanes) -> Lanes:
        """Try `step`, and find the next. Return the fall in deviance that is left, or infinity if unknown."""
        factor, trial, step, slopes, r = self.factor, self.trial, self.step, self.slopes, self.r
        for a, k in each_entry(r):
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
        for a, k in each_entry(r):
            step[a, k] = where(accepted, share * slopes.gradient[k * r + a], 0.3 * step[a, k])
            factor[a, k] = where(accepted, trial[a, k], factor[a, k])
        if r == 1:
            # Near 0 the deviance is quadratic in the variance and not in its root, so the last step is in that.
            first, fall = slopes.first[0], 4.0 * slopes.first[0] / slopes.second[0, 0]
            is_last = accepted & (gain < TOLERANCE) & (first * fall > 0.0) & (first * fall < 100 * TOLERANCE)
            root = sqrt(larger(trial[0, 0] * trial[0, 0] - fall, 0.0))
            step[0, 0] = where(is_last, trial[0, 0] - root, step[0, 0])
        climb.damping = where(accepted, damping, where(damping < 0.1, 0.3, 3.0 * damping))
        climb.lowest, climb.n_steps = where(accepted, now, climb.lowest), climb.n_steps + 1.0
        at_saddle = (damping > asked) & (damping > 1e-4)
        return where(accepted & ~at_saddle, gain, np.inf)

    def _compare(self, reached: Lanes, settled: Lanes, record: Any) -> None:
        better = reached < record.deviance - 1e-9
        record.converged &= ~(reached < record.deviance - 1e-6)
        record.converged |= (reached < record.deviance + 1e-6) & settled
        record.deviance = where(better, reached, record.deviance)
        for a, k in each_entry(self.r):
            optimum = self.factor[a, k] - where(settled, self.step[a, k], 0.0)
            self.best[a, k] = where(better, optimum, self.best[a, k])


BACKEND = Backend(maximise, batched=True)
