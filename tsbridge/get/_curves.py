from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import special

from tsbridge._adata.fitted_curves import FittedCurves, check_times, load_curves
from tsbridge._errors import require_level
from tsbridge._types import Floats

GRID_POINTS = 100


def curves(
    adata: AnnData,
    key: str = "growth_curve",
    genes: str | Iterable[str] | None = None,
    times: ArrayLike | None = None,
    group: str | None = None,
    *,
    level: float = 0.95,
) -> pd.DataFrame:
    """Fitted mean curves with pointwise confidence bands, at average covariates.

    A band is that of the gene's final model, as if it had been chosen in advance.

    Parameters
    ----------
    adata
        The analysed data.
    key
        The name of a result of :func:`tsbridge.tl.growth_curve` or :func:`tsbridge.tl.quadratic`.
    genes
        One name or several. By default, all genes.
    times
        Times in the design's unit. By default, about 100 that cover the observed range, finest where the
        samples are.
    group
        The group to return. By default groups are stacked.
    level
        The coverage of the bands.

    Returns
    -------
    A long table: ``gene``, ``group`` if there are groups, ``time``, ``mean``, ``lower`` and ``upper``.
    A gene without a result has NaN.
    """
    require_level("level", level)
    parts = load_curves(adata, key, genes, group, ("growth_curve", "quadratic"))
    return pd.concat([_bands(part, times, level) for part in parts], ignore_index=True)


def _bands(fitted: FittedCurves, times: ArrayLike | None, level: float) -> pd.DataFrame:
    time = _grid(fitted.require_course().layout.times) if times is None else check_times(times)
    basis = fitted.basis(time)
    mean = fitted.mean(basis)
    variance = np.einsum("gtk,gtk->gt", basis @ fitted.matrices("cov"), basis)
    margin = special.stdtrit(fitted.column("df"), (1 + level) / 2)[:, None] * np.sqrt(np.maximum(variance, 0))
    return fitted.table({"time": time, "mean": mean, "lower": mean - margin, "upper": mean + margin})


def _grid(observed: Floats) -> Floats:
    """Equally many steps in each gap. A few observed times are all among the points."""
    gaps = len(observed) - 1
    steps = gaps * round(GRID_POINTS / gaps) if 0 < gaps <= GRID_POINTS else GRID_POINTS
    return np.unique(np.interp(np.arange(steps + 1) * gaps / steps, np.arange(gaps + 1), observed))
