"""Which candidates a gene's values can determine."""

import numpy as np

from tsbridge._types import Bools, Floats, Ints

from .fits import Fits
from .problem import Problem


def estimable(block: Fits) -> Bools:
    """Candidates x genes: whether a gene's values determine X's coefficients, with a degree of freedom left."""
    problem, enough = block.problem, block.n_values > block.problem.n_fixed
    able = np.tile(enough, (problem.n_candidates, 1))
    doubtful = np.flatnonzero(enough & (block.n_values < len(block.values)))
    seen = 1.0 - np.isnan(block.values[:, doubtful])
    if problem.n_candidates > 1 and len(doubtful):
        # Values that determine the widest model determine every candidate.
        left = ~_has_full_rank(problem.widest.fixed(0), seen)
        doubtful, seen = doubtful[left], seen[:, left]
    for candidate in range(problem.n_candidates if len(doubtful) else 0):
        able[candidate, doubtful] = _has_full_rank(problem.fixed(candidate), seen)
    return able


def spare_df(block: Fits) -> Ints:
    """For each gene, the fewest values that are left over to estimate the noise, whatever the random effects.

    With none, the curve and the groups' effects can pass through every value, and the likelihood has no maximum.
    """
    problem, gappy = block.problem, block.n_values < len(block.values)
    spare = _spare_df(problem, np.diff(problem.bounds)[:, None]).repeat(len(gappy))
    if gappy.any():
        seen = ~np.isnan(block.values[:, gappy])
        spare[gappy] = _spare_df(problem, np.add.reduceat(seen, problem.bounds[:-1], dtype=np.intp))
    return spare


def _spare_df(problem: Problem, visits: Ints) -> Ints:
    """`visits` is groups x genes."""
    r, spare = problem.n_random, visits.sum(axis=0) - problem.n_fixed
    n_fixed = problem.remember(_rank_within) + 1 if r == 1 else problem.n_fixed
    # A covariance of rank k takes up k values of each group and k coefficients, and can turn in k (r - k) ways.
    for k in range(1, r + 1):
        left = np.maximum(visits - k, 0).sum(axis=0)
        own = np.minimum(spare, left - (n_fixed - k) - k * (r - k))
        spare = np.where((left == 0) & (k == r), spare, own)  # the random effects then stand in for the noise
    return spare


def _rank_within(problem: Problem) -> int:
    """How many of the fixed effects vary within groups."""
    steps = np.diff(problem.fixed(0), axis=0) * (np.diff(problem.groups) == 0)[:, None]
    return int(np.linalg.matrix_rank(steps, tol=1e-8))


@np.errstate(divide="ignore", invalid="ignore")
def _has_full_rank(design: Floats, seen: Floats) -> Bools:
    n, p = design.shape
    cross = ((design[:, :, None] * design[:, None]).reshape(n, -1).T @ seen).reshape(p, p, -1)
    size = np.trace(cross)
    for column in range(p):
        later = cross[column + 1 :, column]
        cross[column + 1 :, column + 1 :] -= later[:, None] * (later / cross[column, column])
    return (np.diagonal(cross) > 1e-11 * size[:, None]).all(axis=1)
