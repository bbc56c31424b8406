"""Shrunken means and their description, as columns of a result and back."""

from typing import Any

import numpy as np
import pandas as pd

from tsbridge._types import Bools, Floats
from tsbridge.methods.description import SHAPES, Description, Means

from .record import stored_names
from .slots import Run, Stored
from .time_columns import from_time_columns, to_time_columns

DESCRIPTION = ("shape", "max_change", "peak_time", "onset_time")


def description_columns(description: Description, significant: Bools, suffix: str = "") -> dict[str, Any]:
    columns = {
        "shape": pd.Categorical.from_codes(np.where(significant, description.shape, 0), SHAPES),
        "max_change": description.max_change,
        "peak_time": description.peak_time,
        "onset_time": np.where(significant, description.onset_time, np.nan),
    }
    return {name + suffix: values for name, values in columns.items()}


def means_columns(means: Means, prefix: str = "") -> dict[str, Floats]:
    """For a run's `fit`. The times go in its `info`."""
    parts = (to_time_columns(prefix + name, values) for name, values in vars(means).items())
    return {name: column for part in parts for name, column in part.items()}


def group_prefix(position: int) -> str:
    """In a comparison's `fit`, each group's columns start with this. The reference is at 0."""
    return f"group{position}_"


def compared_groups(stored: Stored, run: Run) -> list[tuple[str | None, str]]:
    """Each group of a comparison, with the prefix of its columns."""
    groups = [str(stored.params["reference"]), *stored_names(run.info, "groups")]
    return [(group, group_prefix(at)) for at, group in enumerate(groups)]


def stores_means(run: Run, prefix: str = "") -> bool:
    return run.fit is not None and f"{prefix}mean_0" in run.fit


def stored_means(run: Run, prefix: str, times: str) -> Means:
    """Of all genes."""
    return Means(*(from_time_columns(prefix + name, run, times) for name in ("mean", "lower", "upper")))
