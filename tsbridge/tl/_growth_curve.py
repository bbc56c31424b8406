from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.courses import Course
from tsbridge._adata.expression import weights_layer
from tsbridge._adata.fitted_curves import triangle_columns
from tsbridge._adata.gene_test import Outcome, Task, run_gene_test
from tsbridge._errors import NotApplicableError, require_choice, require_level, warn
from tsbridge._types import Floats, Ints
from tsbridge.curves.fractional import (
    POWERS,
    candidate_curves,
    candidate_terms,
    check_powers,
    choose_orders,
)
from tsbridge.inference.status import Status
from tsbridge.lmm.backend import load_backend
from tsbridge.methods.growth_curve import Curves, Family, fit_curves, missed_turns
from tsbridge.stats.change import search_test
from tsbridge.stats.curve_shape import SHAPES, TURNS


def growth_curve(
    adata: AnnData,
    *,
    order: Literal["auto", 1, 2] = "auto",
    random: Literal["auto", "intercept", "curve"] = "auto",
    shift: float | Literal["auto"] = "auto",
    backend: Literal["batched", "lme4", "statsmodels"] = "batched",
    test: Literal["calibrated", "wald"] = "calibrated",
    moderate: bool = True,
    powers: Sequence[float] = POWERS,
    alpha: float = 0.05,
    weights: str | None = "auto",
    layer: str | None = None,
    mask_var: str | ArrayLike | None = None,
    n_tests: int | None = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Fit each gene's best fractional polynomial of time, allowing for subjects and missed visits.

    For subject i at time t, with x = t + shift::

        y = beta0 + beta1 x^power1 + beta2 x^power2 + covariates + u_i + e

    A power of 0 means log x, and a repeated power multiplies the second term by log x. AIC chooses the powers
    under ML, and the winner is refitted by REML. Without subjects the fit is least squares. The method is
    that of the paper *A growth curve model with fractional polynomials for analysing incomplete
    time-course data in microarray gene expression studies*.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with a declared design. Each group is fitted apart.
    order
        1 or 2 terms. ``"auto"`` tries both from 5 distinct times, if the median subject has 4 visits (without
        subjects, if there are 8 samples), and otherwise one.
    random
        ``"intercept"``: subjects are parallel. ``"curve"``: each has its own intercept and coefficients, with
        an unstructured covariance. ``"auto"`` fits the first, and tests allowing for subjects who differ.
    shift
        Added to the times. If any is not positive, ``"auto"`` moves the first to the size of the first gap.
    backend
        What maximises the likelihoods. All give the same results, at very different speeds.
    test
        ``"calibrated"`` corrects for the search among curves. ``"wald"`` is the paper's rule, z tests of the
        winner's betas, which gives far too many false discoveries and is there to reproduce it.
    moderate
        Whether the calibrated test shares information on variances between genes.
    powers
        The powers to choose from.
    alpha
        A gene whose ``padj`` is above this has the shape ``flat``.
    weights
        A layer of precision weights. ``"auto"`` takes those that :func:`tsbridge.pp.normalize` made, if any.
    layer
        The values to use, if not ``X``.
    mask_var
        The genes to fit: a Boolean for each, or the name of such a column of ``.var``.
    n_tests
        The number of tests to adjust for. By default, the most genes that any stored test saw.
    n_jobs
        Workers; by default, all cores.
    key_added
        The name of the result, ``"growth_curve"`` by default.
    copy
        Whether to return a changed copy and leave `adata` alone.

    Returns
    -------
    Writes these slots, with ``<key>_<group>`` for ``<key>`` where there are groups:

    ``.varm[key]``
        ``pval``, ``padj``, ``shape``, ``max_change``, ``peak_time``, ``power1``, ``power2``, ``beta0`` to
        ``beta2``, ``aic``, ``pval_nominal``, ``sd_subject``, ``sd_residual``, ``singular``, ``missed_turn``,
        ``n_obs``, ``status``.
    ``.varm[key + "_fit"]``
        What :func:`tsbridge.get.curves` and :func:`tsbridge.get.subject_curves` need.
    ``.var``
        ``<key>_pval``, ``_padj``, ``_shape``, ``_max_change``, ``_peak_time``, ``_power1``,
        ``_power2`` and ``_status``.
    ``.uns[key]``
        The parameters, and for each group the shift, orders and random effects that were used.
    """
    require_choice("order", order, ("auto", 1, 2))
    require_choice("random", random, ("auto", "intercept", "curve"))
    require_choice("test", test, ("calibrated", "wald"))
    require_level("alpha", alpha)
    options = _Options(order, random, shift, backend, test, moderate, check_powers(powers).tolist(), alpha)
    load_backend(backend, weighted=weights_layer(adata, weights, layer) is not None)
    return run_gene_test(
        adata,
        options.compute,
        method="growth_curve",
        params=asdict(options),
        headline=["shape", "max_change", "peak_time", "power1", "power2"],
        min_times=3,
        check=options.check,
        layer=layer,
        weights=weights,
        mask_var=mask_var,
        n_tests=n_tests,
        n_jobs=n_jobs,
        key_added=key_added,
        copy=copy,
    )


@dataclass(frozen=True)
class _Options:
    order: int | str
    random: str
    shift: float | str
    backend: str
    test: str
    moderate: bool
    powers: list[float]
    alpha: float

    def check(self, course: Course) -> None:
        layout = course.layout
        candidates = candidate_curves(layout, self.order, self.shift, self.powers)[1]
        if not candidates:
            raise NotApplicableError(
                f"The {layout.n_samples} samples{course.where} cannot support a growth curve of order "
                f"{choose_orders(layout, self.order)[0]} with {layout.covariates.shape[1]} covariate columns."
            )
        visits = candidates[-1].shape[1] + 2
        counts = np.zeros(0) if layout.subject is None else np.bincount(layout.subject)
        if self.random == "curve" and (len(counts) < 3 or counts.max() < visits):
            raise NotApplicableError(
                f"random='curve' needs at least 3 subjects{course.where}, and one with {visits} visits or more."
            )

    def compute(self, task: Task) -> Outcome:
        layout = task.layout
        axis, candidates = candidate_curves(layout, self.order, self.shift, self.powers)
        random = "none" if layout.n_subjects < 2 else self.random.replace("auto", "intercept")
        name = "batched" if random == "none" else self.backend
        if name != self.backend:
            warn(f"With no subjects{task.course.where}, the fit is least squares and needs no {self.backend}.")
        families = [Family.of(layout, axis, powers, random) for powers in candidates]
        backend = load_backend(name, weighted=False)
        curves = fit_curves(task.genes, layout, families, backend)
        info = {**asdict(axis), "orders": [p.shape[1] for p in candidates], "random": random, "backend": name}
        pval = curves.pval_wald
        if self.test == "calibrated":
            result = search_test(
                task.population,
                layout,
                candidate_terms(layout, self.order, self.shift, self.powers),
                task.pooling(self.moderate),
                subjects_differ=self.random != "intercept",
                any_shape=self.order == "auto" and tuple(self.powers) == POWERS,
            )
            pval, info = task.pick(result.pval), {**result.info, **info}
        pval = np.where(curves.status == Status.OK, pval, np.nan)
        n_random = max(family.problem.n_random for family in families)
        padj, bent = task.adjust(pval), []
        if self.order == "auto" and self.test == "calibrated" and info["orders"] == [1]:
            # The test also finds genes that rise and fall, which no first-order curve can describe.
            second = candidate_curves(layout, 2, self.shift, self.powers)[1]
            bent = [Family.of(layout, axis, powers, random.replace("curve", "intercept")) for powers in second]
        turns = missed_turns(curves, padj <= self.alpha, task.genes, layout, bent, backend)
        return Outcome(self.columns(curves, pval, padj, turns), curves.status, _fit(curves, n_random), info)

    def columns(self, curves: Curves, pval: Floats, padj: Floats, turns: Ints) -> dict[str, object]:
        plain = ("aic", "pval_nominal", "sd_subject", "sd_residual", "singular")
        return {
            "pval": pval,
            "padj": padj,
            "shape": pd.Categorical.from_codes(np.where(padj <= self.alpha, curves.shape, 0), SHAPES),
            "max_change": curves.max_change,
            "peak_time": curves.peak_time,
            **{f"power{term + 1}": curves.powers[:, term].copy() for term in range(2)},
            **{f"beta{term}": curves.beta[:, term].copy() for term in range(3)},
            **{name: getattr(curves, name) for name in plain},
            "missed_turn": pd.Categorical.from_codes(turns, TURNS),
        }


def _fit(curves: Curves, n_random: int) -> dict[str, Floats]:
    return {
        **dict(zip(("level", "term1", "term2"), curves.coefficients.T.copy(), strict=True)),
        **triangle_columns("cov", curves.cov),
        "df": curves.df,
        **triangle_columns("ratio", curves.relative_cov[:, :n_random, :n_random]),
    }
