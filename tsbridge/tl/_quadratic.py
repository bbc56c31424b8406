from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.courses import Course
from tsbridge._adata.fitted_curves import triangle_columns
from tsbridge._adata.gene_test import require_residual, run_gene_test
from tsbridge._adata.options import require_count, stored_seed
from tsbridge._adata.task import Outcome, Task
from tsbridge._errors import NotApplicableError, require_choice, require_level
from tsbridge._types import Seed
from tsbridge.curves.time_scale import TIME_TRANSFORMS, auto_shift, evenest_transform, transform_time
from tsbridge.inference.null_bootstrap import bootstrap_pvalues
from tsbridge.inference.westfall_young import westfall_young
from tsbridge.linear.layout import Layout
from tsbridge.linear.model import LinearModel
from tsbridge.methods.change import change_hypothesis
from tsbridge.methods.quadratic import PATTERNS, Parabola, quadratic_tests, step_down, with_other

OTHER_SHARE = 0.2
"""Of `alpha0`: the level at which lack of fit, or a change of any shape, overrules the parabola's own test."""


@each_cell_type
def quadratic(
    adata: AnnData,
    *,
    time_transform: Literal["auto", "log", "log1p", "sqrt"] | None = "auto",
    alpha0: float = 0.05,
    alpha1: float = 0.05,
    adjust: Literal["bh", "westfall_young"] | None = "bh",
    moderate: bool = True,
    other: bool | Literal["auto"] = "auto",
    random: Literal["auto", "intercept"] = "auto",
    null: Literal["normal", "bootstrap"] = "normal",
    n_boot: int = 100,
    n_draws: int = 2000,
    rng: Seed = 0,
    layer: str | None = None,
    weights: str | None = "auto",
    mask_var: str | ArrayLike | None = None,
    n_tests: int | None = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Sort genes into nine patterns by step-down quadratic regression.

    Fits ``y = beta0 + beta1 x + beta2 x^2`` on transformed time x. A gene that fails the overall test is
    ``FLAT``. Otherwise its linear (L) and quadratic (Q) terms are tested in turn. C is concave and V convex;
    U and D say whether the curve ends above or below its start (Liu et al. 2005, doi:10.1186/1471-2105-6-106).
    A gene that changes in a way that no parabola describes is ``OTHER``.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with a declared design.
    time_transform
        ``"auto"`` takes linear time, its square root or its logarithm, whichever spaces the design's times most
        evenly. None is linear time. The paper's ``"log1p"`` depends on the unit of time.
    alpha0
        The level of the overall test, applied to ``padj``.
    alpha1
        The level of the tests that decide the pattern.
    adjust
        Benjamini-Hochberg, Westfall-Young step-down (family-wise), or none.
    moderate
        Borrow variance estimates across genes, as limma does.
    other
        Whether to use ``OTHER``. By default it is used, except in the paper's run, which has neither
        adjustment nor moderation.
    random
        With subjects, ``"auto"`` allows each its own curve, and ``"intercept"`` takes them to be parallel.
    null
        ``"bootstrap"`` takes the overall p-value from resampled residuals, unmoderated, for independent
        samples that are not normal.
    n_boot
        Bootstrap draws for each gene. They are pooled over genes.
    n_draws
        Draws for Westfall-Young.
    rng
        The seed of either.
    layer
        The layer to test, or ``X``.
    weights
        A layer of precision weights. ``"auto"`` takes those of :func:`tsbridge.pp.normalize`, if any, and also
        weighs down samples that are clearly noisier. None is no weights at all.
    mask_var
        The genes to report: a Boolean array, or a column of ``.var``.
    n_tests
        The number of genes to adjust over. By default, the most that any stored test saw.
    n_jobs
        Threads; by default, all cores.
    key_added
        Where to store the result; by default ``"quadratic"``.
    copy
        Return a copy and leave ``adata`` as it is.

    Returns
    -------
    Writes ``pval``, ``padj``, ``pattern``, ``pval_linear``, ``pval_quadratic``, ``beta0`` to ``beta2``, ``r2``,
    ``pval_lack_of_fit``, ``padj_lack_of_fit``, ``pval_other`` (with ``other``), ``n_obs`` and ``status`` to
    ``.varm``, headline columns to ``.var``, and the parameters to ``.uns``.

    Notes
    -----
    The terms are tested by sequential sums of squares, as in R's ``anova(lm(y ~ x + I(x^2)))``. If the quadratic
    term fails, a line is refitted and tested. A gene also passes the overall test if ``pval_other`` does, at a
    stricter level. The betas and ``r2`` are those of the last model fitted; with subjects, that has a random
    intercept and is fitted by REML. ``"log"`` first moves a time of 0 to the first gap. ``"auto"`` gives near
    ties to linear time, and ``.uns[key]["runs"]`` records its choice.
    """
    require_choice("time_transform", time_transform, ("auto", *TIME_TRANSFORMS))
    require_choice("other", other, ("auto", True, False))
    require_choice("adjust", adjust, ("bh", "westfall_young", None))
    require_choice("random", random, ("auto", "intercept"))
    require_choice("null", null, ("normal", "bootstrap"))
    require_level("alpha0", alpha0)
    require_level("alpha1", alpha1)
    require_count("n_boot", n_boot, most=100_000)
    require_count("n_draws", n_draws, most=1_000_000)

    uses_other = (moderate or adjust is not None) if other == "auto" else other

    def transform(layout: Layout) -> str | None:
        return evenest_transform(layout.time) if time_transform == "auto" else time_transform

    def parabola_of(layout: Layout) -> Parabola:
        return Parabola.of(layout, transform_time(layout.time, transform(layout), auto_shift(layout.time)))

    def check(course: Course) -> None:
        require_residual("quadratic", course, parabola_of(course.layout).model)
        if null == "bootstrap" and course.layout.series is not None:
            raise NotApplicableError(
                "null='bootstrap' is for independent samples. With subjects, the default allows for wild values."
            )

    def compute(task: Task) -> Outcome:
        layout, generator = task.layout, np.random.default_rng(rng)
        parabola = parabola_of(layout)
        fitted = task.fit(parabola.model, moderate, parallel=random == "intercept")
        any_change = [change_hypothesis(fitted, layout, fitted.model.span("line", "time"))] if uses_other else []
        tests, change = quadratic_tests(fitted, *any_change)
        if null == "bootstrap":
            terms = {name: fitted.model.columns[name] for name in ("nuisance", "line", "parabola")}
            model = replace(LinearModel.of(terms), weights=fitted.model.weights)
            resampled = bootstrap_pvalues(
                task.population, model, model.span("line", "parabola"), n_boot=n_boot, rng=generator
            )
            tests = replace(tests, overall=np.where(np.isnan(tests.overall), np.nan, resampled))
        tests = task.pick(tests)
        pval = padj = tests.overall
        if adjust == "bh":
            padj = task.adjust(pval)
        elif adjust == "westfall_young":
            n_absent = task.count_tests(pval) - int(np.isfinite(pval).sum())
            padj = westfall_young(pval, task.genes, layout, n_draws=n_draws, n_absent=n_absent, rng=generator)
        changes, beyond = padj <= alpha0, {}
        if uses_other:
            second = beyond["pval_other"] = np.minimum(
                2 * np.fmin(tests.lack_of_fit, task.pick(change[0].pval)), 1
            )
            adjusted = second * task.count_tests(second) if adjust == "westfall_young" else task.adjust(second)
            changes |= adjusted <= alpha0 * OTHER_SHARE
        pattern, curves = step_down(task.genes, replace(parabola, model=fitted.model), tests, changes, alpha1)
        if uses_other:
            pattern = with_other(pattern, tests, changes, alpha1)
        beta0, level, beta1, beta2 = curves.coefficients.T
        table = {
            "pval": pval,
            "padj": padj,
            "pattern": pd.Categorical.from_codes(pattern, [*PATTERNS, *["OTHER"] * uses_other]),
            "pval_linear": tests.linear,
            "pval_quadratic": tests.quadratic,
            "beta0": beta0,
            "beta1": beta1,
            "beta2": beta2,
            "r2": curves.r2,
            "pval_lack_of_fit": tests.lack_of_fit,
            "padj_lack_of_fit": task.adjust(tests.lack_of_fit),
            **beyond,
        }
        fit = {"level": level, **triangle_columns("cov", curves.covariance), "df": curves.df}
        info = {"shift": auto_shift(layout.time), "time_transform": transform(layout) or "linear"}
        return Outcome(table, fit=fit, info=info | tests.info | task.sample_weights(fitted))

    params: dict[str, object] = {
        "time_transform": time_transform,
        "alpha0": alpha0,
        "alpha1": alpha1,
        "adjust": adjust,
    }
    params |= {"moderate": moderate, "other": uses_other, "random": random, "null": null}
    params |= {"n_boot": n_boot, "n_draws": n_draws, "rng": stored_seed(rng)}
    return run_gene_test(
        adata,
        compute,
        method="quadratic",
        params=params,
        headline=["pattern"],
        min_times=3,
        needs_clock=True,
        check=check,
        layer=layer,
        weights=weights,
        mask_var=mask_var,
        n_tests=n_tests,
        n_jobs=n_jobs,
        key_added=key_added,
        copy=copy,
    )
