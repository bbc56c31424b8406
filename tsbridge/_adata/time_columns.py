"""A genes x times matrix as columns of a run's `fit` table, and back."""

import numpy as np

from tsbridge._types import Floats

from .slots import Run


def to_time_columns(name: str, values: Floats) -> dict[str, Floats]:
    return {f"{name}_{position}": column for position, column in enumerate(values.T)}


def from_time_columns(name: str, run: Run, times: str = "times") -> Floats:
    """The times are `run.info[times]`."""
    assert run.fit is not None
    return np.array([run.fit[f"{name}_{at}"].to_numpy() for at in range(np.size(run.info[times]))]).T
