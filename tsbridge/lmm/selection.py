"""Choosing among candidate models by AIC, and refitting each gene's winner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tsbridge._types import Bools, Floats, Ints

from .backend import Backend
from .fits import Fits, Optimum
from .inference import MixedEstimates, estimate
from .problem import Problem
from .rank import estimable, spare_df
from .shortlist import shortlist

TIE = 1e-6
"""AICs this close are equal, and the earlier candidate wins."""


@dataclass(frozen=True)
class Choice:
    winners: list[Fits]
    """For each problem, the genes that it won and their candidates."""
    aic: Floats
    """NaN where nothing could be fitted, or the likelihood has no maximum."""
    able: Bools
    """Whether the gene has values enough for any candidate."""


def choose(values: Floats, weights: Floats | None, problems: Sequence[Problem], backend: Backend) -> Choice:
    """Compare by ML, since restricted likelihoods of different fixed effects are not comparable.

    The first problem is the simplest, and a later one needs two residual degrees of freedom to be judged by.
    """
    blocks = [Fits.of(problem, values, weights, compiled=backend.batched) for problem in problems]
    possible, is_bounded = estimable(blocks[0]), spare_df(blocks[0]) >= 1
    candidate, aic = _best(blocks[0], possible & is_bounded, backend)
    family, able = np.where(np.isnan(aic), -1, 0), np.asarray(possible.any(axis=0))
    for index, block in enumerate(blocks[1:], 1):
        own, own_aic = _best(block, estimable(block) & (spare_df(block) >= 2), backend)
        wins = own_aic < np.nan_to_num(aic, nan=np.inf) - TIE
        family[wins], candidate[wins], aic[wins] = index, own[wins], own_aic[wins]
    # Where the likelihood has no maximum, only rounding could choose, so the first candidate stands.
    unranked = np.flatnonzero(able & ~is_bounded)
    family[unranked], candidate[unranked] = 0, possible[:, unranked].argmax(axis=0)
    winners = [
        block.where((family == index) & (candidate == np.arange(block.problem.n_candidates)[:, None]))
        for index, block in enumerate(blocks)
    ]
    return Choice(winners, aic, able)


def _best(block: Fits, wanted: Bools, backend: Backend) -> tuple[Ints, Floats]:
    """Each gene's candidate and its AIC, in which a term counts twice: its coefficient, and the choice of form."""
    problem, r, n_genes = block.problem, block.problem.n_random, wanted.shape[1]
    if backend.batched and problem.is_intercept and problem.n_candidates > 1:
        # The list is drawn up among all candidates, so it serves only genes that want them all.
        wanted &= shortlist(block) | ~wanted.all(axis=0)
    fits = block.where(wanted)
    loglik = backend.maximise(fits, False).loglik
    best, first = np.full(n_genes, np.nan), np.full(n_genes, problem.n_candidates)
    np.fmax.at(best, fits.gene, loglik)
    ties = loglik >= best[fits.gene] - TIE / 2
    np.minimum.at(first, fits.gene[ties], fits.candidate[ties])
    return first, 2 * (problem.n_fixed + problem.terms.shape[2] + r * (r + 1) // 2 + 1 - best)


def fit_models(
    fits: Fits, contrasts: Floats, n_joint: int, reml: bool, backend: Backend
) -> tuple[Optimum, MixedEstimates]:
    optimum = backend.maximise(fits, reml)
    found = estimate(fits, optimum.relative_cov, contrasts, n_joint, reml)
    return replace(optimum, converged=optimum.converged & np.isfinite(found.sigma2)), found
