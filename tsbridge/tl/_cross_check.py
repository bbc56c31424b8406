import warnings
from functools import cache, partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import stacking
from tsbridge._adata.expression import LOW_EXPRESSION
from tsbridge._adata.fitted_curves import FittedCurves, load_curves
from tsbridge._adata.options import require_count
from tsbridge._adata.slots import Stored, load_runs
from tsbridge._errors import NotApplicableError, TsbridgeError, TsbridgeWarning
from tsbridge._types import Bools, Floats, Ints, Seed

from ._growth_curve import growth_curve

TOLERANCE = 1e-3


@stacking
def cross_check(
    adata: AnnData,
    key: str = "growth_curve",
    *,
    backend: Literal["batched", "lme4", "statsmodels"] = "lme4",
    n_top: int = 10,
    n_random: int = 10,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Refit the top genes and a random sample in another backend, and return the differences.

    The whole search among powers is repeated, with the options of the stored result. The calibrated p-value
    is the same for every backend, so it is not compared.

    Parameters
    ----------
    adata
        With a result of :func:`tsbridge.tl.growth_curve`. It is not changed.
    key
        The name of that result.
    backend
        The backend that refits.
    n_top, n_random
        How many genes of least p-value, in any group, and how many of the others.
    rng
        The seed of the random sample.
    n_jobs
        Workers; by default, all cores.

    Returns
    -------
    A row for each gene and group, top genes first. Differences between curves of different powers are NaN.

    ``chosen``
        ``top`` or ``random``.
    ``agrees``
        The AICs are within 0.001. If the powers are the same and neither fit is singular, so are the
        coefficients and standard errors.
    ``same_powers``, ``singular``
        Whether the two chose one curve, and whether either fit is singular.
    ``aic_difference``
        The refit's AIC less the stored one. Below 0, the refit found the better optimum.
    ``coefficient_difference``, ``se_difference``
        The largest relative difference. A coefficient's is relative to its standard error, if that is larger.
    ``power1``, ``power2``, ``pval_nominal``, ``status``
        Each also with ``_refit``.
    """
    for name, count in (("n_top", n_top), ("n_random", n_random)):
        require_count(name, count, least=0, most=10**9)
    stored = load_runs(adata, key)
    _require_comparable(stored, key, backend)
    genes, top = _choose(stored, n_top, n_random, np.random.default_rng(rng))
    refit, names = cache(partial(_refit, adata, stored, genes, backend, n_jobs)), adata.var_names[genes]
    tables = []
    for first in load_curves(adata, key, names, None, (stored.method,)):
        orders = np.atleast_1d(first.run.info["orders"])  # what "auto" meant when the result was made
        again = refit(int(orders[0]) if len(orders) == 1 else "auto")
        (second,) = load_curves(again, stored.method, names, first.run.group, (stored.method,))
        tables.append(_compare(first, second, top))
    return pd.concat(tables)


def _require_comparable(stored: Stored, key: str, backend: str) -> None:
    if stored.method != "growth_curve":
        raise TsbridgeError(f"The result {key!r} has no backend. cross_check is for tsb.tl.growth_curve.")
    if all(run.info["random"] == "none" for run in stored.runs):
        raise NotApplicableError("With no subjects the fit is least squares, which is the same in every backend.")
    if backend == stored.params["backend"]:
        raise TsbridgeError(f"The result {key!r} was fitted by backend={backend!r}. Name another.")


def _choose(stored: Stored, n_top: int, n_random: int, rng: np.random.Generator) -> tuple[Ints, Bools]:
    """Positions of genes, and which of them are top genes."""
    pval = np.fmin.reduce([run.table["pval"].to_numpy() for run in stored.runs])
    ranked = np.argsort(pval, kind="stable")[: np.count_nonzero(~np.isnan(pval))]
    top, rest = ranked[:n_top], ranked[n_top:]
    genes = np.concatenate([top, rng.choice(rest, min(n_random, len(rest)), replace=False)])
    return genes, np.arange(len(genes)) < len(top)


def _refit(
    adata: AnnData, stored: Stored, genes: Ints, backend: str, n_jobs: int | None, order: int | str
) -> AnnData:
    """On an object of its own that shares the matrices."""
    options: dict[str, Any] = {"weights": None, **stored.params}
    options |= {"backend": backend, "test": "wald", "order": order}
    options.pop("weigh_samples", None)
    layers = {name: adata.layers[name] for name in adata.layers if name is not None}
    own = AnnData(
        adata.X,
        obs=adata.obs,
        var=adata.var.filter([LOW_EXPRESSION]),
        uns={"tsbridge": adata.uns["tsbridge"]},
        layers=layers,
    )
    # The table gives the status of each gene, which is all that a warning here would tell.
    with warnings.catch_warnings(action="ignore", category=TsbridgeWarning):
        growth_curve(own, **options, mask_var=np.isin(np.arange(adata.n_vars), genes), n_jobs=n_jobs)
    return own


def _compare(first: FittedCurves, second: FittedCurves, top: Bools) -> pd.DataFrame:
    tables = [fit.run.table.iloc[fit.genes] for fit in (first, second)]
    powers = [_columns(fit, "power1", "power2") for fit in (first, second)]
    same = np.isclose(powers[0], powers[1], equal_nan=True).all(axis=0) & ~np.isnan(powers[0][0])
    values, other_values = (_columns(fit, "level", "term1", "term2") for fit in (first, second))
    se, other_se = (np.sqrt(_columns(fit, "cov_00", "cov_11", "cov_22")) for fit in (first, second))
    coefficient = np.fmax.reduce(np.abs(other_values - values) / np.fmax(np.abs(values), se))
    spread = np.fmax.reduce(np.abs(other_se / se - 1))
    aic = second.column("aic") - first.column("aic")
    both_lack_aic = same & np.isnan(first.column("aic")) & np.isnan(second.column("aic"))
    singular = tables[0]["singular"].to_numpy() | tables[1]["singular"].to_numpy()
    is_close = np.fmax(coefficient, spread) <= TOLERANCE
    table = pd.DataFrame(
        {
            "chosen": pd.Categorical(np.where(top, "top", "random"), ["top", "random"]),
            "agrees": both_lack_aic | ((np.abs(aic) <= TOLERANCE) & (~same | singular | is_close)),
            "same_powers": same,
            "singular": singular,
            "aic_difference": aic,
            "coefficient_difference": np.where(same, coefficient, np.nan),
            "se_difference": np.where(same, spread, np.nan),
        },
        index=first.names,
    )
    for name in ("power1", "power2", "pval_nominal", "status"):
        table[name], table[f"{name}_refit"] = (source[name].array for source in tables)
    if first.run.group is not None:
        groups = [run.group for run in first.stored.runs]
        table.insert(0, "group", pd.Categorical([first.run.group] * len(table), groups))
    mended = (table["status"] == "not_converged") & (table["status_refit"] == "ok")
    return table[(table["status"] == "ok") | mended]


def _columns(fit: FittedCurves, *names: str) -> Floats:
    return np.array([fit.column(name) for name in names])
