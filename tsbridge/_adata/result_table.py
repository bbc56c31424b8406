"""A stored result as the table that a user sees."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._catalogue import direction, method_named
from tsbridge._errors import require_group
from tsbridge.inference.status import STATUS_LABELS

from .record import stored_names
from .slots import load_record, load_runs

CONTRAST_COLUMNS = ("logfc", "se", "lower", "upper", "pval", "padj")


def _contrast_table(
    genes: pd.DataFrame, wide: pd.DataFrame, info: Mapping[str, Any], group: object
) -> pd.DataFrame:
    """One comparison after another. They are stored with a row for each gene, so that they follow it."""
    names, times = np.atleast_1d(info["contrasts"]), np.atleast_1d(info["contrast_times"]).astype(np.float64)
    groups = np.atleast_1d(info.get("contrast_groups", [None] * len(names)))
    require_group(group, groups)
    chosen = np.arange(len(names)) if group is None else np.flatnonzero(groups == str(group))

    def labels(values: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(*pd.factorize(values[chosen])).repeat(len(genes))

    table = {"contrast": labels(names), "time": times[chosen].repeat(len(genes)), "group": labels(groups)}
    table |= {
        name: np.concatenate([wide[f"{name}_{at}"].to_numpy() for at in chosen]) for name in CONTRAST_COLUMNS
    }
    rows = np.tile(np.arange(len(genes)), len(chosen))
    status = pd.Categorical(genes["status"], STATUS_LABELS)[rows]
    status[(status == "ok") & np.isnan(table["pval"])] = "too_few_values"
    return pd.DataFrame({**table, "status": status}, index=genes.index[rows], copy=False)


def result_table(adata: AnnData, key: str, group: str | None = None, *, allow_stale: bool = False) -> pd.DataFrame:
    """A copy of a result: that of one group, or all of them stacked."""
    record = load_record(adata, key, allow_stale=allow_stale)
    if "table" in record:
        return _own_table(record["table"], group)
    stored = load_runs(adata, key, allow_stale=True)
    first, method = stored.runs[0], method_named(stored.method)
    if method.has_comparisons and first.fit is not None:
        return _contrast_table(first.table, first.fit, first.info, group)
    runs = stored.pick(group)
    if method.has_differences and record["format_version"] > 1:
        words = direction(stored_names(first.info, "groups"), stored.params["reference"])
        return first.table.assign(contrast=pd.Categorical([words]).repeat(adata.n_vars))
    if group is not None or runs[0].group is None:
        return runs[0].table.copy()
    stacked = pd.concat([run.table for run in runs])
    labels = [run.group for run in runs]
    stacked.insert(0, "group", pd.Categorical(labels, categories=labels).repeat(adata.n_vars))
    return stacked


def _own_table(table: pd.DataFrame, group: str | None) -> pd.DataFrame:
    if group is not None and "group" in table:
        table = table[table["group"] == str(group)]
    return table.reset_index(drop=True)
