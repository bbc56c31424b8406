"""What a backend is asked, and what it answers."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from tsbridge._types import Bools, Floats, Ints

from .problem import Problem
from .vectors import WIDTH, Lanes, can_compile, span


@dataclass(frozen=True)
class Fits:
    """Fits to make in a block of genes, each of one gene to one candidate. They are listed by candidate."""

    problem: Problem
    values: Floats
    """Samples x genes. NaN is a missing value."""
    weights: Floats | None
    n_values: Ints
    """Of each gene."""
    compiled: bool
    """Whether to use `lanes`."""
    shrunk: Floats
    """The rows of `Strata` x genes, or no rows if no gene is plain."""
    gene: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    candidate: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.intp))

    @classmethod
    def of(cls, problem: Problem, values: Floats, weights: Floats | None, *, compiled: bool = True) -> Self:
        """With none listed yet."""
        missing, compiled = np.isnan(values), compiled and can_compile()
        n_values = np.full(values.shape[1], len(values)) - (missing.sum(axis=0) if missing.any() else 0)
        any_plain = compiled and weights is None and problem.is_intercept and (n_values == len(values)).any()
        shrunk = problem.strata.shrink(values) if any_plain else values[:0]
        return cls(problem, values, weights, n_values, compiled, shrunk)

    def __len__(self) -> int:
        return len(self.gene)

    def where(self, wanted: Bools) -> Self:
        """From candidates x genes."""
        candidate, gene = np.divmod(np.flatnonzero(wanted), wanted.shape[1])
        return replace(self, gene=gene, candidate=candidate)

    def only(self, some: Bools | Ints) -> Self:
        return replace(self, gene=self.gene[some], candidate=self.candidate[some])

    def by_kind(self, of_plain: Any, of_others: Any) -> Iterator[tuple["Batches", Any]]:
        """The fits of plain genes and then the others, if there are any, each with what is given for them.

        Plain genes share one covariance up to lambda: they are complete, unweighted, and have no random slopes.
        """
        plain = (self.n_values[self.gene] == len(self.values)) & (self.shrunk.size > 0)
        for some, given in (plain, of_plain), (~plain, of_others):
            if some.any():
                yield Batches(self, np.flatnonzero(some)), given


class Batch(NamedTuple):
    fit: Lanes
    gene: Lanes
    candidate: int


class Batches:
    """Some of the fits, one in each lane. A batch has one candidate, whose last fit is repeated to fill it."""

    def __init__(self, fits: Fits, some: Ints) -> None:
        counts = np.bincount(fits.candidate[some])
        width, ends = WIDTH if fits.compiled else counts.max(), np.cumsum(counts)
        self.candidate, turn = np.nonzero(np.arange(0, counts.max(), width) < counts[:, None])
        first = (ends - counts)[self.candidate] + turn * width
        self.fit = some[np.minimum(first[:, None] + np.arange(width), ends[self.candidate, None] - 1)]
        self.gene = fits.gene[self.fit]

    def __iter__(self) -> Iterator[Batch]:
        for index in span(self.candidate.shape[0]):
            yield Batch(self.fit[index], self.gene[index], self.candidate[index])


@dataclass(frozen=True)
class Optimum:
    """The maximum of the likelihood for each fit. All else follows from `relative_cov`."""

    loglik: Floats
    """With all constants, as lme4's `logLik`. NaN where the fit failed."""
    relative_cov: Floats
    """Fits x random x random: the covariance of the random effects over sigma2."""
    converged: Bools
    """A singular fit has converged."""

    @classmethod
    def blank(cls, n_fits: int, n_random: int) -> Self:
        """For a backend to fill in."""
        return cls(np.full(n_fits, np.nan), np.full((n_fits, n_random, n_random), np.nan), np.zeros(n_fits, bool))
