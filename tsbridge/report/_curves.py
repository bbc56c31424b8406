"""The fitted curves of significant genes, as values on a grid, so that the page's script needs no formula."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tsbridge._adata.courses import read_courses
from tsbridge._adata.drawn_curves import is_drawn
from tsbridge._adata.estimated_means import GroupMeans
from tsbridge._adata.fitted_curves import FittedCurves, load_curves
from tsbridge._adata.rhythms import stored_cosines
from tsbridge._adata.slots import Stored
from tsbridge._catalogue import method_named
from tsbridge._types import Bools, Floats, Ints

from ._analysis import Analysis
from ._packing import Rows, Steps, to_steps

_POINTS, _POINTS_IN_A_CYCLE, _MOST_POINTS = 33, 24, 300
Curve = Callable[[Ints, Floats], Floats]
"""From genes and times to genes x times, with NaN for a curve that is not to be drawn."""


def pack_curves(analysis: Analysis, rows: Rows, means: Sequence[GroupMeans]) -> Iterator[dict[str, Any]]:
    """Only over the points that they were fitted to, which are those of one layer."""
    spans = {course.group: course.layout.times[[0, -1]] for course in read_courses(analysis.adata)}
    leading = {own[0].key for own in analysis.answers.values()}
    for key, stored in analysis.stored.items():
        if analysis.is_cell_type and key not in leading:  # room is short, and better spent on more genes
            continue
        found = np.any([own.passed for own in analysis.listings if own.key == key], axis=0)
        for group, curve in _curves(analysis, key, means):
            if group in spans and stored.params.get("layer") == analysis.layer:
                cycles = np.ptp(spans[group]) / stored.params.get("period", np.inf)
                n_points = int(np.clip(_POINTS_IN_A_CYCLE * cycles, _POINTS, _MOST_POINTS))
                first, last = analysis.axis.position(spans[group])
                positions = np.linspace(first, last, n_points)
                times = analysis.axis.time_at(positions).clip(*spans[group])
                values = rows.courses(partial(_read, curve, times, found), n_points, found)
                yield {"key": key, "group": group, "positions": positions.round(4).tolist(), "values": values}


def _curves(analysis: Analysis, key: str, means: Sequence[GroupMeans]) -> Iterator[tuple[str | None, Curve]]:
    stored = analysis.stored[key]
    method = method_named(stored.method)
    if method.has_cosines:
        yield from ((group, partial(_cosine, stored, group)) for group, _ in stored_cosines(stored, np.arange(0)))
    for fitted in load_curves(analysis.adata, key, [], None, (stored.method,)) if method.has_curves else ():
        own = next((own for own in means if own.group == fitted.run.group), None)
        yield fitted.run.group, partial(_fitted, analysis, key, fitted, own)


def _read(curve: Curve, times: Floats, found: Bools, genes: Ints) -> Steps:
    values = np.full((len(genes), len(times)), np.nan)
    values[found[genes]] = curve(genes[found[genes]], times)
    return to_steps(values.T)


def _cosine(stored: Stored, group: str | None, genes: Ints, times: Floats) -> Floats:
    return dict(stored_cosines(stored, genes))[group].band(times, stored.params["period"], 0.95)[0]


def _fitted(
    analysis: Analysis, key: str, fitted: FittedCurves, means: GroupMeans | None, genes: Ints, times: Floats
) -> Floats:
    fitted = replace(fitted, genes=genes)
    return np.where(is_drawn(analysis.adata, key, fitted, times, means)[:, None], fitted.values(times), np.nan)
