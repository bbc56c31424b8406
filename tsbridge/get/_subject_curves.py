from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import stacking
from tsbridge._adata.fitted_curves import FittedCurves, check_times, load_curves
from tsbridge._adata.tested_values import tested_values
from tsbridge._errors import TsbridgeError
from tsbridge.methods.subject_effects import subject_coefficients


@stacking
def subject_curves(
    adata: AnnData,
    key: str = "growth_curve",
    genes: str | Iterable[str] | None = None,
    times: ArrayLike | None = None,
    group: str | None = None,
) -> pd.DataFrame:
    """Each subject's predicted curve, missed visits included.

    The curve is the mean curve, plus the effect of the subject's own average covariates, plus the best linear
    unbiased prediction (BLUP) of its random effects. It is worked out from the stored fit and the values in
    `adata`, which must be those that were fitted.

    Parameters
    ----------
    adata
        The analysed data.
    key
        The name of a result of :func:`tsbridge.tl.growth_curve`.
    genes
        One name or symbol, or several. By default, all genes.
    times
        Times in the design's unit. By default, every time at which any subject was seen.
    group
        The group to return. By default groups are stacked.

    Returns
    -------
    A long table: ``gene``, ``group`` if there are groups, ``subject``, ``time`` and ``mean``.
    """
    parts = load_curves(adata, key, genes, group, ("growth_curve",))
    return pd.concat([_predict(adata, part, times) for part in parts], ignore_index=True)


def _predict(adata: AnnData, fitted: FittedCurves, times: ArrayLike | None) -> pd.DataFrame:
    course = fitted.require_course()
    if course.subjects is None or fitted.run.info["random"] == "none":
        raise TsbridgeError(
            f"There are no subjects' curves{course.where}: that takes two or more subjects, with repeat visits."
        )
    names, subject = np.unique(course.subjects, return_inverse=True)
    blocks, position = tested_values(adata, fitted.stored, course).select_any(fitted.genes)
    values, weights = blocks.read()
    values, weights = values[:, position], None if weights is None else weights[:, position]
    basis = fitted.basis(course.layout.time)
    residuals = values - fitted.values(course.layout.time).T
    own = subject_coefficients(
        residuals, weights, subject, course.layout.covariates, basis, fitted.matrices("ratio")
    )
    time = course.layout.times if times is None else check_times(times)
    mean = fitted.values(time)[:, None] + own @ fitted.basis(time).mT
    return fitted.table({"subject": names[:, None], "time": time, "mean": mean})
