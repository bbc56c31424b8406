from typing import Literal

from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.courses import Course
from tsbridge._adata.gene_test import require_residual, run_gene_test
from tsbridge._adata.task import Outcome, Task
from tsbridge._errors import NotApplicableError, require_choice
from tsbridge.inference.pooled_fit import Hypothesis
from tsbridge.linear.time_course import TimeCourse

MAX_TIMES = 200


@each_cell_type
def anova(
    adata: AnnData,
    *,
    moderate: bool = True,
    random: Literal["auto", "intercept"] = "auto",
    layer: str | None = None,
    weights: str | None = "auto",
    mask_var: str | ArrayLike | None = None,
    n_tests: int | None = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test whether the mean differs between times, taking time as a factor.

    For independent samples this is the moderated one-way F test, after any covariates. With subjects it is the
    sign-flip test, which does not assume sphericity as repeated-measures ANOVA does.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with a declared design.
    moderate
        Borrow variance estimates across genes.
    random
        With subjects, ``"auto"`` allows each its own course, and ``"intercept"`` takes them to be parallel.
    layer, weights, mask_var, n_tests, n_jobs, key_added, copy
        As in :func:`tsbridge.tl.quadratic`.

    Returns
    -------
    Writes ``pval``, ``padj``, ``stat`` (F), ``n_obs`` and ``status`` to ``.varm``, headline columns to ``.var``,
    and the parameters to ``.uns``.

    Notes
    -----
    It takes 2 to 200 times. For independent samples, ``moderate=False`` gives R's ``anova(lm(y ~
    factor(time)))``.
    """
    require_choice("random", random, ("auto", "intercept"))

    def check(course: Course) -> None:
        if len(course.layout.times) > MAX_TIMES:
            raise NotApplicableError(f"anova takes up to {MAX_TIMES} distinct times. Use tsb.tl.spline.")
        require_residual("anova", course, TimeCourse.of(course.layout, as_factor=True).model)

    def compute(task: Task) -> Outcome:
        fitted = task.fit(
            TimeCourse.of(task.layout, as_factor=True).model, moderate, parallel=random == "intercept"
        )
        test = task.pick(fitted.test(Hypothesis(fitted.model.span("time")))[0])
        return Outcome({"pval": test.pval, "stat": test.stat}, info=test.info | task.sample_weights(fitted))

    return run_gene_test(
        adata,
        compute,
        method="anova",
        params={"moderate": moderate, "random": random},
        headline=[],
        min_times=2,
        check=check,
        layer=layer,
        weights=weights,
        mask_var=mask_var,
        n_tests=n_tests,
        n_jobs=n_jobs,
        key_added=key_added,
        copy=copy,
    )
