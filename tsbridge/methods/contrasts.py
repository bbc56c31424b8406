"""Comparisons of means: between times within a group, and between groups."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsbridge._types import Floats
from tsbridge.linear.groups import GroupDesign
from tsbridge.linear.model import LinearModel
from tsbridge.linear.time_course import TimeCourse

WITHIN_GROUPS, BETWEEN_GROUPS = ("first", "previous"), ("groups", "responses")


@dataclass(frozen=True)
class Comparison:
    group: int
    time: float
    since: float | None
    """The time that a change is from."""
    contrast: Floats


def comparisons(design: GroupDesign, compare: str) -> tuple[LinearModel, list[Comparison]]:
    """The model of the whole study, and the comparisons that it can estimate."""
    if design.n_groups == 1:
        course = TimeCourse.of(design.layout)
        model, times, means = course.model, [course.basis.grid], [course.means]
    else:
        model, times = design.model, [design.times_of(group) for group in range(design.n_groups)]
        means = [design.means(group, own) for group, own in enumerate(times)]
    found = list((_within if compare in WITHIN_GROUPS else _between)(times, means, compare))
    rows = np.array([comparison.contrast for comparison in found])
    rows = rows if design.n_groups == 1 or not found else model.contrasts(rows)
    useful = [np.abs(row).max() > 1e-9 for row in rows]
    return model, [
        Comparison(c.group, c.time, c.since, row) for c, row, ok in zip(found, rows, useful, strict=True) if ok
    ]


def _within(times: list[Floats], means: list[Floats], compare: str) -> Iterator[Comparison]:
    for group, (own, rows) in enumerate(zip(times, means, strict=True)):
        for at in range(1, len(own)):
            since = 0 if compare == "first" else at - 1
            yield Comparison(group, own[at], own[since], rows[at] - rows[since])


def _between(times: list[Floats], means: list[Floats], compare: str) -> Iterator[Comparison]:
    for group in range(1, len(times)):
        shared, here, there = np.intersect1d(times[group], times[0], return_indices=True)
        gaps = means[group][here] - means[0][there]
        for time, gap in zip(shared, gaps, strict=True):
            if compare == "groups":
                yield Comparison(group, time, None, gap)
            else:
                yield Comparison(group, time, shared[0], gap - gaps[0])
