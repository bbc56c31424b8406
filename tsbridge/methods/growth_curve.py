"""Growth curves: each gene's best fractional polynomial under a mixed model (doi:10.1155/2011/261514).

    y = beta0 + beta1 x^power1 + beta2 x^power2 + covariates + u_subject + e

AIC chooses the powers under ML, and the winner is refitted by REML. The test of change is separate from the
fit, and pays for every curve that it looks at.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Bools, Floats, Ints
from tsbridge.curves.fractional import LARGEST_POWER, BoxCoxTime, subject_basis
from tsbridge.inference.lack_of_fit import lack_of_fit
from tsbridge.inference.pooled_fit import PooledFit, Question
from tsbridge.inference.status import Status
from tsbridge.linear.layout import Layout
from tsbridge.lmm.backend import Backend
from tsbridge.lmm.fits import Fits
from tsbridge.lmm.problem import Problem, beside, standardise
from tsbridge.lmm.selection import choose, fit_models


@dataclass(frozen=True)
class CurveFamily:
    """The candidate curves of one order."""

    powers: Floats
    problem: Problem
    contrasts: Floats
    """From the fitted coefficients to the level and those of `BoxCoxTime.terms`, then to the raw betas."""
    to_effects: Floats
    """From the fitted random effects to those of an intercept and `BoxCoxTime.terms`."""

    @classmethod
    def of(cls, layout: Layout, axis: BoxCoxTime, powers: Floats, random: str) -> Self:
        """`random` is "none", "intercept" or "curve". Samples are sorted by subject."""
        (n_curves, order), n_common = powers.shape, layout.nuisance.shape[1]
        terms = axis.terms(layout.times, powers)[:, layout.time_index]
        fixed, to_coefficients = standardise(beside(layout.nuisance, terms))
        curve = to_coefficients[:, [0, *range(n_common, n_common + order)]]
        at_zero = curve.copy()
        at_zero[:, 0] -= layout.covariates.mean(axis=0) @ to_coefficients[:, 1:n_common]
        raw = axis.to_raw(powers) @ at_zero
        effects: Floats | None = None
        to_effects = np.ones((n_curves, 1, 1))
        if random == "curve":
            effects, to_effects = subject_basis(terms)
        elif random == "none":
            effects, to_effects = terms[..., :0], to_effects[:, :0, :0]
        groups = np.zeros(layout.n_samples, dtype=np.intp) if layout.subject is None else layout.subject
        problem = Problem(groups, fixed[0, :, :n_common], fixed[..., n_common:], effects)
        return cls(powers, problem, np.hstack([curve, raw]), to_effects)


@dataclass(frozen=True)
class GrowthCurves:
    """Each gene's winner. A first-order curve has NaN in the places of the second term."""

    powers: Floats
    beta: Floats
    """On the raw powers of shifted time, with the covariates at 0."""
    coefficients: Floats
    """The level at average covariates, and the coefficients of `BoxCoxTime.terms`."""
    cov: Floats
    df: Floats
    """For a band: the least among the coefficients."""
    relative_cov: Floats
    """Of a subject's own intercept and coefficients, over the residual variance."""
    aic: Floats
    pval_nominal: Floats
    pval_wald: Floats
    sd_subject: Floats
    sd_residual: Floats
    singular: Bools
    status: Ints

    @classmethod
    def blank(cls, n_genes: int) -> Self:
        shapes = {"powers": (2,), "beta": (3,), "coefficients": (3,), "cov": (3, 3), "relative_cov": (3, 3)}
        kinds = {"singular": np.bool_, "status": np.int8}
        return cls(
            *(
                np.zeros(n_genes, kinds[name])
                if name in kinds
                else np.full((n_genes, *shapes.get(name, ())), np.nan)
                for name in (field.name for field in fields(cls))
            )
        )


def curve_lack_of_fit(
    fitted: PooledFit, layout: Layout, axis: BoxCoxTime, powers: Floats, chosen: Bools
) -> Question[Floats]:
    """For the `chosen` genes, whose curves have these `powers`."""
    keys = np.zeros(len(chosen), dtype=complex)
    keys.real[chosen], keys.imag[chosen] = np.nan_to_num(powers, nan=LARGEST_POWER + 1).T
    kind, kinds = pd.factorize(keys)
    distinct = np.column_stack([kinds.real, kinds.imag])
    terms = axis.terms(layout.time, np.where(distinct > LARGEST_POWER, np.nan, distinct)).mT
    return lack_of_fit(fitted, fitted.model.span("time"), terms, kind).then(lambda pval: pval[chosen])


def fit_curves(genes: GeneBlocks, families: Sequence[CurveFamily], backend: Backend) -> GrowthCurves:
    return genes.map(
        _fit_block,
        families,
        backend,
        label="growth curves",
        block_size=backend.block_size([family.problem for family in families]),
        processes=backend.processes,
    )


def _fit_block(
    values: Floats, weights: Floats | None, families: Sequence[CurveFamily], backend: Backend
) -> GrowthCurves:
    choice = choose(values, weights, [family.problem for family in families], backend)
    curves = GrowthCurves.blank(values.shape[1])
    curves.aic[:] = choice.aic
    curves.status[:] = np.where(choice.able, Status.NOT_CONVERGED, Status.TOO_FEW_VALUES)
    for family, fits in zip(families, choice.winners, strict=True):
        _fill(curves, fits, family, backend)
    return curves


def _fill(curves: GrowthCurves, fits: Fits, family: CurveFamily, backend: Backend) -> None:
    """Refit by REML the genes that one family won, and write their results."""
    genes, candidate, order, r = fits.gene, fits.candidate, family.powers.shape[1], family.problem.n_random
    size = order + 1
    fit, found = fit_models(fits, family.contrasts, size, True, backend)
    z = found.value / found.se
    curves.status[genes] = np.where(fit.converged, Status.OK, Status.NOT_CONVERGED)
    curves.powers[genes, :order] = family.powers[candidate]
    curves.coefficients[genes, :size] = found.value[:, :size]
    curves.cov[genes, :size, :size] = found.cov
    curves.df[genes] = found.df[:, :size].min(axis=1)
    curves.beta[genes, :size] = found.value[:, size : 2 * size]
    curves.pval_wald[genes] = 2 * special.ndtr(-np.minimum(np.abs(z[:, size + 1]), np.abs(z[:, size + order])))
    curves.pval_nominal[genes] = _joint_test(z[:, -order:], found.df[:, -order:])
    curves.sd_residual[genes] = np.sqrt(found.sigma2)
    if r:
        to_effects = family.to_effects[candidate]
        curves.relative_cov[genes, :r, :r] = to_effects @ fit.relative_cov @ to_effects.mT
        curves.sd_subject[genes] = np.sqrt(found.sigma2 * np.einsum("gaa->g", fit.relative_cov))
        curves.singular[genes] = found.singular


def _joint_test(t: Floats, df: Floats) -> Floats:
    """The F test of one or two independent contrasts, with their df combined as by Fai and Cornelius (1996)."""
    if t.shape[1] == 1:
        return 2 * special.stdtr(df[:, 0], -np.abs(t[:, 0]))
    least = np.minimum(df[:, 0], df[:, 1])
    with np.errstate(divide="ignore", invalid="ignore"):
        joint = np.where(least > 2, 2 + 2 / (1 / (df[:, 0] - 2) + 1 / (df[:, 1] - 2)), least)
    return np.exp(-joint / 2 * np.log1p((t[:, 0] ** 2 + t[:, 1] ** 2) / joint))
