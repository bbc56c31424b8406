"""Contrasts are stored with a row for each gene, so that they follow it, and shown with a row for each of both."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tsbridge._errors import TsbridgeError, listing
from tsbridge.inference.status import STATUS_LABELS

COLUMNS = ("logfc", "se", "lower", "upper", "pval", "padj")


def contrast_table(
    genes: pd.DataFrame, wide: pd.DataFrame, info: Mapping[str, Any], group: object
) -> pd.DataFrame:
    """One comparison after another, indexed by gene."""
    names, times = np.atleast_1d(info["contrasts"]), np.atleast_1d(info["contrast_times"]).astype(np.float64)
    groups = np.atleast_1d(info.get("contrast_groups", [None] * len(names)))
    chosen = np.arange(len(names)) if group is None else np.flatnonzero(groups == str(group))
    if not len(chosen):
        known = listing(dict.fromkeys(name for name in groups if name is not None), most=20)
        raise TsbridgeError(f"There is no comparison for group {group!r}. The groups are: {known or 'none'}.")

    def labels(values: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(*pd.factorize(values[chosen])).repeat(len(genes))

    table = {"contrast": labels(names), "time": times[chosen].repeat(len(genes)), "group": labels(groups)}
    table |= {name: np.concatenate([wide[f"{name}_{at}"].to_numpy() for at in chosen]) for name in COLUMNS}
    rows = np.tile(np.arange(len(genes)), len(chosen))
    status = pd.Categorical(genes["status"], STATUS_LABELS)[rows]
    status[(status == "ok") & np.isnan(table["pval"])] = "too_few_values"
    return pd.DataFrame({**table, "status": status}, index=genes.index[rows], copy=False)
