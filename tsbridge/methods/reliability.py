"""The residual bootstrap of Kerr and Churchill (2001, doi:10.1073/pnas.161273698)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tsbridge._types import Floats
from tsbridge.linear.groups import GroupDesign
from tsbridge.linear.layout import Layout
from tsbridge.linear.time_course import TimeCourse

from .time_means import free_fit


@dataclass(frozen=True)
class Bootstrap:
    """Samples x genes: the fit of a free course, and its residuals, rescaled for the parameters fitted."""

    layout: Layout
    fitted: Floats
    residuals: Floats
    precision: Floats | float
    """The root of the weights."""

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, layout: Layout, groups: GroupDesign | None = None) -> Self:
        """With `groups`, each has a course of its own."""
        course, seen, cells = TimeCourse.of(layout), ~np.isnan(values), layout.time_index
        if groups is not None:
            course, cells = replace(course, model=groups.model), cells + len(layout.times) * (groups.group + 1)
        fitted = np.where(seen, free_fit(values, weights, course), np.nan)
        n_obs, n_cells = seen.sum(axis=0), sum(seen[cells == cell].any(axis=0) for cell in np.unique(cells))
        n_fitted = np.minimum(len(course.model.basis), n_cells + layout.covariates.shape[1])
        precision = 1.0 if weights is None else np.sqrt(np.where(seen, weights, 1))
        residuals = (values - fitted) * precision * np.sqrt(n_obs / np.maximum(n_obs - n_fitted, 1))
        if layout.series is None:
            residuals = np.take_along_axis(residuals, np.argsort(~seen, axis=0, kind="stable"), axis=0)
        return cls(layout, fitted, residuals, precision)

    def draw(self, rng: np.random.Generator) -> Floats:
        """One new data set. All genes share the draw, which keeps their correlations.

        Subjects miss different visits and cannot swap residuals, so each keeps its own under a random sign.
        """
        series = self.layout.series
        if series is not None:
            noise = self.residuals * rng.choice([-1.0, 1.0], series.max() + 1)[series, None]
        else:
            n_obs = np.count_nonzero(~np.isnan(self.residuals), axis=0)
            donors = (rng.random((self.layout.n_samples, 1)) * n_obs).astype(np.intp)
            noise = np.take_along_axis(self.residuals, donors, axis=0)
        return self.fitted + noise / self.precision
