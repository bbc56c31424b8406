"""The test for repeated subjects.

For each candidate curve c, with q and R from `subject_scores` and the gene's moderated residual variance s2:

    v_c = (R_c + d0 k_c s2) / (df_c + d0)       the variance between subjects, moderated across genes
    F_c = q_c / v_c
    B   = log sum_c w_c exp(evidence(F_c))      evidence is about -log p
    p   = the share of flipped B, over all quiet genes, that reach the gene's own (`sign_flips`)

Where subjects are parallel d0 is large, and F is limma's. Where they differ, it nears a t test across subjects.

- Candidates for any change are lines, steps and bumps in log time, since responses slow down, and a line in time.
  Sharp peaks have only 5% of the weight, because one wild value looks like one.
- Each candidate is weighted by a covariance of the times, since subjects may differ in slope and not curvature.
- That covariance and the priors are learned from 2,000 genes, chosen by the late digits of their values, so the
  order of the genes does not matter.
- The prior may not take v below the gene's own 99% lower limit: a few genes may differ between subjects when most
  do not. A subject with missed visits counts by its share of the information.
- Genes move together, so p-values are scaled, within limits, by regressing the flips' tails on their bulk (as in
  Efron 2007, doi:10.1198/016214506000001211). Past the 50 largest draws the tail is exponential.
- With no degrees of freedom between subjects it is an F test, and the run records `subjects_differ=False`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tsbridge._blocks import PerGene
from tsbridge._types import Bools, Floats
from tsbridge.linear.algebra import orthonormal_rows
from tsbridge.linear.block_fits import Genes, map_fits, sum_fits
from tsbridge.linear.least_squares import LinearFit, squares, typical_fit
from tsbridge.linear.model import LinearModel

from .fdr import benjamini_hochberg, simes
from .moderation import Prior, column_priors
from .sign_flips import RESPONDS, NullPool, sign_patterns
from .subject_scores import (
    Directions,
    Scores,
    flippable_scores,
    over_dimensions,
    score_scatter,
    subject_scores,
    with_effects,
)
from .tails import f_tail

LEARNED_SHARE = 0.7
"""Of the covariance that weighs the times. The rest is the identity, since genes differ from their average."""
FAIR_FLIP = 0.9
"""A flip that the other terms absorb more of would pit one or two subjects against the rest."""
_ENDLESS_DF = 1e4
_VALUES_AT_ONCE = 200_000


@dataclass(frozen=True)
class Statistics:
    """One block's scores, with sums of squares over each gene's moderated residual variance."""

    scores: Scores
    variance: Floats
    residual_df: Floats
    """Genes x 1, as is `tested`."""
    tested: Floats
    """The sum of squares of all that is tested; for contrasts, of each."""

    def in_full(self) -> Self:
        """With a row for each gene throughout, so that blocks can be joined."""
        return replace(self, scores=Scores(*np.broadcast_arrays(*vars(self.scores).values())))


@dataclass(frozen=True)
class SubjectTest:
    directions: Directions
    chances: Floats
    """w."""
    residual: Prior
    scale: Floats
    """k."""
    prior_df: Floats
    """d0."""

    @classmethod
    def learn(
        cls,
        genes: Genes,
        abundance: Floats | None,
        model: LinearModel,
        directions: Directions,
        chances: Floats,
        residual: Prior,
        for_flips: bool,
    ) -> Self:
        """`for_flips`, from sums that no flip changes, so that flipped genes need not learn again.

        A response would pass for subjects who differ, so it is taken out of the genes that plainly have one.
        """
        test = cls(directions, chances, residual, np.ones(len(chances)), np.zeros(len(chances)))
        if not residual.df:
            return test
        seen = map_fits(genes, model, test._in_full, PerGene(abundance))
        if not for_flips:
            return test._with_prior(seen, np.ones((1, 1), dtype=bool))
        # A response that all subjects share also looks uneven, so this guess takes no more than is usual.
        uneven = seen.scores.unevenness
        usual = replace(seen.scores, unevenness=np.minimum(uneven, np.median(np.fmax(uneven, 1), axis=0)))
        evidence = test._with_prior(seen, np.zeros((1, 1), dtype=bool)).evidence(replace(seen, scores=usual))
        responds = np.column_stack(
            [benjamini_hochberg(np.exp(-np.maximum(own, 0))) < RESPONDS for own in evidence.T]
        )
        if directions.tested is not None and len(chances) > 1:
            variance = PerGene(seen.variance[:, None] * _null_variance(seen, responds, directions))
            scatter = sum_fits(genes, model, _scatter, directions.tested, PerGene(responds), variance)
            # These weights tell each curve best from the noise of a typical gene.
            rows = orthonormal_rows(directions.rows @ np.linalg.inv(blended(scatter)))
            test = replace(test, directions=Directions.of(model, rows, directions.tested))
            seen = map_fits(genes, model, test._in_full, PerGene(abundance))
        return test._with_prior(seen, responds)

    def statistics(self, fit: LinearFit, abundance: Floats | None) -> Statistics:
        scores, tested = subject_scores(fit, self.directions), self.directions.tested
        residual = self.residual.squeeze(fit.variance, fit.df, abundance)
        unit = residual.variance[:, None]
        scores = replace(scores, effect=scores.effect / unit, total=scores.total / unit)
        whole = scores.effect if tested is None else squares(fit.effects[:, tested])[:, None] / unit
        return Statistics(scores, residual.variance, np.minimum(residual.df, _ENDLESS_DF)[:, None], whole)

    @np.errstate(divide="ignore", invalid="ignore")
    def variance(self, seen: Statistics) -> tuple[Floats, Floats]:
        """Genes x directions: v in the unit of s2, and its degrees of freedom."""
        own = seen.scores
        return self._variance(own)(own.effect, np.ones((1, 1))), self._df(seen)

    @np.errstate(divide="ignore", invalid="ignore")
    def evidence(self, seen: Statistics) -> Floats:
        """Genes x tests: B for one effect, or for each contrast."""
        variance, df = self.variance(seen)
        return self._combine(seen, np.divide(seen.scores.effect, variance, out=variance), df)

    @np.errstate(divide="ignore", invalid="ignore")
    def parametric(self, seen: Statistics) -> Floats:
        """Genes x tests: F tests, joined over the candidates by Simes' rule."""
        (variance, df), epsilon = self.variance(seen), self._epsilon(seen)
        pval = f_tail(seen.scores.effect / self._d / variance, self._d * epsilon, df * epsilon)
        return pval if self.directions.tested is None else simes(pval, self.chances)[:, None]

    def null_pools(
        self, genes: Genes, abundance: Floats | None, model: LinearModel, n_flips: int
    ) -> list[NullPool]:
        """One for each test."""
        products = np.split(
            sum_fits(genes, model, _residual_products), np.cumsum(np.bincount(model.intercepts[-1]) ** 2)[:-1]
        )
        scatter = [own.reshape(math.isqrt(len(own)), -1) for own in products]
        signs = sign_patterns(np.array([np.trace(own) for own in scatter]), 2 * n_flips)
        left, itself = (part[:, 0] for part in self.directions.flipped_variance(typical_fit(model), signs))
        usual = left if self.directions.tested is None else (left @ self.chances)[:, None]
        fair = itself.min(axis=1, keepdims=True) < 0.999 if usual.shape[1] == 1 else itself < 0.999
        fair &= usual >= FAIR_FLIP * np.quantile(np.where(fair, usual, 0), 0.75, axis=0) + 1e-6
        kept, carried = np.flatnonzero(fair.any(axis=1))[:n_flips], self.directions.carried(model, scatter)
        seen, flipped = map_fits(
            genes, model, self._flip, PerGene(abundance), signs[kept], left[kept, None], carried
        )
        evidence, few = self.evidence(seen), genes.n_genes < 1000
        parametric = self.parametric(seen).T if few else np.exp(-np.maximum(evidence, 0)).T

        def pool(test: int) -> NullPool:
            return NullPool.of(evidence[:, test], flipped[:, fair[kept, test], test], parametric[test])

        return genes.in_threads([(pool, (test,)) for test in range(evidence.shape[1])])

    @property
    def _d(self) -> int:
        return self.directions.rows.shape[1]

    def _in_full(self, fit: LinearFit, abundance: Floats | None) -> Statistics:
        return self.statistics(fit, abundance).in_full()

    @np.errstate(divide="ignore", invalid="ignore")
    def _with_prior(self, seen: Statistics, responds: Bools) -> Self:
        own = seen.scores
        df = np.where(responds, own.df, own.df + own.counted * self._d)
        spread = np.where(responds, own.total - own.counted * own.effect, own.total) / df
        scale, prior_df = column_priors(spread / _null_variance(seen, responds, self.directions), df)
        most = self.residual.n_independent * np.maximum(own.df.max(axis=0), 1)
        return replace(self, scale=scale, prior_df=np.fmin(prior_df, most))

    def _variance(self, own: Scores) -> Callable[[Floats, Floats], Floats]:
        """v from q and s2, which are all that a flip changes."""
        floor, share = 1e-6 * own.total + 1e-20, 1 / (own.df + self.prior_df)
        prior = self.prior_df * self.scale * share
        # The prior may not take a gene below its own 99% lower limit, with a chi-squared quantile that is close.
        limit = 1 / (own.df + 3.3 * np.sqrt(own.df) + 3)

        def variance(effect: Floats, residual: Floats) -> Floats:
            between = own.counted * effect
            np.maximum(np.subtract(own.total, between, out=between), floor, out=between)
            moderated = between * share
            moderated += (prior.T * residual.mT).mT
            return np.maximum(moderated, np.multiply(between, limit, out=between), out=moderated)

        return variance

    def _df(self, seen: Statistics) -> Floats:
        """The prior's scale rests on s2, whose degrees of freedom already hold those of R."""
        own = seen.scores.df.T
        df = (own + 1 / (1 / self.prior_df[:, None] + 1 / np.maximum(seen.residual_df.T - own, 1))).T
        return np.where(df > 0.2, df, np.nan)

    def _epsilon(self, seen: Statistics) -> Floats:
        own = seen.scores
        return 1 / (1 + (own.unevenness - 1) * own.df / (own.df + self.prior_df + 1e-9))

    def _combine(self, seen: Statistics, statistic: Floats, df: Floats) -> Floats:
        evidence = f_evidence(statistic, self._d, df)
        if self._d > 1:
            evidence *= self._epsilon(seen)
        if self.directions.tested is None or len(self.chances) == 1:
            return evidence
        most = int(np.log(np.finfo(evidence.dtype).max)) - 9
        np.exp(np.minimum(evidence, most, out=evidence), out=evidence)
        mean = self.chances @ np.fmax(evidence, 0, out=evidence).mT
        return np.log(np.where(mean > 0, mean, np.nan))[..., None]

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def _flip(
        self, fit: LinearFit, abundance: Floats | None, signs: Floats, left: Floats, carried: Floats
    ) -> tuple[Statistics, Floats]:
        """Also genes x flips x tests of B. A flip is one matrix product."""
        seen, tested, rows = self.statistics(fit, abundance), self.directions.tested, self.directions.rows
        each = np.divide(
            flippable_scores(fit, self.directions).transpose(1, 2, 0), np.sqrt(seen.variance), order="C"
        )
        # A gene that lacks some of the effects has shorter directions.
        stretch = (
            1 if tested is None else self._d / np.maximum(squares(rows.mT) @ ~fit.aliased[:, tested].T, 1e-9).T
        )
        if self.directions.has_other_terms(fit.model) and not fit.root_weights.all():
            own = self.directions.flipped_variance(fit, signs)[0]
            left = np.where(own > left / 2, own, np.nan)
        flipped: Any = np.empty((len(signs), *seen.tested.shape[::-1]), np.float32).mT
        test, single = replace(self, scale=_single(self.scale), prior_df=_single(self.prior_df)), _single(seen)
        df, variance, flat = test._df(single), test._variance(single.scores), rows.reshape(-1, rows.shape[2])
        step = max(_VALUES_AT_ONCE // max(df.size, 1), 1)
        # These are flips x genes x directions, with genes last in memory.
        for some in (slice(start, start + step) for start in range(0, len(signs), step)):
            effects, kept = np.tensordot(signs[some], each, 1), left[some]
            effect = _single(effects if tested is None else flat @ effects).mT
            effect = over_dimensions(np.square(effect, out=effect), self._d)
            effect *= _single(stretch / kept)
            whole = effect if tested is None else squares(effects.mT)[..., None] / kept.mean(axis=2, keepdims=True)
            residual = np.maximum(
                1 + _single(carried) * (single.tested - _single(whole)) / single.residual_df, 0.01
            )
            effect /= variance(effect, residual)
            flipped[some] = self._combine(single, effect, df)
        return seen.in_full(), flipped.transpose(1, 0, 2)


def _single(values: Any) -> Any:
    """Draws of the null need few digits, and their logarithms take a third of the time in single precision.

    Sums over subjects come before this, so their order still changes no result.
    """
    if isinstance(values, Statistics | Scores):
        return replace(values, **{name: _single(part) for name, part in vars(values).items()})
    return values.astype(np.float32, copy=False) if isinstance(values, np.ndarray) else values


def f_evidence(scaled: Floats, d: int, df: Floats) -> Floats:
    """About -log p whatever the df, and far quicker, for d times an F statistic.

    For d = 1 it is the exponent of the t distribution's tail, and otherwise the signed log likelihood ratio.
    """
    if d == 1:
        evidence = scaled / df
        evidence += 1
        np.log(evidence, out=evidence)
        evidence *= df
        return np.multiply(evidence, 0.5, out=evidence)
    evidence = (df + d) / 2 * np.log((df + scaled) / (df + d)) - d / 2 * np.log(scaled / d + 1e-20)
    return np.copysign(evidence, scaled - d)


def _null_variance(seen: Statistics, responds: Bools, directions: Directions) -> Floats:
    """s2 with the effect left in the residual, unless the gene responds."""
    k = 1 if directions.tested is None else directions.rows.shape[2]
    return np.where(responds, 1, (seen.residual_df + seen.tested) / (seen.residual_df + k))


def _scatter(fit: LinearFit, tested: slice, responds: Bools, variance: Floats) -> Floats:
    """The sum of the subjects' outer products of scores."""
    residuals = np.where(responds, fit.residuals, with_effects(fit, tested))
    return score_scatter(fit, tested, np.nan_to_num(residuals / np.sqrt(variance)))


def blended(scatter: Floats) -> Floats:
    """A covariance of scores for all genes, of mean variance 1."""
    k = len(scatter)
    if not np.trace(scatter) > 1e-9:  # the fit leaves the subjects no scores, and this is rounding error
        return np.eye(k)
    return LEARNED_SHARE * scatter * k / np.trace(scatter) + (1 - LEARNED_SHARE) * np.eye(k)


def _residual_products(fit: LinearFit) -> Floats:
    """For each subject in turn, the flattened sum over genes of the outer product of its residuals."""
    scaled = fit.residuals / np.sqrt(fit.rss)[:, None]
    return np.concatenate([(scaled[:, own].T @ scaled[:, own]).ravel() for own in fit.model.subjects])
