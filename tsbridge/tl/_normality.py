from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.courses import Course
from tsbridge._adata.gene_test import run_gene_test
from tsbridge._adata.task import Outcome, Task
from tsbridge._errors import NotApplicableError
from tsbridge.linear.block_fits import map_fits
from tsbridge.linear.time_course import TimeCourse
from tsbridge.methods.normality import MAX_VALUES, residual_normality


@each_cell_type
def normality(
    adata: AnnData,
    *,
    layer: str | None = None,
    weights: str | None = "auto",
    mask_var: str | ArrayLike | None = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """The Shapiro-Wilk test of each gene's residuals.

    ``W = (sum a_i e_(i))^2 / sum e_i^2``, with the coefficients and p-value of Royston (1995), as in R's
    ``shapiro.test``. The residuals are those from time means, covariates and subject means. Where times do not
    repeat, a spline takes the place of the time means. A sample that is alone at its time or in its subject has
    no residual.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with its design declared.
    weights
        A layer of precision weights. ``"auto"`` takes those of :func:`tsbridge.pp.normalize`, if any.
    layer, mask_var, n_jobs, key_added, copy
        As in :func:`tsbridge.tl.quadratic`.

    Returns
    -------
    Writes ``.varm[key]`` with ``stat``, ``pval``, ``padj``, ``n_obs`` and ``status``, the headline columns to
    ``.var``, and the parameters to ``.uns[key]``.

    Notes
    -----
    With few replicates, residuals look more normal than the noise is, so the test is conservative. Read the
    histogram of p-values as a check on the whole data set.
    """
    return run_gene_test(
        adata,
        _compute,
        method="normality",
        params={},
        headline=["stat"],
        min_times=2,
        check=_require_residuals,
        layer=layer,
        weights=weights,
        mask_var=mask_var,
        n_tests=None,
        n_jobs=n_jobs,
        key_added=key_added,
        copy=copy,
    )


def _require_residuals(course: Course) -> None:
    df = TimeCourse.of(course.layout).model.within_df
    if df < 3 or course.layout.n_samples > MAX_VALUES:
        raise NotApplicableError(
            f"normality needs 3 residual degrees of freedom and at most {MAX_VALUES:,} samples. There are {df} "
            f"and {course.layout.n_samples:,}{course.where}."
        )


def _compute(task: Task) -> Outcome:
    course = TimeCourse.of(task.layout)
    result = map_fits(task.genes, course.model.within(), residual_normality, course, label="normality")
    return Outcome({"pval": result.pval, "stat": result.stat})
