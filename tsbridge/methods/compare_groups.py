"""Whether groups differ at all, in level and in course, and by how much at each time."""

from dataclasses import dataclass, replace

import numpy as np

from tsbridge.inference.pooled_fit import Hypothesis, PooledFit, Test
from tsbridge.inference.shrinkage import shrink
from tsbridge.linear.groups import GroupDesign

from .description import Description, Means, describe, with_intervals
from .time_means import lacking_in_group

LEVEL_SHARE = 1 / 3
"""The weight of a constant offset among the ways in which groups may differ."""


@dataclass(frozen=True)
class Differences:
    """At `GroupDesign.departure.grid`. Each tuple but `means` leaves out the reference."""

    plain: tuple[Means, ...]
    """Unshrunk."""
    descriptions: tuple[Description, ...]
    means: tuple[Means, ...]
    """At `GroupDesign.shared_grid`. They differ by the shrunken differences."""


def group_tests(fitted: PooledFit, design: GroupDesign) -> tuple[Test, Test, Test]:
    """Of any difference, of an offset, and of different courses.

    After a shared baseline every difference is one of course, so the first test is also the last.
    """
    model, (courses, chances) = fitted.model, design.candidates()
    courses, level = courses[:, None] * design.offsets.T, design.offsets.T[None]
    either = np.append(LEVEL_SHARE, (1 - LEVEL_SHARE) * chances)
    hypotheses = [
        Hypothesis(model.span("offsets", "departures"), np.vstack([level, courses]), either),
        Hypothesis(model.span("offsets"), level),
        Hypothesis(model.span("departures"), courses, chances),
    ]
    overall, offset, *course = fitted.test(*hypotheses[: 2 + design.treated.all()])
    return overall, offset, course[0] if course else overall


def group_differences(fitted: PooledFit, design: GroupDesign, confidence: float) -> Differences:
    times, every = design.departure.grid, design.shared_grid
    rows = np.array([design.means(group, every) for group in range(design.n_groups)])
    for group, own in enumerate(rows):
        own[~(design.spans(group, every) | np.isin(every, design.layout.time[~design.treated]))] = np.nan
    compared, n = np.isin(every, times), len(every)
    contrasts = fitted.model.contrasts(np.vstack([*rows, *(rows[1:] - rows[0])[:, compared]]))
    found, starts = fitted.estimates(contrasts), range(design.n_groups * n, len(contrasts), len(times))
    spans = [slice(start, start + len(times)) for start in starts]
    differences = [found.columns(span) for span in spans]
    each = [found.columns(slice(group * n, (group + 1) * n)) for group in range(design.n_groups)]
    if design.departure.is_spline:  # it would run wild
        for group, own in enumerate(each):
            own.value[lacking_in_group(fitted.genes, design, group, every)] = np.nan
        for own, difference in zip(each[1:], differences, strict=True):
            difference.value[np.isnan(own.value - each[0].value)[:, compared]] = np.nan
    shrunk = shrink(fitted, [contrasts[span] for span in spans], differences)
    plain = [with_intervals(own.value, own, confidence) for own in differences]
    descriptions = [
        describe(fitted.genes, replace(own, value=x), times) for own, x in zip(differences, shrunk, strict=True)
    ]
    moves = np.zeros((design.n_groups, len(found.value), n))
    moves[1:, :, compared] = np.nan_to_num([x - own.value for own, x in zip(differences, shrunk, strict=True)])
    moves -= moves.mean(axis=0)
    means = [with_intervals(own.value + move, own) for own, move in zip(each, moves, strict=True)]
    return Differences(tuple(plain), tuple(descriptions), tuple(means))
