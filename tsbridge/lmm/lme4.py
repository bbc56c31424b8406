"""Fits by R's lme4. The loop over a block is `fit_block` in `r_scripts/inst/python/lme4.R`."""

import numpy as np

from tsbridge._types import Bools, Floats
from tsbridge.r import session
from tsbridge.r.arrays import array_from_r, array_to_r
from tsbridge.r.objects import Kind, RObject

from .backend import Backend
from .problem import Optimum, Problem


def maximise(values: Floats, weights: Floats | None, problem: Problem, wanted: Bools, reml: bool) -> Optimum:
    if not wanted.any():
        return Optimum.blank(wanted.shape, problem.n_random)
    fixed, random = (
        RObject(Kind.LIST, [array_to_r(columns(candidate)) for candidate in range(problem.n_candidates)])
        for columns in (problem.fixed, problem.random)
    )
    # A worker on another machine may lack what the caller has.
    session.require_package("lme4")
    fits = session.call(
        "fit_block",
        array_to_r(values),
        None if weights is None else array_to_r(weights),
        array_to_r(problem.groups),
        fixed,
        random,
        array_to_r(wanted),
        array_to_r(reml),
    )
    parts = session.fetch(fits).items()
    return Optimum(**{name: np.ascontiguousarray(array_from_r(part)) for name, part in parts.items()})


def check(weighted: bool) -> None:
    session.require_package("lme4")


BACKEND = Backend(maximise, check, processes=True, fits_per_block=200)
