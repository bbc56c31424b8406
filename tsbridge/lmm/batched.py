"""The default backend: compiled Newton steps on 16 fits at a time."""

import functools
import itertools

import numpy as np

from tsbridge._types import Bools, Floats

from .backend import Backend
from .derivatives import Slopes
from .lanes import LaneArray, count_batches
from .likelihood import list_fits
from .newton import Path, maximise_batches
from .problem import Optimum, Problem
from .shortlist import shortlist


def maximise(values: Floats, weights: Floats | None, problem: Problem, wanted: Bools, reml: bool) -> Optimum:
    r = problem.n_random
    shares_covariance = problem.effects is None or r == 0
    if shares_covariance and not reml and problem.n_candidates > 1 and problem.terms.shape[2] in (1, 2):
        # The list is drawn up among all candidates, so it serves only genes that want them all.
        wanted = wanted & (shortlist(values, weights, problem) | ~wanted.all(axis=1, keepdims=True))
    gene, candidate = np.divmod(np.flatnonzero(wanted), problem.n_candidates)
    n_batches = count_batches(len(gene))
    found, factors = LaneArray.zeros(n_batches, 3), LaneArray.zeros(n_batches, r, r)
    fits, batch = list_fits(values, weights, problem, gene, candidate)
    slopes = Slopes.of(problem, all_rows=reml)
    maximise_batches(fits, batch, slopes, Path.of(r), starting_rays(r), reml, found, factors)

    deviance, converged, df = found.by_fit(len(gene)).T
    loglik = -0.5 * (deviance + df * (1 + np.log(2 * np.pi / df)))
    if weights is not None:
        loglik += 0.5 * np.log(np.where(np.isnan(values), 1, weights)).sum(axis=0)[gene]
    factor = factors.by_fit(len(gene))
    optimum = Optimum.blank(wanted.shape, r)
    optimum.loglik[gene, candidate] = loglik
    optimum.relative_cov[gene, candidate] = np.einsum("fak,fbk->fab", factor, factor)
    optimum.converged[gene, candidate] = converged > 0
    return optimum


@functools.cache
def starting_rays(n_random: int) -> Floats:
    """Factors to scan along: a sphere, and needles along each axis and each diagonal between two axes.

    Local optima are nearly always singular, and differ in the direction that keeps its variance.
    """
    sphere = np.eye(n_random)
    diagonals = [(a + sign * b) / np.sqrt(2) for a, b in itertools.combinations(sphere, 2) for sign in (1, -1)]
    needles = [np.outer(axis, axis) + 0.03 * sphere for axis in (*sphere, *diagonals)]
    return np.array([sphere, *needles] if n_random > 1 else [sphere])


BACKEND = Backend(maximise)
