"""From the deviance's derivatives by the relative covariance F F' to those by the factor F.

The parameters are all r x r entries of the factor, column by column. Unlike a triangle, they stay well scaled
whichever direction of the covariance vanishes. Rotating the factor changes nothing, so a penalty holds it still.
"""

import numpy as np

from .algebra import add_up, cholesky, each_pair, forward_solve, pair
from .problem import Problem
from .vectors import Fixed, LaneArray, Lanes, span, sqrt, variables, where

LEAST_DAMPING = 1e-9
MOST_DAMPING = 1e9


class Slopes:
    def __init__(self, problem: Problem) -> None:
        self.r, self.n_groups = Fixed(problem.n_random), len(problem.bounds) - 1
        n_pairs, n_entries = Fixed(self.r * (self.r + 1) // 2), Fixed(self.r**2)
        self.first, self.second = LaneArray(n_pairs), LaneArray(n_pairs, n_pairs)
        """The derivative by each entry of the covariance, and four times the second derivative."""
        self.metric = LaneArray(n_pairs)
        """The sum of Z'V^-1 Z over groups, which measures a step whatever the scale of Z."""
        self.gradient, self.hessian = LaneArray(n_entries), LaneArray(n_entries, n_entries)
        self.damped, self.column = LaneArray(n_entries, n_entries), LaneArray(n_entries)

    def times_factor(self, by_pair: LaneArray, factor: LaneArray, a: int, k: int) -> Lanes:
        return add_up(by_pair[pair(a, b)] * factor[b, k] for b in span(self.r))

    def by_factor(self, factor: LaneArray) -> None:
        """Fill in `gradient` and the lower triangle of `hessian`."""
        r, hessian, column = self.r, self.hessian, self.column
        for x in span(r * r):
            k, a = x // r, x - x // r * r
            self.gradient[x] = 2.0 * self.times_factor(self.first, factor, a, k)
            for y in span(self.first.shape[0]):
                column[y] = add_up(factor[b, k] * self.second[pair(a, b), y] for b in span(r))
            for m in span(k + 1):
                for c in span(r):
                    own = where(k == m, 2.0, 0.0) * self.first[pair(a, c)]
                    hessian[x, m * r + c] = own + self.times_factor(column, factor, c, m)
        for k in span(r):
            for m in span(k):
                for a in span(r):
                    column[a] = -self.times_factor(self.metric, factor, a, k)
                    column[r + a] = self.times_factor(self.metric, factor, a, m)
                # The rotation moves these two columns alone.
                for x in span(2 * r):
                    entry = column[x] * (4.0 / self.n_groups)
                    for y in span(x + 1):
                        hessian[x + where(x < r, m, k - 1) * r, y + where(y < r, m, k - 1) * r] += (
                            entry * column[y]
                        )

    def factor_hessian(self, damping: Lanes, live: Lanes) -> Lanes:
        """Factor the Hessian plus `damping` times the metric, raised until that is positive. Return its size."""
        damped, r, last = self.damped, self.r, self.r * self.r - 1
        ridge = 1e-15 * add_up(self.metric[pair(a, a)] for a in span(r))
        state = variables(damping=damping, failed=r > 0)
        for _ in span(100, while_any=lambda: state.failed):
            for x in span(r * r):
                for y in span(x + 1):
                    damped[x, y] = self.hessian[x, y]
            for k in span(r):
                for a, b, x in each_pair(r):
                    damped[k * r + a, k * r + b] += state.damping * self.metric[x] + where(a == b, ridge, 0.0)
            cholesky(damped, r * r)
            state.failed = live & ~(damped[last, last] < np.inf) & (state.damping < MOST_DAMPING)
            state.damping *= where(state.failed, where(state.damping < 1e-4, 100.0, 3.0), 1.0)
        return state.damping

    def step_length(self, step: LaneArray) -> Lanes:
        """In standard deviations of a typical group's estimates."""
        r = self.r
        terms = (
            where(a == b, 1.0, 2.0) * self.metric[x] * add_up(step[k * r + a] * step[k * r + b] for k in span(r))
            for a, b, x in each_pair(r)
        )
        return sqrt(add_up(terms) / self.n_groups)

    def squared_length(self, vector: LaneArray) -> Lanes:
        """v' H^-1 v for the factored Hessian. `vector` is left half solved."""
        forward_solve(self.damped, vector, self.r * self.r)
        return add_up(vector[x] * vector[x] for x in span(self.r * self.r))
