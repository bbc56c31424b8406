"""Fits by statsmodels' MixedLM."""

import warnings
from dataclasses import dataclass

import numpy as np
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams

from tsbridge._errors import TsbridgeError
from tsbridge._types import Bools, Floats

from .backend import Backend
from .problem import Optimum, Problem

# MixedLM inverts the covariance, so its likelihood is noise once that is singular to working precision.
# A start of 1 must be avoided too: the first step of a search has length 1, and lands on that noise.
_STARTS = (0.4, 6.0, 0.03)
_FLAT = 2e-3


@dataclass(frozen=True)
class _Fit:
    loglik: float
    relative_cov: Floats
    converged: bool


def maximise(values: Floats, weights: Floats | None, problem: Problem, wanted: Bools, reml: bool) -> Optimum:
    optimum = Optimum.blank(wanted.shape, problem.n_random)
    for gene, candidate in np.argwhere(wanted):
        seen = ~np.isnan(values[:, gene])
        y, fixed = values[seen, gene], problem.fixed(candidate)[seen]
        residuals = y - fixed @ np.linalg.lstsq(fixed, y)[0]
        scale = np.sqrt(np.mean(residuals**2))
        if not 0 < scale < np.inf:
            continue
        with warnings.catch_warnings(action="ignore"):
            model = MixedLM(residuals / scale, fixed, problem.groups[seen], problem.random(candidate)[seen])
            fit = _best_fit(model, reml)
        if fit is not None:
            optimum.loglik[gene, candidate] = fit.loglik - (len(y) - reml * problem.n_fixed) * np.log(scale)
            optimum.relative_cov[gene, candidate] = fit.relative_cov
            optimum.converged[gene, candidate] = fit.converged
    return optimum


def _best_fit(model: MixedLM, reml: bool) -> _Fit | None:
    """Try one start after another, until the best fit so far has converged."""
    best = None
    for start in _STARTS:
        fit = _fit(model, reml, start * np.eye(model.k_re))
        if fit is not None and (best is None or fit.loglik > best.loglik - 1e-6 * fit.converged):
            best = fit
        if best is not None and best.converged:
            break
    return best


def _fit(model: MixedLM, reml: bool, start: Floats) -> _Fit | None:
    params = MixedLMParams.from_components(np.zeros(model.k_fe), cov_re=start)
    try:
        result = model.fit(params, reml=reml, method="bfgs", gtol=1e-6, maxiter=300, full_output=True)
    except np.linalg.LinAlgError:
        return None
    if not np.isfinite(result.llf):
        return None
    # BFGS also gives up when rounding hides any further gain, which is as good as convergence.
    slope = np.abs(result.hist[-1]["gopt"]).max() * model.n_totobs
    return _Fit(result.llf, np.asarray(result.cov_re_unscaled), bool(result.converged or slope < _FLAT))


def check(weighted: bool) -> None:
    if weighted:
        raise TsbridgeError(
            "backend='statsmodels' cannot use weights, since MixedLM has none. "
            "Use backend='batched' or 'lme4', or pass weights=None."
        )


BACKEND = Backend(maximise, check, processes=True, fits_per_block=50)
