"""One linear model for all genes, and the questions that can be asked of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Generic, Self, TypeVar

import numpy as np

from tsbridge._blocks import GeneBlocks, PerGene
from tsbridge._types import Floats, Ints
from tsbridge.curves.cosinor import PLANE_DIRECTIONS
from tsbridge.linear.algebra import orthonormal_rows
from tsbridge.linear.block_fits import Genes, keep_fits, map_fits
from tsbridge.linear.least_squares import LinearFit, least_squares, squares, typical_fit
from tsbridge.linear.model import LinearModel

from .estimates import Estimates
from .moderation import Prior, Variances
from .pooling import Pooling
from .random_sets import count_independent
from .search import Search
from .sign_flips import LEAST_FLIPS, NullPool
from .subject_scores import Directions
from .subject_test import SubjectTest
from .tails import f_tail
from .working_model import with_sample_weights, with_subject_ratios

T = TypeVar("T")
U = TypeVar("U")

LEAST_DRAWS, DRAWS_PER_GENE, MOST_DRAWS = 60_000, 6, 300_000
SAME_CURVE = 0.97
"""The squared correlation above which two candidates are one."""


@dataclass(frozen=True)
class Hypothesis:
    """That some columns add nothing to those before them."""

    columns: slice
    curves: Floats | None = None
    """Candidates x dimensions x samples: the effects to look for, if there are subjects. By default, any."""
    chances: Floats | None = None
    """Their weights."""
    search: Search | None = None
    """The effects to look for in independent samples. By default the test is the F test."""


@dataclass(frozen=True)
class Test:
    pval: Floats
    stat: Floats
    """The moderated F of all the columns."""
    info: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Question(Generic[T]):
    """What `answer` asks of every gene."""

    fitted: "PooledFit"
    of_block: Callable[[LinearFit, Any], Any]
    """It is given a block's fit and its part of `per_gene`, and must pickle."""
    per_gene: Any
    conclude: Callable[[Any, Variances, Floats], T]
    """From what the blocks said, the moderated residual variances, and the genes' own residual df."""

    def then(self, function: Callable[[T], U]) -> "Question[U]":
        return Question(self.fitted, self.of_block, self.per_gene, lambda *said: function(self.conclude(*said)))


def answer(*questions: Question[Any]) -> list[Any]:
    """The genes are read and fitted once for all the questions of one model."""
    answers: dict[int, Any] = {}
    for fitted in {id(question.fitted): question.fitted for question in questions}.values():
        own = [question for question in questions if question.fitted is fitted]
        functions, per_gene = [q.of_block for q in own], PerGene(tuple(q.per_gene for q in own))
        variance, df, *said = map_fits(fitted.genes, fitted.model, _ask_all, functions, per_gene, label="fitting")
        residual = fitted.pooling.squeeze(variance, df)
        answers |= {id(q): q.conclude(found, residual, df) for q, found in zip(own, said, strict=True)}
    return [answers[id(question)] for question in questions]


@dataclass(frozen=True)
class PooledFit:
    genes: GeneBlocks
    model: LinearModel
    pooling: Pooling
    sample: GeneBlocks
    """The genes that priors and covariances are learned from."""
    abundance: Floats | None

    @classmethod
    def of(
        cls, genes: GeneBlocks, model: LinearModel, pooling: Pooling, time: Floats, group: Ints | None = None
    ) -> Self:
        """`time` and `group` say which samples are replicates."""
        sample, abundance = pooling.draw(genes)
        if pooling.weigh_samples:
            model = with_sample_weights(sample, model, time, group)
        if model.intercepts:
            model = with_subject_ratios(sample, model)
        if pooling.random_sets is not None:
            pooling = replace(pooling, n_independent=count_independent(sample, model))
        return cls(genes, model, pooling, sample, abundance)

    def parallel(self) -> Self:
        """With subjects taken to differ in level alone, which makes every test an F test within them."""
        return replace(self, model=self.model.within())

    @property
    def compares_subjects(self) -> bool:
        return self.model.subject is not None and np.inf not in self.model.ratios

    @cached_property
    def sample_fits(self) -> Genes:
        return keep_fits(self.sample, self.model)

    @cached_property
    def prior(self) -> Prior:
        return self.pooling.prior(*map_fits(self.sample_fits, self.model, _residual), self.abundance)

    def residual(self) -> Variances:
        return self.pooling.squeeze(*map_fits(self.genes, self.model, _residual))

    def in_effects(self, curves: Floats, columns: slice) -> Floats:
        """Curves of the samples, as orthonormal rows of the effects of these columns in a typical gene."""
        flat = curves.reshape(-1, curves.shape[2])
        effects = least_squares(flat.T, None, self.model).effects
        effects = effects[:, columns] / np.sqrt(np.maximum(squares(effects), 1e-300))[:, None]
        return orthonormal_rows(effects.reshape(*curves.shape[:2], -1))

    def test(self, *hypotheses: Hypothesis) -> list[Test]:
        return answer(*map(self.testing, hypotheses))

    def testing(self, hypothesis: Hypothesis) -> Question[Test]:
        if self.pooling.random_sets is not None:
            return self.beyond_chance(hypothesis.columns).testing(hypothesis)
        test = self._subject_test(hypothesis)

        def conclude(said: tuple[Floats, Floats, Floats], residual: Variances, df: Floats) -> Test:
            total, rank, own = said
            with np.errstate(divide="ignore", invalid="ignore"):
                stat = total / rank / residual.variance
            info: dict[str, Any] = {"prior_df": residual.prior_df, "subjects_differ": test is not None}
            if test is not None:
                pval, info["subject_prior_df"] = own, float(np.median(test.prior_df))
            elif self.compares_subjects and rank.any():
                # Too few subjects to flip, or to learn how they differ: only the noise within them is sure.
                within = self.parallel().residual()
                pval = f_tail(stat * residual.variance / within.variance, rank, within.df)
            elif hypothesis.search is not None:
                pval = hypothesis.search.tail(own / residual.variance, residual.df)
            else:
                pval = f_tail(stat, rank, _capped(residual, df) if rank.max(initial=0) == 1 else residual.df)
            return Test(np.where(np.isfinite(stat), pval, np.nan), stat, info)

        of_block = partial(_test_block, hypothesis, test, None if test is None else self._pools(test)[0])
        return Question(self, of_block, self.pooling.abundance, conclude)

    def rough_pvalues(self, hypothesis: Hypothesis) -> Floats:
        """Without flips, for telling the genes that plainly respond."""
        test = self._subject_test(hypothesis)
        if test is None:
            return self.test(hypothesis)[0].pval
        return np.exp(-map_fits(self.genes, self.model, _evidence, test, PerGene(self.pooling.abundance)))

    def estimates(self, contrasts: Floats, *, flip: bool = False) -> Estimates:
        return answer(self.estimating(contrasts, flip=flip))[0]

    def estimating(self, contrasts: Floats, *, flip: bool = False) -> Question[Estimates]:
        """Contrasts with their standard errors. With subjects, `flip` calibrates their p-values and intervals."""
        test, pools = None, None
        if self.compares_subjects:
            directions = Directions.of(self.model, contrasts[:, None], None)
            test = self._learn(directions, np.ones(len(contrasts)), flip)
            pools = self._pools(test) if flip else None

        def conclude(said: tuple[Floats, ...], residual: Variances, df: Floats) -> Estimates:
            value, unscaled, *own = said
            if test is None:
                own = [residual.variance[:, None], np.broadcast_to(_capped(residual, df)[:, None], value.shape)]
            found = Estimates(value, np.sqrt(unscaled * own[0]), own[1], unscaled, residual.variance, pools)
            chance = self.pooling.random_sets
            return chance.added_to(found, self.model, contrasts) if flip and chance is not None else found

        return Question(self, partial(_estimate_block, contrasts, test), self.pooling.abundance, conclude)

    def beyond_chance(self, columns: slice) -> Self:
        """For a test of these columns: scores of gene sets, less what random sets would show. Genes stay."""
        if self.pooling.random_sets is None:
            return self
        (values, weights), chance = self.genes.read(), self.pooling.random_sets
        genes = GeneBlocks.of(
            values - chance.excess(self.estimates, self.model, columns), weights, n_jobs=self.genes.n_jobs
        )
        pooling = replace(self.pooling, random_sets=None)
        return replace(self, genes=genes, pooling=pooling, sample=pooling.draw(genes)[0])

    def _subject_test(self, hypothesis: Hypothesis) -> SubjectTest | None:
        """None if the F test is all that the design allows."""
        k = len(self.model.basis[hypothesis.columns])
        if not (self.compares_subjects and k):
            return None
        rows, chances = np.eye(k)[None], np.ones(1)
        if hypothesis.curves is not None and k > hypothesis.curves.shape[1]:
            rows = self.in_effects(hypothesis.curves, hypothesis.columns)
            chances = np.ones(len(rows)) if hypothesis.chances is None else hypothesis.chances
            rows, chances = _distinct(rows, chances)
        elif k == 2:
            rows, chances = around(np.eye(2)), np.ones(len(PLANE_DIRECTIONS))
        test = self._learn(Directions.of(self.model, rows, hypothesis.columns), chances / chances.sum())
        return test if test.statistics(typical_fit(self.model), None).scores.df.max() > 0.5 else None

    def _learn(self, directions: Directions, chances: Floats, flip: bool = True) -> SubjectTest:
        return SubjectTest.learn(
            self.sample_fits, self.abundance, self.model, directions, chances, self.prior, flip
        )

    def _pools(self, test: SubjectTest) -> list[NullPool]:
        if not self.prior.df:
            return [NullPool(np.empty(0), 0.0)] * len(test.chances)
        genes, abundance, n_flips = self._to_flip
        return test.null_pools(genes, abundance, self.model, n_flips)

    @cached_property
    def _to_flip(self) -> tuple[Genes, Floats | None, int]:
        """The genes of the null, their abundance, and the number of flips."""
        n_draws = int(np.clip(DRAWS_PER_GENE * self.genes.n_genes, LEAST_DRAWS, MOST_DRAWS))
        n_flips = min(
            max(n_draws // self.genes.n_genes, LEAST_FLIPS), 2 ** (len(self.model.subjects) - 1) - 1, 500
        )
        genes, abundance = self.pooling.draw(self.genes, n_draws // n_flips + 100)
        return keep_fits(genes, self.model), abundance, n_flips


def _distinct(rows: Floats, chances: Floats) -> tuple[Floats, Floats]:
    """Few times cannot tell similar curves apart, and the first of them stands for the rest."""
    flat, merged = rows.reshape(-1, rows.shape[2]), np.zeros(len(rows))
    kept: list[int] = []
    alike = ((flat @ flat.T) ** 2).reshape(*rows.shape[:2] * 2).sum(axis=(1, 3))
    for candidate in np.flatnonzero(np.diagonal(alike) > 0.5).tolist():
        twins = [other for other in kept if alike[candidate, other] > SAME_CURVE * alike[candidate, candidate]]
        kept += [] if twins else [candidate]
        merged[twins[0] if twins else candidate] += chances[candidate]
    return rows[kept], merged[kept]


def around(plane: Floats) -> Floats:
    """Candidates all round the plane of two orthonormal rows."""
    return (PLANE_DIRECTIONS @ plane)[:, None]


def _capped(residual: Variances, df: Floats) -> Floats:
    """A variance cannot be known better than from all residuals together. limma caps its t tests so."""
    return np.minimum(residual.df, df.sum())


def _ask_all(
    fit: LinearFit, questions: Sequence[Callable[..., Any]], per_gene: tuple[Any, ...]
) -> tuple[Any, ...]:
    return fit.variance, fit.df, *(question(fit, own) for question, own in zip(questions, per_gene, strict=True))


def _residual(fit: LinearFit) -> tuple[Floats, Floats]:
    return fit.variance, fit.df


def _evidence(fit: LinearFit, test: SubjectTest, abundance: Floats | None) -> Floats:
    return test.evidence(test.statistics(fit, abundance))[:, 0]


def _test_block(
    hypothesis: Hypothesis,
    test: SubjectTest | None,
    pool: NullPool | None,
    fit: LinearFit,
    abundance: Floats | None,
) -> tuple[Floats, Floats, Floats | None]:
    """The sum of squares and its rank; then the p-value with subjects, or the best sum of squares of a search."""
    effects, own = fit.effects[:, hypothesis.columns], None
    if test is not None and pool is not None:
        seen = test.statistics(fit, abundance)
        own = pool.pvalues(test.evidence(seen)[:, 0], test.parametric(seen)[:, 0] if pool.weight < 1 else None)
    elif hypothesis.search is not None:
        own = hypothesis.search.best(effects)
    return squares(effects), fit.rank(hypothesis.columns), own


def _estimate_block(
    contrasts: Floats, test: SubjectTest | None, fit: LinearFit, abundance: Floats | None
) -> tuple[Floats, ...]:
    """Estimates and their unscaled variances; with subjects, also the variance between them and its df."""
    loadings = fit.loadings(contrasts)
    value = fit.estimate(loadings)
    unscaled = np.asfortranarray(np.broadcast_to(squares(loadings), value.shape))
    if test is None:
        return value, unscaled
    seen = test.statistics(fit, abundance)
    variance, df = test.variance(seen)
    return value, unscaled, variance * seen.variance[:, None], df
