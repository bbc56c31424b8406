"""A few rows that stand for all the samples of a complete, unweighted gene.

Under a random intercept with variance ratio lambda, the covariance has the eigenvalue 1 within groups, and
1 + lambda x size for each size of group. In each of these strata, the likelihood sees a column only through its
projection on the span of the designs and the length of what is left. Any cohort so shrinks to a few dozen rows.
"""

import numpy as np

from tsbridge._types import Floats, Ints

from .algebra import add_up
from .vectors import WIDTH, LaneArray, run, span, sqrt


class Strata:
    """A column's parts are each sample less its group's mean, and then each group's mean times its root size."""

    def __init__(self, designs: Floats, bounds: Ints) -> None:
        """`bounds` has each group's first sample, and the end. With no groups there is one stratum."""
        each, n = np.diff(bounds), len(designs)
        self.bounds, self.places = bounds, n + np.argsort(np.argsort(each, kind="stable"))
        self.sizes, self.counts = np.unique(each, return_counts=True)
        """The distinct sizes of the groups, and how many groups have each."""
        self.part_bounds = np.cumsum([0, n, *self.counts])
        parts = np.pad(np.linalg.qr(designs)[0], [(0, len(each)), (0, 0)])
        if len(each):
            means = np.add.reduceat(parts[:n], bounds[:-1]) / each[:, None]
            parts[:n] -= np.repeat(means, each, axis=0)
            parts[self.places] = means * np.sqrt(each)[:, None]
        self.axes, ranks = np.zeros(parts.T.shape), []
        """Side by side for the strata: orthonormal rows that span the designs' parts."""
        for start, stop in zip(self.part_bounds, self.part_bounds[1:], strict=False):
            basis, strength, _ = np.linalg.svd(parts[start:stop], full_matrices=False)
            self.axes[: len(strength), start:stop] = basis.T
            ranks.append((strength > 1e-13).sum())
        self.ranks = np.array(ranks)
        self.lengths = np.minimum(self.ranks + 1, np.diff(self.part_bounds))
        """The rows of each stratum."""
        self.row_bounds = np.cumsum([0, *self.lengths])

    @property
    def row_sizes(self) -> Floats:
        """Each row's variance is 1 + lambda times this."""
        return np.repeat([0.0, *self.sizes], self.lengths)

    def shrink(self, columns: Floats) -> Floats:
        """From samples x columns to rows x columns."""
        count = len(columns.T)
        rows = np.empty((count, self.row_bounds[-1])).T
        batches = np.arange(count + -count % WIDTH).clip(max=count - 1).reshape(-1, WIDTH)
        run(Strata._shrink, self, columns, batches, LaneArray(len(self.axes.T)), rows)
        return rows

    def _shrink(self, columns: Floats, batches: Ints, parts: LaneArray, rows: Floats) -> None:
        for batch in span(batches.shape[0]):
            column = batches[batch]
            for i in span(self.part_bounds[1]):
                parts[i] = columns[i, column]
            for group in span(self.places.shape[0]):
                start, stop = self.bounds[group], self.bounds[group + 1]
                mean = add_up(parts[i] for i in span(start, stop)) * (1.0 / (stop - start))
                parts[self.places[group]] = mean * sqrt(stop - start)
                for i in span(start, stop):
                    parts[i] -= mean
            for stratum in span(self.ranks.shape[0]):
                start, stop = self.part_bounds[stratum], self.part_bounds[stratum + 1]
                first = self.row_bounds[stratum]
                for axis in span(self.ranks[stratum]):
                    along = add_up(self.axes[axis, i] * parts[i] for i in span(start, stop))
                    rows[first + axis, column] = along
                    for i in span(start, stop):
                        parts[i] -= along * self.axes[axis, i]
                for row in span(self.ranks[stratum], self.lengths[stratum]):
                    rows[first + row, column] = sqrt(add_up(parts[i] * parts[i] for i in span(start, stop)))
