"""The profiles that genes are clustered on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tsbridge._adata.changes import Changes
from tsbridge._adata.fitted_curves import load_curves
from tsbridge._adata.slots import Run
from tsbridge._adata.tested_values import course_of
from tsbridge._catalogue import CURVE_METHODS
from tsbridge._errors import NotApplicableError
from tsbridge._types import Bools, Floats
from tsbridge.methods.clustering import unit_length
from tsbridge.methods.time_means import fill_gaps

MAX_CURVE_POINTS = 30


@dataclass(frozen=True)
class ClusterProfiles:
    genes: Bools
    """The genes asked for, less those with no profile or a constant one."""
    points: Floats
    times: Floats
    on: str
    measured: Floats
    """The points with their noise, which shrinking takes off."""

    @classmethod
    def of(cls, chosen: Bools, values: Floats, times: Floats, on: str, plain: Floats | None = None) -> Self:
        """A difference keeps its level, since a gene that is always higher is unlike one that is always lower."""
        points = unit_length(fill_gaps(values), centre=on != "differences")
        measured = points if plain is None else unit_length(fill_gaps(plain), centre=on != "differences")
        measured = np.where(np.isnan(measured), points, measured)
        usable = ~np.isnan(points).any(axis=1)
        genes = chosen.copy()
        genes[chosen] = usable
        return cls(genes, points[usable], times, on, measured[usable])


def read_profiles(changes: Changes, run: Run, chosen: Bools, on: str) -> ClusterProfiles:
    adata, key = changes.adata, changes.key
    if on != "curves":
        (times, values), plain = changes.profile(run), changes.profile(run, shrunken=False)[1]
        plain = plain if plain.shape == values.shape else values
        on = "differences" if run.is_difference else "means"
        return ClusterProfiles.of(chosen, values[chosen], times, on, plain[chosen])
    if run.is_difference:
        raise NotApplicableError(f"The differences of {key!r} have no fitted curves. Use on='means'.")
    times = course_of(adata, key, run).layout.times
    times = np.quantile(times, np.linspace(0, 1, min(len(times), MAX_CURVE_POINTS)))
    (fitted,) = load_curves(adata, key, adata.var_names[chosen], run.group, CURVE_METHODS)
    return ClusterProfiles.of(chosen, fitted.values(times), times, on)
