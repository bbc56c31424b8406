"""The likelihood of any gene, group by group.

Within a group, a QR step turns the weighted rows [Z X y] into r rows [R T] and a remainder that the random
effects cannot reach. With relative covariance F F', the cross-products of [X y] under the inverse covariance are

    M = remainder' remainder + sum over groups of T' (I + R F F' R')^-1 T.

Every term is positive, so nothing cancels when the variance ratio is huge. The last pivot of M is the residual
sum of squares. The logarithm of each pivot counts `power` times in the deviance.

For a group, let K = Z'V^-1 Z, let U be Z'V^-1 [X y] whitened by the Cholesky factor of M, and let
N = U diag(power) U'. Along changes E and G of the relative covariance, with D(E) = sum U'E U,

    gradient = sum tr((K - N) E)
    Hessian  = sum tr((2N - K) E K G) - sum over i, j of power[max(i, j)] D(E)[i, j] D(G)[i, j].
"""

from collections.abc import Iterator

import numpy as np

from .algebra import add_up, back_solve, cholesky, each_entry, each_pair, forward_solve, larger, log_product, pair
from .derivatives import Slopes
from .fits import Batch, Fits
from .likelihood import Likelihood
from .vectors import Fixed, LaneArray, Lanes, log, span, sqrt, variables, when, where


class GroupedLikelihood(Likelihood):
    def __init__(self, fits: Fits, reml: bool, *, all_rows: bool = False) -> None:
        """The derivatives of ML need only the last row of D, and `variance_slope` needs `all_rows`."""
        super().__init__(fits, reml)
        problem, self.r, d = fits.problem, Fixed(fits.problem.n_random), self.n_fixed + 1
        self.values, self.weights = fits.values, np.empty((0, 0)) if fits.weights is None else fits.weights
        self.columns, self.bounds, self.n_groups = problem.columns, problem.bounds, len(problem.bounds) - 1
        r, n_pairs, n_reduced = self.r, Fixed(self.r * (self.r + 1) // 2), self.n_groups * self.r
        self.n_removed, self.first_row = self.n_fixed, 0 if reml or all_rows else self.n_fixed
        self.rows = LaneArray(r + d, len(fits.values))
        """[Z X y] by column, and then the remainder."""
        self.reduced, self.whitened = LaneArray(r + d, n_reduced), LaneArray(r + d, n_reduced)
        """[R T] by column, and the same times the inverse root of its group's covariance."""
        self.within, self.cross = LaneArray(d, d), LaneArray(d, d)
        """The remainder's cross-products, and M or its Cholesky factor."""
        self.change = LaneArray(n_pairs, d, d)
        """D for each entry of the covariance."""
        self.scores, self.terms = LaneArray(d * r, self.n_groups), LaneArray(2 * n_pairs, self.n_groups)
        """For each group: U, and the entries of 2N - K and then those of K."""
        self.products = LaneArray(n_pairs, n_pairs)
        self.loading, self.covariance = LaneArray(r, r), LaneArray(r, r)
        self.beta, self.effects, self.power = LaneArray(d), LaneArray(self.n_fixed), LaneArray(d)

    def load(self, batch: Batch) -> None:
        """The least-squares fit on `n_removed` columns moves from y to `beta`, so a large mean costs no digits."""
        super().load(batch)
        rows, reduced, within, cross, beta = self.rows, self.reduced, self.within, self.cross, self.beta
        r, p = self.r, self.n_fixed
        self._fill_rows(batch)
        self._reduce_groups()
        for i, j, _ in each_pair(p + 1):
            within[i, j] = _dot(rows, r + i, r + j)
            cross[i, j] = within[i, j] + _dot(reduced, r + i, r + j)
        size = cross[p, p]
        cholesky(cross, self.n_removed)
        for j in span(self.n_removed):
            beta[j] = cross[p, j]
        back_solve(cross, beta, self.n_removed)
        for j in span(self.n_removed):
            for matrix in rows, reduced:
                _subtract(matrix, r + p, beta[j], r + j, 0, matrix.shape[1])
        for j in span(p + 1):
            within[p, j], self.power[j] = _dot(rows, r + p, r + j), where(j < p, 1.0 * self.reml, self.df)
        # Rounding error stands in for the noise of a gene that has none.
        within[p, p] = within[p, p] * (1 + 4e-15) + 1e-30 * size

    def _fill_rows(self, batch: Batch) -> None:
        last, running = self.r + self.n_fixed, variables(total=0.0, scale=1.0)

        def weights() -> Iterator[Lanes]:
            for row in span(self.rows.shape[1]):
                value = self.values[row, batch.gene]
                for _ in when(self.weights.shape[0] > 0):
                    running.scale = sqrt(self.weights[row, batch.gene])
                seen = value < np.inf
                scale = where(seen, running.scale, 0.0)
                for column in span(last):
                    self.rows[column, row] = scale * self.columns[batch.candidate, row, column]
                self.rows[last, row] = where(seen, scale * value, 0.0)
                running.total += scale * scale
                yield where(seen, scale, 1.0)

        self.constant = -2.0 * log_product(weights())
        self.mean_weight = running.total / self.count

    def _reduce_groups(self) -> None:
        """Gram-Schmidt on each group's Z."""
        rows, reduced, r = self.rows, self.reduced, self.r
        for group in span(self.n_groups):
            start, stop = self.bounds[group], self.bounds[group + 1]
            for a in span(r):
                square = _dot(rows, a, a, start, stop)
                scale = where(square > 1e-280, 1.0 / sqrt(square), 0.0)
                reduced[a, group * r + a] = square * scale
                for column in span(a + 1, rows.shape[0]):
                    reduced[column, group * r + a] = entry = _dot(rows, a, column, start, stop) * scale
                    _subtract(rows, column, entry * scale, a, start, stop)

    def _loading(self, group: int, a: int, factor: LaneArray, k: int) -> Lanes:
        """An entry of R F."""
        return add_up(self.reduced[b, group * self.r + a] * factor[b, k] for b in span(a, self.r))

    def ray_unit(self, ray: LaneArray) -> Lanes:
        running = variables(largest=1e-280)
        for group in span(self.n_groups):
            entries = (self._loading(group, a, ray, k) for a, k in each_entry(self.r))
            running.largest = larger(add_up(entry * entry for entry in entries), running.largest)
        return 1.0 / sqrt(running.largest)

    def form_cross(self, factor: LaneArray, first_column: int) -> Lanes:
        """Form M, and return the log-determinant of the covariance. Only derivatives need the columns of R."""
        reduced, whitened, loading, root, r = self.reduced, self.whitened, self.loading, self.covariance, self.r

        def inverse_roots() -> Iterator[Lanes]:
            for group in span(self.n_groups):
                for a, k in each_entry(r):
                    loading[a, k] = self._loading(group, a, factor, k)
                for a, b, _ in each_pair(r):
                    root[a, b] = add_up((loading[a, k] * loading[b, k] for k in span(r)), where(a == b, 1.0, -0.0))
                yield cholesky(root, r)
                for column in span(first_column, reduced.shape[0]):
                    for a in span(r):
                        row = group * r + a
                        earlier = (-root[a, b] * whitened[column, row - a + b] for b in span(a))
                        whitened[column, row] = add_up(earlier, reduced[column, row]) * root[a, a]

        logged = -2.0 * log_product(inverse_roots())
        for i, j, _ in each_pair(self.n_fixed + 1):
            self.cross[i, j] = self.within[i, j] + _dot(whitened, r + i, r + j)
        return logged

    def _profile(self, factor: LaneArray, first_column: int) -> tuple[Lanes, Lanes]:
        cross, p = self.cross, self.n_fixed
        rising = self.form_cross(factor, first_column)
        cholesky(cross, p + 1)
        rising -= 2.0 * log_product(cross[j, j] for j in span(p * self.reml))
        self.rss = 1.0 / (cross[p, p] * cross[p, p])
        return rising + self.df * log(self.rss), rising

    def scanned(self, factor: LaneArray, level: int) -> tuple[Lanes, Lanes]:
        return self._profile(factor, self.r)

    def deviance(self, factor: LaneArray) -> Lanes:
        return self._profile(factor, 0)[0]

    def differentiate(self, slopes: Slopes) -> None:
        scores, terms, products, change, power = self.scores, self.terms, self.products, self.change, self.power
        r, n_pairs, d = self.r, products.shape[0], self.n_fixed + 1
        for group in span(self.n_groups):
            self._score_group(group)
        for a, b, x in each_pair(r):
            for i in span(self.first_row, d):
                for j in span(i + 1):
                    one = _dot(scores, i * r + a, j * r + b)
                    # `is` can tell without the data, where the loops are unrolled.
                    change[x, i, j] = one + (one if a is b else _dot(scores, i * r + b, j * r + a))
            slopes.metric[x] = metric = add_up(terms[n_pairs + x, group] for group in span(self.n_groups))
            slopes.first[x] = add_up((-0.5 * power[i] * change[x, i, i] for i in span(self.first_row, d)), metric)
            for y in span(n_pairs):
                products[x, y] = _dot(terms, x, n_pairs + y)
        for a, b, x in each_pair(r):
            for c, e, y in each_pair(a + 1):
                ac, ae, bc, be = pair(a, c), pair(a, e), pair(b, c), pair(b, e)
                traces = products[ae, bc] + products[ac, be] + products[be, ac] + products[bc, ae]
                shared = (
                    where(j < i, 2.0, 1.0) * power[i] * change[x, i, j] * change[y, i, j]
                    for i in span(self.first_row, d)
                    for j in span(i + 1)
                )
                slopes.second[x, y] = slopes.second[y, x] = traces - add_up(shared)

    def _score_group(self, group: int) -> None:
        whitened, cross, scores, terms = self.whitened, self.cross, self.scores, self.terms
        r, d = self.r, self.n_fixed + 1

        def product(left: int, right: int) -> Lanes:
            return add_up(whitened[left, group * r + k] * whitened[right, group * r + k] for k in span(r))

        for i in span(d):
            for a in span(r):
                earlier = (-cross[i, j] * scores[j * r + a, group] for j in span(i))
                scores[i * r + a, group] = add_up(earlier, product(a, r + i)) * cross[i, i]
        for a, b, x in each_pair(r):
            parts = (
                self.power[i] * scores[i * r + a, group] * scores[i * r + b, group]
                for i in span(self.first_row, d)
            )
            terms[self.products.shape[0] + x, group] = precision = product(a, b)
            terms[x, group] = 2.0 * add_up(parts) - precision

    def solve(self) -> None:
        """The least-squares fit that `load` took off y goes back in."""
        cross, beta, p = self.cross, self.beta, self.n_fixed
        for j in span(p):
            removed = add_up((cross[i, j] * beta[i] for i in span(j + 1, p)), beta[j] / cross[j, j])
            self.effects[j] = cross[p, j] + removed

    def whiten(self, contrast: LaneArray) -> None:
        forward_solve(self.cross, contrast, self.n_fixed)

    def variance_slope(self, contrast: LaneArray, variance: Lanes, x: int) -> Lanes:
        change, p = self.change, self.n_fixed
        terms = (where(j < i, 2.0, 1.0) * change[x, i, j] * contrast[i] * contrast[j] for i, j, _ in each_pair(p))
        return add_up(terms) / variance - change[x, p, p]


def _dot(columns: LaneArray, left: int, right: int, *bounds: int) -> Lanes:
    return add_up(columns[left, i] * columns[right, i] for i in span(*bounds or columns.shape[1:]))


def _subtract(columns: LaneArray, target: int, multiple: Lanes, source: int, start: int, stop: int) -> None:
    for i in span(start, stop):
        columns[target, i] -= multiple * columns[source, i]
