import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.courses import Course
from tsbridge._adata.gene_test import require_residual, run_gene_test
from tsbridge._adata.rhythms import cosine_columns, read_period, require_seen
from tsbridge._adata.task import Outcome, Task
from tsbridge._errors import NotApplicableError, require_level
from tsbridge.curves.cosinor import harmonics
from tsbridge.inference.pooled_fit import Hypothesis, answer
from tsbridge.linear.layout import Layout
from tsbridge.linear.model import LinearModel
from tsbridge.methods.rhythm import describe_cosines, fitting_cosines


@each_cell_type
def rhythm(
    adata: AnnData,
    period: float | str = "24 h",
    *,
    moderate: bool = True,
    alpha: float = 0.05,
    confidence: float = 0.95,
    layer: str | None = None,
    weights: str | None = "auto",
    mask_var: str | ArrayLike | None = None,
    n_tests: int | None = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Find the genes that cycle with a known period, and say how strongly and when they peak.

    Each group's course is fitted by a cosine, after any covariates. For independent samples the test is limma's
    moderated F of the cosine and sine; with subjects it is the sign-flip test. Within a single cycle, a trend or
    one sharp peak also fits a cosine in part. :func:`tsbridge.tl.compare_groups` with ``period`` tests whether
    rhythms differ.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with a declared design. Times that cannot show the period are refused.
    period
        A number in the unit of the times, or text such as ``"90 min"``. Times with no unit are taken as they are.
    moderate
        Borrow variance estimates across genes.
    alpha
        The ``padj`` up to which summaries and figures count a gene as rhythmic.
    confidence
        The level of the intervals.
    layer, weights, mask_var, n_tests, n_jobs, key_added, copy
        As in :func:`tsbridge.tl.quadratic`.

    Returns
    -------
    Writes ``pval``, ``padj``, ``mesor`` (the mean over a cycle), ``amplitude`` (half the distance from trough to
    peak) and ``phase`` (the time of the peak, from 0 up to the period) to ``.varm``, each of the last three with
    ``_lower`` and ``_upper``. The phase's interval may run below 0 or past the period, and is missing where any
    phase is possible. :func:`tsbridge.get.curves` returns the cosines.
    """
    require_level("alpha", alpha)
    require_level("confidence", confidence)
    length = read_period(adata, period)

    def check(course: Course) -> None:
        require_seen(adata, course.layout.time, length, course.where)
        model = _model(course.layout, length)
        if model.rank("rhythm") < 2:
            raise NotApplicableError(f"The time in the cycle{course.where} is confounded with a covariate.")
        require_residual("rhythm", course, model)

    def compute(task: Task) -> Outcome:
        fitted = task.fit(_model(task.layout, length), moderate)
        terms = np.eye(task.layout.nuisance.shape[1] + 2)[None, [0, -2, -1]]
        asked = fitted.testing(Hypothesis(fitted.model.span("rhythm"))), fitting_cosines(fitted, terms)
        test, (cosines,) = map(task.pick, answer(*asked))
        pval = np.where(np.isnan(cosines.amplitude), np.nan, test.pval)
        columns = {"pval": pval, **describe_cosines(cosines, length, pval, confidence), "stat": test.stat}
        return Outcome(columns, fit=cosine_columns(cosines), info=test.info | task.sample_weights(fitted))

    return run_gene_test(
        adata,
        compute,
        method="rhythm",
        params={"period": length, "moderate": moderate, "alpha": alpha, "confidence": confidence},
        headline=["amplitude", "phase"],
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


def _model(layout: Layout, period: float) -> LinearModel:
    return LinearModel.of({"nuisance": layout.nuisance, "rhythm": harmonics(layout.time, period)}, layout.series)
