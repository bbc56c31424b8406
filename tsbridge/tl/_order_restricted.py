from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.courses import Course
from tsbridge._adata.gene_test import run_gene_test
from tsbridge._adata.options import require_count, stored_seed
from tsbridge._adata.task import Outcome, Task
from tsbridge._adata.time_columns import to_time_columns
from tsbridge._errors import NotApplicableError, require_level
from tsbridge._types import Seed
from tsbridge.linear.time_course import TimeCourse
from tsbridge.methods.order_restricted import fit_profiles, profile_hypothesis, profile_names

MAX_FREE_TIMES = 100


@each_cell_type
def order_restricted(
    adata: AnnData,
    *,
    alpha: float = 0.05,
    n_boot: int = 100_000,
    moderate: bool = True,
    rng: Seed = 0,
    layer: str | None = None,
    weights: str | None = "auto",
    mask_var: str | ArrayLike | None = None,
    n_tests: int | None = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Order-restricted inference: does a gene rise, fall, or turn once, and at which time?

    Each profile is fitted to the time means by weighted isotonic regression, and the statistic is the largest
    fitted difference between a summit and an end (Peddada et al. 2003, doi:10.1093/bioinformatics/btg093). It
    is divided by the gene's SD, and referred to a parametric bootstrap that repeats the search over profiles.
    With subjects, the p-value is that of the sign-flip test. Only the order of the times matters.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with its design declared.
    alpha
        A gene gets its profile at ``padj <= alpha``, and is ``FLAT`` otherwise.
    n_boot
        Null draws. They are shared by all genes, and the length of each is integrated out, so p-values go
        below ``1 / n_boot``.
    moderate
        Learn variances across genes.
    rng
        The seed.
    layer, weights, mask_var, n_tests, n_jobs, key_added, copy
        As in :func:`tsbridge.tl.quadratic`.

    Returns
    -------
    Writes ``.varm[key]`` with ``profile`` (``MI`` and ``MD`` are monotone; ``UD2`` peaks and ``DU2`` dips at the
    second time), ``best_profile`` (significant or not), ``difference``, ``stat`` (the difference in residual
    SDs), ``pval``, ``padj``, ``n_obs`` and ``status``; the headline columns to ``.var``; the fitted values to
    ``.varm[key + "_fit"]``; and the parameters to ``.uns[key]``.

    Notes
    -----
    It needs replicates at 3 to 100 times. For a peak at time s, the times are ordered 1, ..., s-1, T, ..., s+1,
    s. The peak is the largest weighted mean of a tail of that order, and each arm is fitted isotonically and
    capped there. So a gene that dips a little before a large rise is ``DU2``, and not ``MI``. The original method
    bootstraps raw values; dividing by the SD lets all genes share one null. With gaps or weights, a p-value holds
    its level but need not rank as ``stat`` does.
    """
    require_level("alpha", alpha)
    require_count("n_boot", n_boot, least=100, most=10**7)
    return run_gene_test(
        adata,
        partial(_compute, alpha=alpha, n_boot=n_boot, moderate=moderate, rng=np.random.default_rng(rng)),
        method="order_restricted",
        params={"alpha": alpha, "n_boot": n_boot, "moderate": moderate, "rng": stored_seed(rng)},
        headline=["profile", "difference"],
        min_times=3,
        check=_require_replicates,
        layer=layer,
        weights=weights,
        mask_var=mask_var,
        n_tests=n_tests,
        n_jobs=n_jobs,
        key_added=key_added,
        copy=copy,
    )


def _require_replicates(course: Course) -> None:
    layout = course.layout
    design = f"there are {layout.n_samples} samples at {len(layout.times)} times{course.where}"
    if len(layout.times) > MAX_FREE_TIMES:
        raise NotApplicableError(f"order_restricted takes up to {MAX_FREE_TIMES} distinct times, and {design}.")
    if layout.within_df(np.c_[layout.time_indicators, layout.covariates]) < 2:
        raise NotApplicableError(f"order_restricted needs replicates to estimate the noise from, and {design}.")


def _compute(task: Task, *, alpha: float, n_boot: int, moderate: bool, rng: np.random.Generator) -> Outcome:
    course = TimeCourse.of(task.layout, as_factor=True)
    fitted = task.fit(course.model, moderate)
    (test,) = fitted.test(profile_hypothesis(fitted, course, n_boot, rng))
    fits = task.genes.map(fit_profiles, course, label="profiles")
    pval = np.where(np.isnan(fits.difference), np.nan, task.pick(test.pval))
    padj, names = task.adjust(pval), profile_names(len(task.layout.times))
    with np.errstate(divide="ignore", invalid="ignore"):
        stat = fits.difference / np.sqrt(task.pick(fitted.parallel().residual().variance))
    columns = {
        "pval": pval,
        "padj": padj,
        "profile": pd.Categorical.from_codes(np.where(padj <= alpha, fits.profile + 1, 0), ["FLAT", *names]),
        "best_profile": pd.Categorical.from_codes(fits.profile, names),
        "difference": fits.difference,
        "stat": stat,
    }
    info = {**test.info, **task.sample_weights(fitted), "times": task.layout.times}
    return Outcome(columns, fit=to_time_columns("fitted", fits.fitted), info=info)
