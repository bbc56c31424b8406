from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.courses import Course
from tsbridge._adata.expression import weights_layer
from tsbridge._adata.fitted_curves import triangle_columns
from tsbridge._adata.gene_test import run_gene_test
from tsbridge._adata.stored_means import DESCRIPTION, description_columns, means_columns
from tsbridge._adata.task import Outcome, Task
from tsbridge._errors import NotApplicableError, require_choice, require_level, warn
from tsbridge._types import Floats
from tsbridge.curves.fractional import POWERS, candidate_curves, check_powers, choose_orders
from tsbridge.inference.pooled_fit import Question, answer
from tsbridge.inference.status import Status
from tsbridge.linear.time_course import TimeCourse
from tsbridge.lmm.backend import load_backend
from tsbridge.methods.change import change_hypothesis
from tsbridge.methods.description import describe_course
from tsbridge.methods.growth_curve import CurveFamily, GrowthCurves, curve_lack_of_fit, fit_curves


@each_cell_type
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
    """Find the genes that change, say how much and when, and fit each one's best fractional polynomial.

    ``shape``, ``max_change``, ``peak_time`` and ``onset_time`` describe the gene's shrunken means, which
    :func:`tsbridge.get.means` returns. The curve is a summary beside them, and has a test of its lack of fit.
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
        1 or 2 terms. ``"auto"`` tries both from 4 distinct times, and tests for a change of any shape.
    random
        ``"intercept"``: subjects are parallel. ``"curve"``: each has its own intercept and coefficients, with
        an unstructured covariance. ``"auto"`` fits the first, and tests allowing for subjects who differ.
    shift
        Added to the times. If any is not positive, ``"auto"`` moves the first to the size of the first gap.
    backend
        What maximises the likelihoods. All give the same results, at very different speeds.
    test
        ``"calibrated"`` corrects for the search among curves. ``"wald"`` takes z tests of the winner's betas,
        which give far too many false discoveries. It is there to reproduce the paper, which names no test.
    moderate
        Whether variances and courses are learned across genes. Without it, the means are not shrunk.
    powers
        The powers to choose from.
    alpha
        A gene whose ``padj`` is above this has the shape ``flat``.
    weights
        A layer of precision weights. ``"auto"`` takes those of :func:`tsbridge.pp.normalize`, if any, and also
        weighs down samples that are clearly noisier. None is no weights at all.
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
        ``pval``, ``padj``, ``shape``, ``max_change``, ``peak_time``, ``onset_time``, ``power1``, ``power2``,
        ``beta0`` to ``beta2``, ``aic``, ``pval_nominal``, ``pval_lack_of_fit``, ``sd_subject``, ``sd_residual``,
        ``singular``, ``n_obs``, ``status``.
    ``.varm[key + "_fit"]``
        What :func:`tsbridge.get.means`, :func:`tsbridge.get.curves` and :func:`tsbridge.get.subject_curves` need.
    ``.var``
        ``<key>_pval``, ``_padj``, ``_shape``, ``_max_change``, ``_peak_time``, ``_onset_time``, ``_power1``,
        ``_power2`` and ``_status``.
    ``.uns[key]``
        The parameters, and for each group the shift, orders and random effects that were used.

    Notes
    -----
    ``order="auto"`` tries two terms only if they leave 2 residual degrees of freedom. ``random="curve"`` needs 3
    subjects, one of them with more visits than there are random effects. With one subject the fit is least
    squares. ``powers`` takes up to 40 numbers from -10 to 10, and ``powers=[1], order=1`` is a straight line.

    In independent samples, ``order="auto"`` shares the error rate among first-order curves, second-order curves,
    a 2-df spline in log time and a free course, as 0.3 : 0.3 : 1 : 1. With subjects, the sign-flip test takes the
    curves as its candidates if all are of one order, and otherwise any shape. The backend does not affect
    ``pval``.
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
        headline=[*DESCRIPTION, "power1", "power2"],
        min_times=3,
        needs_clock=True,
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
        families = [CurveFamily.of(layout, axis, powers, random) for powers in candidates]
        curves = fit_curves(task.genes, families, load_backend(name, weighted=False))
        info = {**asdict(axis), "orders": [p.shape[1] for p in candidates], "random": random, "backend": name}
        course = TimeCourse.of(layout)
        fitted = task.fit(course.model, self.moderate)
        tested = fitted.parallel() if self.random == "intercept" else fitted
        questions: list[Question[Any]] = [
            describe_course(fitted, course),
            curve_lack_of_fit(tested, layout, axis, curves.powers, task.chosen),
        ]
        if self.test == "calibrated":
            terms = [axis.terms(layout.time, powers).mT for powers in candidates]
            any_shape = self.order == "auto" and tuple(self.powers) == POWERS
            change = change_hypothesis(tested, layout, course.model.span("time"), terms, any_shape)
            questions.append(tested.testing(change))
        described, misfit, *tests = answer(*questions)
        pval, info = (task.pick(tests[0].pval), tests[0].info | info) if tests else (curves.pval_wald, info)
        pval = np.where(curves.status == Status.OK, pval, np.nan)
        padj, times = task.adjust(pval), course.basis.grid
        means, description = task.pick(described)
        plain = ("aic", "pval_nominal", "sd_subject", "sd_residual", "singular")
        columns = {
            "pval": pval,
            "padj": padj,
            **description_columns(description, padj <= self.alpha),
            **{f"power{term + 1}": curves.powers[:, term].copy() for term in range(2)},
            **{f"beta{term}": curves.beta[:, term].copy() for term in range(3)},
            "pval_lack_of_fit": misfit,
            **{name: getattr(curves, name) for name in plain},
        }
        fit = _fit(curves, max(family.problem.n_random for family in families)) | means_columns(means)
        return Outcome(columns, curves.status, fit, {**info, **task.sample_weights(fitted), "times": times})


def _fit(curves: GrowthCurves, n_random: int) -> dict[str, Floats]:
    return {
        **dict(zip(("level", "term1", "term2"), curves.coefficients.T.copy(), strict=True)),
        **triangle_columns("cov", curves.cov),
        "df": curves.df,
        **triangle_columns("ratio", curves.relative_cov[:, :n_random, :n_random]),
    }
