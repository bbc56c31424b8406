"""The design of one time course, as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tsbridge._types import Bools, Floats, Ints

from .algebra import independent_columns, residual_df

SHORT_SERIES, LONG_SERIES = 12, 50
"""Between these numbers of times, visits are regular if a third of the subjects attend the average one."""


@dataclass(frozen=True)
class Layout:
    """When, and from whom, each sample was taken. Technical replicates are already averaged."""

    time: Floats
    subject: Ints | None
    """Codes from 0, or None when no subject is seen twice."""
    covariates: Floats
    """Samples x columns, of full rank together with an intercept, which is not among them."""

    @classmethod
    def of(cls, time: ArrayLike, subject: ArrayLike | None = None, covariates: Floats | None = None) -> Self:
        time = np.asarray(time, dtype=np.float64)
        codes = None if subject is None else np.unique(np.asarray(subject), return_inverse=True)[1]
        if codes is not None and np.bincount(codes).max() == 1:
            codes = None
        return cls(time, codes, np.empty((len(time), 0)) if covariates is None else covariates)

    @property
    def n_samples(self) -> int:
        return len(self.time)

    @property
    def n_subjects(self) -> int:
        return 0 if self.subject is None else int(self.subject.max()) + 1

    @cached_property
    def times(self) -> Floats:
        """The distinct times, rising."""
        return np.unique(self.time)

    @cached_property
    def time_index(self) -> Ints:
        """Each sample's position in `times`."""
        return np.searchsorted(self.times, self.time)

    @property
    def has_common_times(self) -> bool:
        """Whether time is a factor, as it is unless there are no replicates or the visits are irregular."""
        return self.is_replicated(len(self.times))

    def is_replicated(self, n_cells: int) -> bool:
        """Whether a free mean in each of this many cells of time, or of group x time, is worth estimating."""
        n_times = len(self.times)
        regular = n_times <= SHORT_SERIES or (
            n_times <= LONG_SERIES and 3 * self.n_samples >= n_times * self.n_subjects
        )
        return n_times < 3 or (regular and self.n_samples >= 1.5 * n_cells)

    @property
    def series(self) -> Ints | None:
        """`subject`, unless so few samples are repeat visits that a subject's variance cannot be judged."""
        repeats = self.n_samples - self.n_subjects
        return self.subject if repeats >= min(10, self.n_samples / 4) else None

    @property
    def series_codes(self) -> Ints:
        """Samples that share a level share a code. Without series, that is all of them."""
        return np.zeros(self.n_samples, dtype=np.intp) if self.series is None else self.series

    @property
    def time_indicators(self) -> Floats:
        """Samples x times."""
        return np.eye(len(self.times))[self.time_index]

    @property
    def nuisance(self) -> Floats:
        """The model of no change: an intercept, and the covariates about their means."""
        return np.column_stack([np.ones(self.n_samples), self.covariates - self.covariates.mean(axis=0)])

    def within_df(self, columns: Floats) -> int:
        """The residual degrees of freedom that these columns and an intercept for each series leave."""
        return residual_df(columns, self.series)

    def samples(self, kept: Bools) -> Self:
        subject = None if self.subject is None else self.subject[kept]
        covariates = self.covariates[kept]
        useful = independent_columns(covariates, np.ones((len(covariates), 1)))
        return self.of(self.time[kept], subject, covariates[:, useful])
