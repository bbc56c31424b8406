"""What a backend is asked, and what it answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tsbridge._types import Bools, Floats, Ints


@dataclass(frozen=True)
class Problem:
    """Candidate models of the same samples.

    Candidate c is y = X b + Z u + e, where X is `fixed(c)` and Z is `random(c)`. Each group has its own
    u ~ N(0, sigma2 * relative_cov), with an unstructured covariance, and e ~ N(0, sigma2 / weight).
    """

    groups: Ints
    """Each sample's group, as codes from 0 that never fall."""
    common: Floats
    """Samples x columns: the fixed effects of every candidate."""
    terms: Floats
    """Candidates x samples x columns: each candidate's further fixed effects. There may be no columns."""
    effects: Floats | None = None
    """Candidates x samples x columns: Z, with its own intercept. None is a random intercept alone."""

    @property
    def n_candidates(self) -> int:
        return len(self.terms)

    @property
    def n_fixed(self) -> int:
        return self.common.shape[1] + self.terms.shape[2]

    @property
    def n_random(self) -> int:
        return 1 if self.effects is None else self.effects.shape[2]

    @cached_property
    def bounds(self) -> Ints:
        """Each group's first sample, and the end."""
        return np.searchsorted(self.groups, np.arange(self.groups[-1] + 2))

    @cached_property
    def columns(self) -> tuple[Floats, Bools]:
        """Samples x [Z X] x candidates, and which columns are the same in every candidate."""
        shape = self.terms.shape[:2]
        effects = np.ones((*shape, 1)) if self.effects is None else self.effects
        common = np.broadcast_to(self.common, (*shape, self.common.shape[1]))
        columns = np.dstack([effects, common, self.terms])
        return np.moveaxis(columns, 0, -1).copy(), (columns == columns[0]).all(axis=(0, 1))

    @cached_property
    def span(self) -> tuple[Floats, Floats]:
        """A basis of all the terms, samples x k, and their coordinates in it, candidates x terms x k."""
        flat = np.hstack(list(self.terms))
        basis, strength, _ = np.linalg.svd(flat, full_matrices=False)
        basis = basis[:, strength > 1e-10 * strength[0]]
        return basis, self.terms.transpose(0, 2, 1) @ basis

    def fixed(self, candidate: int) -> Floats:
        return np.column_stack([self.common, self.terms[candidate]])

    def random(self, candidate: int) -> Floats:
        return np.ones((len(self.groups), 1)) if self.effects is None else self.effects[candidate]


@dataclass(frozen=True)
class Optimum:
    """The maximum of the likelihood for each gene and candidate. All else follows from `relative_cov`."""

    loglik: Floats
    """Genes x candidates, with all constants, as lme4's `logLik`. NaN where there is no fit."""
    relative_cov: Floats
    """Genes x candidates x random x random: the covariance of the random effects over sigma2."""
    converged: Bools
    """Genes x candidates. A singular fit has converged."""

    @classmethod
    def blank(cls, shape: tuple[int, ...], n_random: int) -> Self:
        """No fit yet, for a backend to fill in."""
        return cls(np.full(shape, np.nan), np.full((*shape, n_random, n_random), np.nan), np.zeros(shape, bool))


def has_full_rank(columns: Floats) -> Bools:
    """For a matrix or a stack of them, whatever the scales of the columns."""
    added = np.abs(np.diagonal(np.linalg.qr(columns, mode="r"), axis1=-2, axis2=-1))
    return (added > 1e-12 * np.linalg.norm(columns, axis=-2)).all(axis=-1)


def standardise(columns: Floats) -> tuple[Floats, Floats]:
    """Orthogonal columns of mean square 1, and the matrix that turns their coefficients into those of `columns`.

    Each new column is made from the same one and those before it. A stack of matrices gives stacks.
    """
    basis, triangle = np.linalg.qr(columns)
    scale = np.sign(np.diagonal(triangle, axis1=-2, axis2=-1))[..., None, :] * np.sqrt(columns.shape[-2])
    return basis * scale, np.linalg.inv(triangle) * scale
