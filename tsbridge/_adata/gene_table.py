"""A test's outcome as a table of all genes, with the status of those that have no result."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Bools, Ints
from tsbridge.inference.status import STATUS_LABELS, Status
from tsbridge.inference.switches import SWITCHES, absent_times, find_switches
from tsbridge.linear.layout import Layout

from .expression import Screen
from .labels import FLAT
from .task import Outcome, Task


def spread_table(columns: Mapping[str, Any], present: Bools, index: pd.Index, **whole: Any) -> pd.DataFrame:
    """Columns for some genes as a table of all, then any that are `whole`. Absent genes get NaN, False or 0."""
    spread = dict(columns)
    if not present.all():
        position = np.where(present, np.cumsum(present) - 1, -1)
        for name, values in columns.items():
            blank = {"b": False, "i": 0, "u": 0}.get(values.dtype.kind, np.nan)
            spread[name] = pd.api.extensions.take(values, position, allow_fill=True, fill_value=blank)
    return pd.DataFrame(spread | whole, index=index, copy=False)


def switch_codes(genes: GeneBlocks, screen: Screen, mask: Bools, layout: Layout) -> Ints:
    codes = np.full(len(mask), -1)
    gappy = (screen.n_obs > 0) & (screen.n_obs < layout.n_samples - 1) & (screen.status != Status.LOW_EXPRESSION)
    if gappy.any():
        codes[gappy] = find_switches(genes.select(gappy).map(absent_times, layout), screen.n_obs[gappy], layout)
    return np.where(mask, codes, -1)


def outcome_table(
    task: Task, outcome: Outcome, screen: Screen, mask: Bools, switch: Ints, index: pd.Index
) -> pd.DataFrame:
    pval = outcome.columns["pval"]
    padj = outcome.columns["padj"] if "padj" in outcome.columns else task.adjust(pval)
    status = np.where(mask, screen.status, np.int8(Status.MASKED))
    tested = status == Status.OK
    own = status[tested] if outcome.status is None else outcome.status
    status[tested] = np.where((own == Status.OK) & np.isnan(pval), Status.TOO_FEW_VALUES, own)
    columns = {"pval": pval, "padj": padj, **outcome.columns}
    for labels in columns.values():
        if isinstance(labels, pd.Categorical):  # the values that are there do not change, but the gene does
            status[np.flatnonzero(tested)[labels.isin(FLAT) & (switch[tested] >= 0)]] = Status.SWITCHED
    good = status == Status.OK
    if not good[tested].all():
        columns = {name: values[good[tested]] for name, values in columns.items()}
    marks = {
        "switch": pd.Categorical.from_codes(switch, SWITCHES),
        "n_obs": screen.n_obs,
        "status": pd.Categorical.from_codes(status, STATUS_LABELS),
    }
    return spread_table(columns, good, index, **marks)
