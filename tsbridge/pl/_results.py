"""What figures ask of a stored result."""

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.labels import gene_lists, list_name, significant
from tsbridge._adata.slots import Run, Stored, load_runs
from tsbridge._errors import TsbridgeError
from tsbridge._types import Bools, Ints


def load_with(adata: AnnData, key: str, column: str, method: str) -> Stored:
    stored = load_runs(adata, key)
    require_column(stored.runs[0].table, key, column, method)
    return stored


def require_column(table: pd.DataFrame, key: str, column: str, method: str) -> None:
    """Refuse a result that lacks what those of `method` have."""
    if column not in table:
        raise TsbridgeError(f"The result {key!r} has no column {column!r}. This figure shows tsb.tl.{method}.")


def most_significant_run(stored: Stored, group: str | None) -> Run:
    """For a figure of one group: the one named, or else that with the most significant genes."""
    return max(gene_lists(stored, group), key=lambda run: significant(stored, run).sum())


def by_evidence(run: Run, chosen: Bools) -> Ints:
    """Positions of the chosen genes, smallest p-value first."""
    positions = np.flatnonzero(chosen)
    return positions[np.argsort(run.table["pval"].to_numpy()[positions], kind="stable")]


def in_group(run: Run) -> str:
    if run.is_difference:
        return f", {list_name(run)}"
    return "" if run.group is None else f" in {run.group}"
