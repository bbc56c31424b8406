"""Colours that readers with colour blindness can tell apart, shared by the figures and the report."""

from collections.abc import Container, Iterable, Iterator
from itertools import cycle, product

import numpy as np
from anndata import AnnData

from .courses import read_courses
from .design import read_design

INK, GREY, ALERT = "#222222", "#999999", "#D55E00"
# Okabe and Ito's set, with its faint yellow last.
SERIES = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
DIRECTIONS = {
    "up": "#B2182B",
    "down": "#2166AC",
    "significant": "#762A83",
    "in another group": "#777777",
    "not significant": "#BBBBBB",
}

# Paul Tol's muted set: warm for rising, cool for falling.
PATTERNS = {
    "FLAT": ("no change", GREY),
    "LU": ("linear up", "#CC6677"),
    "LD": ("linear down", "#332288"),
    "QC": ("concave", "#999933"),
    "QV": ("convex", "#117733"),
    "QLCU": ("concave up", "#882255"),
    "QLCD": ("concave down", "#44AA99"),
    "QLVU": ("convex up", "#AA4499"),
    "QLVD": ("convex down", "#88CCEE"),
    "OTHER": ("no parabola", "#EE7733"),
}
_SHAPES = {
    "flat": "FLAT",
    "up": "LU",
    "down": "LD",
    "peak": "QC",
    "trough": "QV",
    "biphasic": "OTHER",
    "small": "FLAT",
}
_FIXED = {name: PATTERNS[like][1] for name, like in {**{name: name for name in PATTERNS}, **_SHAPES}.items()}


def label_colours(labels: Iterable[object]) -> dict[str, str]:
    """Patterns and shapes have colours of their own, and other labels take the next in the series."""
    series = cycle(SERIES)
    return {str(label): _FIXED.get(str(label)) or next(series) for label in labels}


def _without_repeats() -> Iterator[str]:
    """The series, then always the colour farthest from those in use. These may not suit colour blindness."""
    yield from SERIES
    weights = np.array([3, 4, 2])  # the eye is keenest for green
    free = np.array(list(product(range(34, 222, 17), repeat=3)))
    free = free[np.average(free, axis=1, weights=weights) < 190]  # paler ones are lost on white
    used = np.array([list(bytes.fromhex(colour[1:])) for colour in (*SERIES, GREY)])
    distance = ((free[:, None] - used) ** 2 @ weights).min(axis=1)
    while True:
        farthest = free[distance.argmax()]
        yield "#{:02X}{:02X}{:02X}".format(*farthest)
        distance = np.minimum(distance, (free - farthest) ** 2 @ weights)


def group_colours(adata: AnnData, only: Container[str | None] | None = None) -> dict[str | None, str]:
    """By group, or under None if there are no groups. A shared baseline is grey."""
    baseline = read_design(adata).baseline
    every = zip((course.group for course in read_courses(adata)), _without_repeats(), strict=False)
    colours = {group: colour for group, colour in every if only is None or group in only}
    return colours if baseline is None else {baseline: GREY, **colours}
