from functools import partial
from typing import Literal

import numpy as np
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
from tsbridge.methods import loocv as method


@each_cell_type
def loocv(
    adata: AnnData,
    *,
    alpha: float = 0.05,
    n_draws: int | Literal["auto"] = "auto",
    rng: Seed = 0,
    layer: str | None = None,
    mask_var: str | ArrayLike | None = None,
    n_tests: int | None = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Whether a gene's profile survives the loss of one replicate at each time.

    At each time, ``a`` is the mean without the largest replicate and ``b`` the mean without the smallest.
    The score is the least Pearson correlation between a choice of ``a`` or ``b`` at each time and the
    opposite choice ("Assessing and selecting gene expression signals based upon the quality of the
    measured dynamics"). It is exact up to 24 replicated times, and a certified lower
    bound beyond. The null permutes the samples, or flips whole subjects where there are any, and is pooled over
    genes with the same replicate counts: ``pval = (1 + exceedances) / (1 + draws)``.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with its design declared.
    alpha
        A gene passes at ``pval <= alpha``. This is a mark of quality; discoveries need ``padj``.
    n_draws
        Draws for each pool. ``"auto"`` draws 20,000 or two for each gene, and more while the least
        possible p-value would keep the best genes' ``padj`` above ``alpha / 2``.
    rng
        The seed.
    layer
        The layer to use in place of ``X``.
    mask_var
        The genes to report on, as booleans or a column of ``.var``.
    n_tests
        How many tests to adjust over. By default, the most genes that this or an earlier test saw.
    n_jobs
        Threads. By default, all cores.
    key_added
        The name of the result.
    copy
        Return a copy and leave ``adata`` as it is.

    Returns
    -------
    Writes ``.varm[key]`` with ``score``, ``passed``, ``exact``, ``pval``, ``padj``, ``n_obs`` and ``status``,
    the headline columns to ``.var``, each gene's envelope to ``.varm[key + "_fit"]``, and the parameters and
    quantiles of the null to ``.uns[key]``.

    Notes
    -----
    The score measures agreement, and is a weak test of change. It ignores precision weights, removes covariates
    first, and counts subjects' levels as disagreement. A gene is ``constant`` if one of its profiles is flat. The
    lower bound is ``(A - D) / (A + D)``, with A and D the sums of squares of the centred midpoint of ``a`` and
    ``b`` and of half their distance.

    If missing values make over 32 pools, similar ones are joined. Genes that clearly change (p below about 0.001)
    give no draws while others can, so the test is conservative where many change in a very small design. A pool
    draws up to about 5 million times, and S subjects allow a gene 2^S flips. In a long series, a null score is
    searched over 8 times and the rest chosen greedily, which can only raise the p-value.
    """
    require_level("alpha", alpha)
    if n_draws != "auto":
        require_count("n_draws", n_draws, most=method.MAX_DRAWS)
    return run_gene_test(
        adata,
        partial(_compute, alpha=alpha, n_draws=n_draws, rng=np.random.default_rng(rng)),
        method="loocv",
        params={"alpha": alpha, "n_draws": n_draws, "rng": stored_seed(rng)},
        headline=["score", "passed"],
        min_times=3,
        check=_require_replicates,
        layer=layer,
        mask_var=mask_var,
        n_tests=n_tests,
        n_jobs=n_jobs,
        key_added=key_added,
        copy=copy,
    )


def _require_replicates(course: Course) -> None:
    counts = np.bincount(course.layout.time_index)
    if 2 * counts[counts > 1].sum() < counts.sum():
        raise NotApplicableError(
            f"loocv needs replicates, and {np.count_nonzero(counts == 1)} of the {len(counts)} times have only "
            f"one sample{course.where}."
        )


def _compute(task: Task, *, alpha: float, n_draws: int | Literal["auto"], rng: np.random.Generator) -> Outcome:
    size = None if n_draws == "auto" else n_draws
    quality = method.loocv(
        task.population, task.layout, task.pooling(True), rng=rng, n_draws=size, resolve=alpha / 2
    )
    genes, pval = task.pick(quality.genes), task.pick(quality.pval)
    info = {"times": task.layout.times, "n_draws": quality.n_draws}
    if len(quality.null):
        info["null_quantiles"] = np.quantile(quality.null, np.linspace(0, 1, 201))
        info["null_cut"] = np.quantile(quality.null, 1 - alpha)
    return Outcome(
        {"pval": pval, "score": genes.score, "passed": pval <= alpha, "exact": genes.exact},
        genes.status,
        fit={**to_time_columns("lower", genes.lower), **to_time_columns("upper", genes.upper)},
        info=info,
    )
