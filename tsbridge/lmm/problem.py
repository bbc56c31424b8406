"""The models that a backend is to fit."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from tsbridge._types import Bools, Floats, Ints

from .strata import Strata

T = TypeVar("T")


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
    _memory: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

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

    @property
    def is_intercept(self) -> bool:
        """Whether the random part is an intercept or nothing, and so the same for all candidates."""
        return self.effects is None or self.n_random == 0

    @cached_property
    def columns(self) -> Floats:
        """Candidates x samples x [Z X]."""
        effects = np.ones((*self.terms.shape[:2], 1)) if self.effects is None else self.effects
        return np.dstack([effects, beside(self.common, self.terms)])

    @cached_property
    def strata(self) -> Strata:
        return Strata(self.widest.fixed(0), self.bounds if self.n_random else self.bounds[:1])

    @cached_property
    def widest(self) -> "Problem":
        """One model whose terms are an orthonormal basis of all the candidates', with the first one's Z."""
        basis, strength, _ = np.linalg.svd(np.hstack(list(self.terms)), full_matrices=False)
        basis = basis[:, strength > 1e-10 * strength.max(initial=0)]
        return replace(self, terms=basis[None], effects=None if self.effects is None else self.effects[:1])

    def fixed(self, candidate: int) -> Floats:
        return np.column_stack([self.common, self.terms[candidate]])

    def random(self, candidate: int) -> Floats:
        return np.ones((len(self.groups), 1)) if self.effects is None else self.effects[candidate]

    def remember(self, compute: Callable[["Problem"], T]) -> T:
        """What follows from the models alone is computed for the first block of genes only."""
        if compute not in self._memory:
            self._memory[compute] = compute(self)
        return self._memory[compute]


def beside(common: Floats, terms: Floats) -> Floats:
    """The common columns, then the terms, for each candidate."""
    return np.dstack([np.broadcast_to(common, (len(terms), *common.shape)), terms])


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
