"""The profiles that genes are clustered on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from anndata import AnnData

from tsbridge._adata.fitted_curves import load_curves
from tsbridge._adata.labels import course_of
from tsbridge._adata.slots import Run
from tsbridge._adata.tested import tested_values
from tsbridge._errors import NotApplicableError
from tsbridge._types import Bools, Floats
from tsbridge.linear.time_course import TimeCourse
from tsbridge.methods.clustering import standardise
from tsbridge.methods.time_means import fill_gaps, time_means

CURVE_METHODS = ("growth_curve", "quadratic")
MAX_CURVE_POINTS = 30


@dataclass(frozen=True)
class Profiles:
    genes: Bools
    """The genes asked for, less those with no profile or a constant one."""
    points: Floats
    times: Floats
    on: str

    @classmethod
    def of(cls, chosen: Bools, values: Floats, times: Floats, on: str) -> Self:
        points = standardise(fill_gaps(values))
        usable = ~np.isnan(points).any(axis=1)
        genes = chosen.copy()
        genes[chosen] = usable
        return cls(genes, points[usable], times, on)


def read_profiles(adata: AnnData, key: str, run: Run, chosen: Bools, on: str, n_jobs: int | None) -> Profiles:
    course = course_of(adata, key, run)
    layout, times = course.layout, course.layout.times
    if on == "auto":
        on = "means" if layout.has_common_times else "curves"
    if on == "curves":
        times = np.quantile(times, np.linspace(0, 1, min(len(times), MAX_CURVE_POINTS)))
        (fitted,) = load_curves(adata, key, adata.var_names[chosen], run.group, CURVE_METHODS)
        values = fitted.mean(fitted.basis(times))
    elif layout.has_common_times:
        values = tested_values(adata, key, run, n_jobs).select(chosen).map(time_means, TimeCourse.of(layout))
    else:
        raise NotApplicableError(f"Times repeat too little{course.where} for time means. Use on='curves'.")
    return Profiles.of(chosen, values, times, on)
