from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import special

from tsbridge._adata.cell_types import stacking
from tsbridge._adata.courses import read_courses
from tsbridge._adata.fitted_curves import FittedCurves, check_times, load_curves, long_table
from tsbridge._adata.gene_names import find_genes
from tsbridge._adata.rhythms import stored_cosines
from tsbridge._adata.slots import Stored, load_record, load_runs
from tsbridge._adata.tested_values import tested_values
from tsbridge._blocks import GeneBlocks
from tsbridge._catalogue import CURVE_METHODS, method_named
from tsbridge._errors import require_group, require_level
from tsbridge._types import Floats
from tsbridge.curves.cosinor import cycle_grid
from tsbridge.linear.time_course import TimeCourse
from tsbridge.methods.curve_bands import LACKS_FIT, is_held, subject_margin
from tsbridge.methods.time_means import beyond_own_times, time_means

GRID_POINTS = 100


@stacking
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

    A band allows for subjects who differ and for the search among powers, unless the fit named its ``random``
    effects. Where the curve lacks fit, the band is widened until it holds the means. Where the data do not hold
    the curve, as in a long gap or past the gene's last value, it is NaN. :func:`tsbridge.get.means` describes a
    course without a formula.

    Parameters
    ----------
    adata
        The analysed data.
    key
        The name of a result of :func:`tsbridge.tl.growth_curve` or :func:`tsbridge.tl.quadratic`. That of
        :func:`tsbridge.tl.rhythm`, or of a comparison of rhythms, gives the cosines as they were fitted.
    genes
        One name or symbol, or several. By default, all genes.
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

    Notes
    -----
    A band is widened when ``pval_lack_of_fit`` is at most 0.01. A curve is NaN where its standard error is over
    twice the largest at a sampled time, or where it swings well outside its values at those times, as negative
    powers can.
    """
    require_level("level", level)
    if method_named(load_record(adata, key, allow_stale=True)["method"]).has_cosines:  # each branch checks it
        return _cosines(adata, load_runs(adata, key), genes, times, group, level)
    parts = load_curves(adata, key, genes, group, CURVE_METHODS)
    return pd.concat([_bands(adata, part, times, level) for part in parts], ignore_index=True)


def _cosines(
    adata: AnnData,
    stored: Stored,
    genes: str | Iterable[str] | None,
    times: ArrayLike | None,
    group: str | None,
    level: float,
) -> pd.DataFrame:
    positions, period = find_genes(adata, genes), stored.params["period"]
    found, tables = dict(stored_cosines(stored, positions)), []
    sampled = {own.group: own.layout.times for own in read_courses(adata)}
    require_group(group, found)
    for name in found if group is None else [str(group)]:
        time = cycle_grid(sampled[name], period) if times is None else check_times(times)
        mean, margin = found[name].band(time, period, level)
        columns = {"time": time, "mean": mean, "lower": mean - margin, "upper": mean + margin}
        tables.append(long_table(adata.var_names[positions], name, list(found), columns))
    return pd.concat(tables, ignore_index=True)


def _bands(adata: AnnData, fitted: FittedCurves, times: ArrayLike | None, level: float) -> pd.DataFrame:
    layout = fitted.require_course().layout
    sampled = layout.times
    time = _grid(sampled) if times is None else check_times(times)
    mean, se = fitted.values(time), fitted.standard_errors(time)
    quantile = special.stdtrit(fitted.column("df"), (1 + level) / 2)[:, None]
    margin = quantile * se
    values = tested_values(adata, fitted.stored, fitted.require_course())
    if layout.n_subjects > 2 and fitted.stored.params["random"] == "auto":
        _allow_for_subjects(margin, values, fitted, time, level)
    if fitted.stored.params["random"] == "auto" and np.size(fitted.stored.params.get("powers", ())) > 1:
        margin = np.hypot(margin, quantile * _search_error(fitted))
    margin += _misfit(values, fitted)[:, None]
    between = (sampled[0] <= time) & (time <= sampled[-1])
    mean[~is_held(mean, se, fitted.values(sampled), fitted.standard_errors(sampled), between)] = np.nan
    mean[fitted.column("df") < 1] = np.nan  # the band would have no end
    own, position = values.select_any(fitted.genes)
    mean[beyond_own_times(own, layout.time, time)[position]] = np.nan
    return fitted.table({"time": time, "mean": mean, "lower": mean - margin, "upper": mean + margin})


def _allow_for_subjects(
    margin: Floats, values: GeneBlocks, fitted: FittedCurves, time: Floats, level: float
) -> None:
    layout = fitted.require_course().layout
    for members, n_columns in fitted.families() if layout.series is not None else []:
        own, position = values.select_any(fitted.genes[members])
        sampled, wanted = (fitted.shared_basis(members, at)[:, :n_columns] for at in (layout.time, time))
        margin[members] = subject_margin(own, layout, sampled, wanted, level)[position]


def _search_error(fitted: FittedCurves) -> Floats:
    """A chosen power is one more parameter, and adds about as much error as the term's coefficient does."""
    terms = fitted.basis(fitted.require_course().layout.time)
    terms -= terms.mean(axis=1, keepdims=True)
    return np.sqrt(np.einsum("gtk,gtk->g", terms @ fitted.matrices("cov"), terms) / terms.shape[1])[:, None]


def _misfit(values: GeneBlocks, fitted: FittedCurves) -> Floats:
    """The furthest that each curve is from the means, where it lacks fit."""
    misfit = np.zeros(len(fitted.genes))
    if "pval_lack_of_fit" in fitted.run.table and (poor := fitted.column("pval_lack_of_fit") <= LACKS_FIT).any():
        course = TimeCourse.of(fitted.require_course().layout)
        own, position = values.select_any(fitted.genes[poor])
        gaps = own.map(time_means, course)[position] - fitted.values(course.basis.grid)[poor]
        misfit[poor] = np.fmax.reduce(np.abs(gaps), axis=1)
    return misfit


def _grid(observed: Floats) -> Floats:
    """Equally many steps in each gap. A few observed times are all among the points."""
    gaps = len(observed) - 1
    steps = gaps * round(GRID_POINTS / gaps) if 0 < gaps <= GRID_POINTS else GRID_POINTS
    return np.unique(np.interp(np.arange(steps + 1) * gaps / steps, np.arange(gaps + 1), observed))
