"""The terms of a model in which groups share a time course, and may depart from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsbridge._types import Bools, Floats, Ints
from tsbridge.curves.spline import natural_spline
from tsbridge.linear.algebra import rank_within
from tsbridge.linear.layout import Layout
from tsbridge.stats.projection import LinearModel
from tsbridge.stats.term_test import stack_terms

BASELINE = -1
MAX_TIMES_AS_FACTOR = 24
MAX_SHARED_DF = 15
DEPARTURE_DF = 3
N_REPORTED_TIMES = 8


@dataclass(frozen=True)
class GroupDesign:
    layout: Layout
    group: Ints
    """0 is the reference, and BASELINE marks samples that start every group."""
    n_groups: int

    def samples(self, kept: Bools) -> "GroupDesign":
        return GroupDesign(self.layout.samples(kept), self.group[kept], self.n_groups)

    @property
    def treated(self) -> Bools:
        return self.group != BASELINE

    @cached_property
    def is_crossed(self) -> bool:
        """Whether some subject is seen in several groups."""
        if self.layout.series is None:
            return False
        pairs = np.unique(np.column_stack([self.layout.series, self.group])[self.treated], axis=0)
        return len(np.unique(pairs[:, 0])) < len(pairs)

    @cached_property
    def series(self) -> Ints | None:
        """What has an intercept of its own: a subject, or a subject in one group."""
        subject = self.layout.series
        if subject is None or not self.is_crossed or len(self.layout.times) == 1:
            return subject
        return np.unique(subject * self.n_groups + self.group, return_inverse=True)[1]

    @property
    def baseline_anchors_subjects(self) -> bool:
        """Whether a step away from the baseline can be seen within each subject's one series."""
        if self.is_crossed or self.series is None or self.treated.all():
            return False
        anchored = np.isin(self.series[self.treated], self.series[~self.treated])
        return anchored.mean() >= 0.5 and rank_within(self.offsets, self.series) == self.n_groups - 1

    @property
    def offsets(self) -> Floats:
        return (self.group[:, None] == np.arange(1, self.n_groups)).astype(np.float64)

    @cached_property
    def times(self) -> Floats:
        return np.unique(self.layout.time[self.treated])

    @cached_property
    def is_factorial(self) -> bool:
        """Whether the groups are replicated at the same few times."""
        cells = np.unique(np.column_stack([self.layout.time, self.group])[self.treated], axis=0)
        replicated = self.treated.sum() >= 1.5 * len(cells)
        return len(self.times) < 3 or (replicated and len(self.times) <= min(MAX_TIMES_AS_FACTOR, len(cells) - 2))

    @cached_property
    def comparable(self) -> Bools:
        """Each group's samples from when another was sampled too. A group that has none keeps them all."""
        time, comparable = self.layout.time, np.zeros(len(self.group), dtype=bool)
        for group in range(self.n_groups):
            others = time[self.treated & (self.group != group)]
            met = np.isin(time, others) if self.is_factorial else (others.min() <= time) & (time <= others.max())
            own = self.group == group
            comparable |= own & met if met[own].any() else own
        return comparable

    @property
    def reported_times(self) -> Floats:
        if len(self.times) <= MAX_TIMES_AS_FACTOR:
            return self.times
        return np.quantile(self.times, np.linspace(0, 1, N_REPORTED_TIMES), method="nearest")

    def course(self, at: Floats) -> Floats:
        """The ways in which a group may depart from the reference, beyond an offset."""
        if self.is_factorial:
            return (at[:, None] == self.times[1:]).astype(np.float64)
        df = min(DEPARTURE_DF, (len(self.times) - 1) // 2)
        return natural_spline(self.layout.time[self.treated], df, at)

    @cached_property
    def terms(self) -> list[Floats]:
        """What the groups share, their offsets, and their departures.

        The shared course is as free as the design allows, so that no part of it passes for a departure.
        """
        layout = self.layout
        if self.is_factorial or (layout.has_common_times and len(layout.times) <= 2 * MAX_TIMES_AS_FACTOR):
            shared = layout.time_indicators
        else:
            df = min(MAX_SHARED_DF, len(layout.times) - 1, layout.n_samples // 4)
            shared = np.column_stack([natural_spline(layout.time, max(df, 1)), self.course(layout.time)])
        departures = self.offsets[:, :, None] * self.course(layout.time)[:, None, :]
        return [
            np.column_stack([layout.nuisance, shared, ~self.treated]),
            self.offsets,
            departures.reshape(layout.n_samples, -1),
        ]

    @cached_property
    def stacked(self) -> tuple[Floats, list[slice]]:
        return stack_terms(*self.terms)

    @property
    def model(self) -> LinearModel:
        return LinearModel.of(self.stacked[0], self.series, self.layout.series)

    def contrasts(self, times: Floats) -> Floats:
        """Each group less the reference at each time, on the model's columns. NaN where that is not estimable."""
        others, course = np.eye(self.n_groups - 1), self.course(times)
        shared = np.zeros((len(others) * len(times), self.terms[0].shape[1]))
        wanted = np.column_stack([shared, np.kron(others, np.ones((len(times), 1))), np.kron(others, course)])
        raw = np.column_stack(self.terms)
        lengths = np.maximum(np.linalg.norm(raw, axis=0), 1e-300)
        of_samples = (wanted / lengths) @ np.linalg.pinv(raw / lengths, rtol=1e-10)
        estimable = np.abs((of_samples @ raw - wanted) / lengths).max(axis=1) < 1e-6
        return np.where(estimable[:, None], of_samples @ self.stacked[0], np.nan)
