"""The default backend: compiled Newton steps on 16 fits at a time."""

import itertools

import numpy as np

from tsbridge._types import Bools, Floats

from .backend import Backend
from .derivatives import Slopes
from .lane_array import LaneArray
from .likelihood import list_fits
from .newton import Path, maximise_batches
from .problem import Optimum, Problem
from .shortlist import shortlist

FEW_GROUPS = 16
FEW_SPARE_VALUES = 20


def maximise(values: Floats, weights: Floats | None, problem: Problem, wanted: Bools, reml: bool) -> Optimum:
    r = problem.n_random
    shares_covariance = problem.effects is None or r == 0
    if shares_covariance and not reml and problem.n_candidates > 1 and problem.terms.shape[2] in (1, 2):
        # The list is drawn up among all candidates, so it serves only genes that want them all.
        wanted = wanted & (shortlist(values, weights, problem) | ~wanted.all(axis=1, keepdims=True))
    gene, candidate = np.divmod(np.flatnonzero(wanted), problem.n_candidates)
    found, factors = LaneArray.for_fits(len(gene), 3), LaneArray.for_fits(len(gene), r, r)
    fits, batch = list_fits(values, weights, problem, gene, candidate, reml=reml)
    slopes = Slopes.of(problem, all_rows=reml)
    maximise_batches(fits, batch, slopes, Path.of(r), *starting_rays(problem), found, factors)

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


def starting_rays(problem: Problem) -> tuple[Floats, Floats]:
    """Factors to scan along, and for each the number of values below which a fit needs it.

    Every fit starts from a sphere. Local optima arise where groups or spare values are few. They are nearly
    always singular, and differ in the directions that keep their variance, so such fits also start from needles
    along the axes and diagonals, and the poorest also from the discs across them.
    """
    r, sizes = problem.n_random, np.diff(problem.bounds)
    sphere, absorbed = np.eye(r), np.minimum(sizes, r).sum()
    diagonals = [(a + sign * b) / np.sqrt(2) for a, b in itertools.combinations(sphere, 2) for sign in (1, -1)]
    needles = [np.outer(axis, axis) for axis in (*sphere, *diagonals)] if r > 1 else []
    # Unequal groups count for fewer than they are.
    few = np.inf if sizes.sum() ** 2 / (sizes**2).sum() < FEW_GROUPS else absorbed + FEW_SPARE_VALUES
    rays = [(sphere, np.inf), *((needle + 0.03 * sphere, few) for needle in needles)]
    if r > 2:
        rays += [(1.03 * sphere - needle, absorbed + FEW_SPARE_VALUES / 2) for needle in needles]
    return np.array([ray for ray, _ in rays]), np.array([below for _, below in rays], dtype=np.float64)


BACKEND = Backend(maximise)
