"""The likelihood of plain genes under a random intercept, as a sum of independent terms.

Write the rows of `Strata` as z = X beta + D^(1/2) b + e, with b ~ N(0, lambda I) and e ~ N(0, I), in the unit of
sigma2. Let X = Q R, and let (I - Q Q') D^(1/2) = U diag(sqrt(xi)) V'. The entries of u = U'(I - Q Q') z are
then independent, with variances 1 + lambda xi. With a = 1 / (1 + lambda xi) and B = pinv(X) D^(1/2) V,

    RSS       = sum a u^2
    beta      = R^-1 Q'z - B (lambda sqrt(xi) a u)
    Cov(beta) = R^-1 R^-T + B diag(lambda a) B'.

U, xi and B depend on the design alone, so a gene costs a few matrix products (as in Kang et al. 2008,
doi:10.1534/genetics.107.080101).
"""

import numpy as np

from tsbridge._types import Floats

from .algebra import add_up, log_product
from .derivatives import Slopes
from .fits import Batch, Fits
from .likelihood import Likelihood, scan_ratios
from .problem import Problem, beside
from .vectors import LaneArray, Lanes, log, span, sqrt, variables, when


class Spectrum:
    """What follows from the design. Arrays have candidates first, and an axis of two is for ML and REML.

    By ML the determinant of the covariance is that of the groups. By REML it has the terms in xi in place of the
    rows of `Strata`.
    """

    def __init__(self, problem: Problem) -> None:
        strata, fixed = problem.strata, beside(problem.common, problem.terms)
        (n_candidates, _, p), sizes = fixed.shape, strata.row_sizes
        design = strata.shrink(np.hstack(list(fixed))).reshape(-1, n_candidates, p).transpose(1, 0, 2)
        basis, triangle = np.linalg.qr(design)
        outside, root = np.eye(len(sizes)) - basis @ basis.mT, np.diag(np.sqrt(sizes))[:, sizes > 0]
        left, strength, right = np.linalg.svd(outside @ root)
        inverse = np.linalg.inv(triangle)
        self.rotation = np.hstack([left.mT @ outside, basis.mT])
        """From z to u, and then Q'z. Past the eigenvalues, u has variance 1."""
        self.eigenvalues = np.where(strength > 1e-10, strength**2, 0)
        self.loadings = np.dstack([inverse @ basis.mT @ root @ right.mT, inverse])
        """[B, R^-1]."""
        self.sizes, self.largest = strata.sizes.astype(np.float64), int(strata.sizes.max(initial=1))
        self.counts = np.array([strata.counts, strata.counts - strata.lengths[1:]], dtype=np.float64)
        """How often log(1 + lambda x size) counts."""
        self.constant = np.outer(2 * np.linalg.slogdet(triangle).logabsdet, [0, 1])
        ratios = scan_ratios(1)[:, None] / self.largest
        self.kept = 1 / (1 + ratios * self.eigenvalues[:, None])
        """a at each level of a scan."""
        of_terms = np.multiply.outer(np.log(self.kept).sum(axis=2), [0, 1])
        self.rising = np.log1p(ratios * self.sizes) @ self.counts.T - of_terms
        """The log-determinant at each level."""


class SpectralLikelihood(Likelihood):
    def __init__(self, fits: Fits, reml: bool) -> None:
        super().__init__(fits, reml)
        self.spectrum, self.shrunk = fits.problem.remember(Spectrum), fits.shrunk
        (n_rotated, n_rows), n_terms = self.spectrum.rotation.shape[1:], self.spectrum.eigenvalues.shape[1]
        self.z, self.u, self.n_terms = LaneArray(n_rows), LaneArray(n_rotated), n_terms
        self.squares, self.kept, self.scales = LaneArray(n_terms), LaneArray(n_terms), LaneArray(n_terms)
        self.effects = LaneArray(n_terms + self.n_fixed)

    def on_effects(self, contrasts: Floats) -> Floats:
        return contrasts @ self.spectrum.loadings

    def load(self, batch: Batch) -> None:
        super().load(batch)
        z, u, n_rows, rotation = self.z, self.u, self.z.shape[0], self.spectrum.rotation
        for row in span(n_rows):
            z[row] = self.shrunk[row, batch.gene]
        for term in span(u.shape[0]):
            u[term] = add_up(rotation[batch.candidate, term, row] * z[row] for row in span(n_rows))
        for term in span(self.n_terms):
            self.squares[term] = u[term] * u[term]
        # Rounding error stands in for the noise of a gene that has none.
        noise = 1e-30 * add_up(z[row] * z[row] for row in span(n_rows))
        self.within = add_up((u[term] * u[term] for term in span(self.n_terms, n_rows)), noise)
        self.candidate, self.constant = batch.candidate, self.spectrum.constant[batch.candidate, self.reml]
        self.mean_weight = 1.0

    def ray_unit(self, ray: LaneArray) -> Lanes:
        return 1.0 / sqrt(self.spectrum.largest)

    def scanned(self, factor: LaneArray, level: int) -> tuple[Lanes, Lanes]:
        kept, rising = self.spectrum.kept, self.spectrum.rising[self.candidate, level, self.reml]
        rss = add_up((kept[self.candidate, level, t] * self.squares[t] for t in span(self.n_terms)), self.within)
        return rising + self.df * log(rss), rising

    def deviance(self, factor: LaneArray) -> Lanes:
        spectrum, kept = self.spectrum, self.kept
        self.ratio = ratio = add_up(factor[a, a] * factor[a, a] for a in span(factor.shape[0]))
        for term in span(self.n_terms):
            kept[term] = 1.0 / (1.0 + ratio * spectrum.eigenvalues[self.candidate, term])
        self.rss = add_up((kept[term] * self.squares[term] for term in span(self.n_terms)), self.within)
        total = variables(deviance=self.df * log(self.rss))
        for _ in when(self.reml > 0):
            total.deviance -= log_product(kept[term] for term in span(self.n_terms))
        for stratum in span(spectrum.sizes.shape[0]):
            for _ in when((count := spectrum.counts[self.reml, stratum]) > 0.0):
                total.deviance += count * log(1.0 + ratio * spectrum.sizes[stratum])
        return total.deviance

    def differentiate(self, slopes: Slopes) -> None:
        """`fall` and `curve` come from the RSS, and `rising` and `bend` from the log-determinant."""
        spectrum, sums = self.spectrum, variables(fall=0.0, curve=0.0, rising=0.0, bend=0.0, metric=0.0)
        for term in span(self.n_terms):
            rate = spectrum.eigenvalues[self.candidate, term] * self.kept[term]
            part = self.squares[term] * self.kept[term] * rate
            sums.fall, sums.curve = sums.fall + part, sums.curve + part * rate
        for term in span(self.n_terms * self.reml):
            rate = spectrum.eigenvalues[self.candidate, term] * self.kept[term]
            sums.rising, sums.bend = sums.rising + rate, sums.bend + rate * rate
        for stratum in span(spectrum.sizes.shape[0]):
            rate, count = 1.0 / (self.ratio + 1.0 / spectrum.sizes[stratum]), spectrum.counts[self.reml, stratum]
            sums.rising, sums.bend = sums.rising + count * rate, sums.bend + count * rate * rate
            sums.metric += spectrum.counts[0, stratum] * rate
        self.fall = fall = sums.fall / self.rss
        for x in span(slopes.first.shape[0]):
            slopes.metric[x], slopes.first[x] = sums.metric, sums.rising - self.df * fall
            slopes.second[x, x] = 4.0 * (self.df * (2.0 * sums.curve / self.rss - fall * fall) - sums.bend)

    def solve(self) -> None:
        for term in span(self.n_terms):
            self.scales[term] = scale = sqrt(self.ratio * self.kept[term])
            self.effects[term] = -scale * sqrt(self.spectrum.eigenvalues[self.candidate, term]) * self.u[term]
        for j in span(self.n_fixed):
            self.effects[self.n_terms + j] = self.u[self.z.shape[0] + j]

    def whiten(self, contrast: LaneArray) -> None:
        for term in span(self.n_terms):
            contrast[term] *= self.scales[term]

    def variance_slope(self, contrast: LaneArray, variance: Lanes, x: int) -> Lanes:
        change = add_up(contrast[term] * contrast[term] * self.kept[term] for term in span(self.n_terms))
        return 2.0 * (change / (self.ratio * variance) - self.fall)
