"""Choosing among candidate models by AIC, and refitting each gene's winner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tsbridge._types import Bools, Floats

from .backend import Backend
from .fits import Fits, Optimum
from .inference import MixedEstimates, estimate
from .problem import Problem
from .rank import estimable
from .shortlist import shortlist

TIE = 1e-6
"""AICs this close are equal, and the earlier candidate wins."""


@dataclass(frozen=True)
class Choice:
    winners: list[Fits]
    """For each problem, the genes that it won and their candidates."""
    aic: Floats
    """NaN where nothing could be fitted."""
    able: Bools
    """Whether the gene has values enough for any candidate."""


def choose(values: Floats, weights: Floats | None, problems: Sequence[Problem], backend: Backend) -> Choice:
    """Compare by ML, since restricted likelihoods of different fixed effects are not comparable.

    Each term counts as two parameters: its coefficient, and the choice of its form.
    """
    n_genes, leaders = values.shape[1], []
    family, aic, able = np.full(n_genes, -1), np.full(n_genes, np.inf), np.zeros(n_genes, dtype=bool)
    for index, problem in enumerate(problems):
        block, r = Fits.of(problem, values, weights, compiled=backend.batched), problem.n_random
        wanted = estimable(block)
        able |= wanted.any(axis=0)
        if backend.batched and problem.is_intercept and problem.n_candidates > 1:
            # The list is drawn up among all candidates, so it serves only genes that want them all.
            wanted &= shortlist(block) | ~wanted.all(axis=0)
        fits = block.where(wanted)
        loglik = backend.maximise(fits, False).loglik
        best, first = np.full(n_genes, np.nan), np.full(n_genes, problem.n_candidates)
        np.fmax.at(best, fits.gene, loglik)
        ties = loglik >= best[fits.gene] - TIE / 2
        np.minimum.at(first, fits.gene[ties], fits.candidate[ties])
        leaders.append(fits.only(fits.candidate == first[fits.gene]))
        own = 2 * (problem.n_fixed + problem.terms.shape[2] + r * (r + 1) // 2 + 1 - best)
        wins = own < aic - TIE
        family[wins], aic[wins] = index, own[wins]
    winners = [fits.only(family[fits.gene] == index) for index, fits in enumerate(leaders)]
    return Choice(winners, np.where(family < 0, np.nan, aic), able)


def fit_models(
    fits: Fits, contrasts: Floats, n_joint: int, reml: bool, backend: Backend
) -> tuple[Optimum, MixedEstimates]:
    optimum = backend.maximise(fits, reml)
    found = estimate(fits, optimum.relative_cov, contrasts, n_joint, reml)
    return replace(optimum, converged=optimum.converged & np.isfinite(found.sigma2)), found
