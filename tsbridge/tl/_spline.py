from typing import Literal

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.courses import Course
from tsbridge._adata.gene_test import require_residual, run_gene_test
from tsbridge._adata.options import require_count, stored_seed
from tsbridge._adata.task import Outcome, Task
from tsbridge._errors import require_choice
from tsbridge._types import Seed
from tsbridge.curves.spline import natural_spline
from tsbridge.curves.time_scale import TIME_TRANSFORMS, auto_shift, transform_time
from tsbridge.inference.fdr import null_share
from tsbridge.linear.layout import Layout
from tsbridge.linear.model import LinearModel
from tsbridge.methods.spline import spline_test


@each_cell_type
def spline(
    adata: AnnData,
    *,
    df: int = 2,
    time_transform: Literal["log", "log1p", "sqrt"] | None = None,
    n_boot: int = 100,
    rng: Seed = 0,
    layer: str | None = None,
    weights: str | None = "auto",
    mask_var: str | ArrayLike | None = None,
    n_tests: int | None = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test a natural cubic spline in time against no change, as EDGE does.

    The statistic is ``(RSS0 - RSS1) / RSS1``. For independent samples its null comes from resampled residuals,
    pooled over genes (Storey et al. 2005, doi:10.1073/pnas.0504609102). With subjects, the p-value is that of
    the sign-flip test, since a handful of subjects is too few to resample.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with a declared design.
    df
        The spline's degrees of freedom, besides the intercept.
    time_transform
        The scale of time for the knots and the spline. None is linear time.
    n_boot
        Bootstrap draws for each gene. A small set of genes gets more, up to 100,000 in all.
    rng
        The seed.
    layer, weights, mask_var, n_tests, n_jobs, key_added, copy
        As in :func:`tsbridge.tl.quadratic`.

    Returns
    -------
    Writes ``pval``, ``padj``, ``qval`` (Storey's), ``stat``, ``n_obs`` and ``status`` to ``.varm``, headline
    columns to ``.var``, and the parameters to ``.uns``.

    Notes
    -----
    The knots are those of R's ``ns(time, df)``, so real times are needed. Residuals are scaled by their leverage,
    and a p-value is at least 1 / (draws + 1). ``qval`` follows Bioconductor's ``qvalue``; with under 100 genes,
    or after a filter on time, it is ``padj``.
    """
    require_choice("time_transform", time_transform, TIME_TRANSFORMS)
    require_count("df", df, most=50)
    require_count("n_boot", n_boot, most=100_000)

    def model(layout: Layout) -> LinearModel:
        terms = natural_spline(transform_time(layout.time, time_transform, auto_shift(layout.time)), df)
        return LinearModel.of({"nuisance": layout.nuisance, "time": terms}, layout.series)

    def check(course: Course) -> None:
        require_residual("spline", course, model(course.layout))

    def compute(task: Task) -> Outcome:
        fitted = task.fit(model(task.layout), moderate=True)
        test = spline_test(fitted, n_boot=n_boot, rng=np.random.default_rng(rng))
        share = null_share(test.pval) if fitted.pooling.moderate else 1.0
        test = task.pick(test)
        padj = task.adjust(test.pval)
        columns = {"pval": test.pval, "padj": padj, "qval": share * padj, "stat": test.stat}
        return Outcome(columns, info={**test.info, **task.sample_weights(fitted), "null_share": share})

    return run_gene_test(
        adata,
        compute,
        method="spline",
        params={"df": df, "time_transform": time_transform, "n_boot": n_boot, "rng": stored_seed(rng)},
        headline=["qval"],
        min_times=df + 1,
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
