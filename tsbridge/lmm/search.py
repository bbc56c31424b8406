"""Choosing among candidate models by AIC, and refitting each gene's winner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tsbridge._types import Bools, Floats, Ints

from .backend import Backend
from .inference import Estimates, estimable, estimate
from .problem import Problem

TIE = 1e-6
"""AICs this close are equal, and the earlier candidate wins."""


@dataclass(frozen=True)
class Choice:
    family: Ints
    """Each gene's winning problem, or -1 where nothing could be fitted."""
    candidate: Ints
    aic: Floats
    able: Bools
    """Whether the gene has values enough for any candidate."""


@dataclass(frozen=True)
class Refit:
    estimates: Estimates
    relative_cov: Floats
    converged: Bools


def choose(values: Floats, weights: Floats | None, problems: Sequence[Problem], backend: Backend) -> Choice:
    """Compare by ML, since restricted likelihoods of different fixed effects are not comparable.

    Each term counts as two parameters: its coefficient, and the choice of its form.
    """
    n_genes = values.shape[1]
    family, candidate = np.full(n_genes, -1), np.zeros(n_genes, dtype=np.intp)
    aic, able = np.full(n_genes, np.inf), np.zeros(n_genes, dtype=bool)
    for index, problem in enumerate(problems):
        wanted = estimable(values, problem)
        able |= wanted.any(axis=1)
        loglik = backend.maximise(values, weights, problem, wanted, False).loglik
        best = np.fmax.reduce(loglik, axis=1)
        r = problem.n_random
        own = 2 * (problem.n_fixed + problem.terms.shape[2] + r * (r + 1) // 2 + 1 - best)
        wins = own < aic - TIE
        family[wins], aic[wins] = index, own[wins]
        candidate[wins] = np.argmax(loglik >= best[:, None] - TIE / 2, axis=1)[wins]
    return Choice(family, candidate, np.where(family < 0, np.nan, aic), able)


def refit(
    values: Floats, weights: Floats | None, problem: Problem, candidate: Ints, contrasts: Floats, backend: Backend
) -> Refit:
    """Each gene's own candidate, by REML."""
    wanted = np.zeros((len(candidate), problem.n_candidates), dtype=bool)
    own = np.arange(len(candidate)), candidate
    wanted[own] = True
    optimum = backend.maximise(values, weights, problem, wanted, True)
    relative_cov = optimum.relative_cov[own]
    estimates = estimate(values, weights, problem, candidate, relative_cov, contrasts, reml=True)
    return Refit(estimates, relative_cov, optimum.converged[own] & np.isfinite(estimates.sigma2))
