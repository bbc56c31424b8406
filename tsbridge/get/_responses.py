from collections.abc import Iterator

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import stacking
from tsbridge._adata.changes import Changes, from_first, resolve_min_change
from tsbridge._adata.labels import gene_lists, level, list_name, significant
from tsbridge._adata.result_keys import default_key, source_test
from tsbridge._adata.result_table import result_table
from tsbridge._adata.slots import Stored
from tsbridge._catalogue import direction, method_named
from tsbridge._errors import TsbridgeError
from tsbridge._types import Floats

HALF = 0.5
Signs = tuple[str, Floats, Floats, int]
"""A name, its times, genes x times of 1, -1 or 0, and the number of genes tested."""


@stacking
def responses(
    adata: AnnData, key: str | None = None, *, group: str | None = None, min_change: float | None = None
) -> pd.DataFrame:
    """How many genes are up and down at each time: the table that :func:`tsbridge.pl.cell_types` draws.

    For :func:`tsbridge.tl.contrasts`, a gene counts where that time's own comparison is significant. For another
    test, a significant gene counts where it has half its largest change or more. That change is from the first
    time; between groups it is the difference from the reference, and for a rhythm that from the mean.

    Parameters
    ----------
    adata
        The analysed data, or a dict of cell types.
    key
        A test of change. By default ``"contrasts"``, or else the first that has been run.
    group
        Keep only this group.
    min_change
        Pass over genes that change by less. By default, that of :func:`tsbridge.run`, or 0.

    Returns
    -------
    ``contrast`` (the group, or the difference between two), ``time``, ``up`` and ``down``; and, over all times,
    ``n_significant`` and ``n_tested``.
    """
    key, stored = source_test(
        adata, default_key(adata, key or ("contrasts" if "contrasts" in adata.uns else None))
    )
    method = method_named(stored.method)
    if method.role != "change" or not method.has_times:
        raise TsbridgeError(f"{key!r} does not say when genes change. Take a test such as 'growth_curve'.")
    count = _by_comparison if method.has_comparisons else _by_size
    tables = []
    for name, times, signs, n_tested in count(adata, key, stored, group, resolve_min_change(adata, min_change)):
        counts = {"up": (signs > 0).sum(axis=0), "down": (signs < 0).sum(axis=0)}
        totals = {"n_significant": signs.any(axis=1).sum(), "n_tested": n_tested}
        tables.append(pd.DataFrame({"contrast": name, "time": times, **counts, **totals}))
    return pd.concat(tables, ignore_index=True)


def _by_size(adata: AnnData, key: str, stored: Stored, group: str | None, min_change: float) -> Iterator[Signs]:
    changes = Changes(adata, key, stored)
    for run in gene_lists(stored, group):
        times, values = changes.profile(run)
        values = values[significant(stored, run) & ~changes.too_small(run, min_change)]
        if not method_named(stored.method).is_signed:  # a rhythm swings about its mean
            values = values - np.nanmean(values, axis=1, keepdims=True)
        elif not run.is_difference:
            values = from_first(values)
        values = np.nan_to_num(values)
        large = np.abs(values) >= HALF * np.abs(values).max(axis=1, keepdims=True)
        yield list_name(run) or "", times, np.sign(values) * large, run.table["pval"].count()


def _by_comparison(
    adata: AnnData, key: str, stored: Stored, group: str | None, min_change: float
) -> Iterator[Signs]:
    table = result_table(adata, key, group)
    found = (table["padj"] <= level(stored)) & (table["logfc"].abs() >= min_change)
    table["sign"] = np.sign(table["logfc"]).where(found, 0)
    for name, own in table.groupby(table["group"].astype(object).fillna(""), sort=False):
        signs, pval = (own[column].to_numpy().reshape(-1, adata.n_vars).T for column in ("sign", "pval"))
        words = direction([str(name)], stored.params["reference"]) if "reference" in stored.params else str(name)
        yield words, own["time"].to_numpy()[:: adata.n_vars], signs, int((pval >= 0).any(axis=1).sum())
