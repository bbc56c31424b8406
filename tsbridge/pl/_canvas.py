"""Matplotlib chores that every figure shares."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import ScaledTranslation

from tsbridge._adata.colours import GREY, INK
from tsbridge._adata.time_axis import TimeAxis
from tsbridge._errors import TsbridgeError, listing

MOST_PANELS = 100
SHORT_KEY = 5
"""Four groups and a baseline, for which every figure has room."""
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
"""Where a panel's legend goes."""
_SMALL_PANEL = 2.6
"""Inches."""


def plain(text: object) -> str:
    """Users' text, which Matplotlib would otherwise read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def inches_wide(ax: Axes) -> float:
    return float(ax.bbox.width / ax.figure.dpi)


def set_title(ax: Axes, *parts: str) -> None:
    """Each part starts a line, and is wrapped to the width of the panel."""
    width = int(14 * inches_wide(ax))
    lines = (line for part in parts for line in part.splitlines())
    wrapped = [textwrap.fill(line, width, max_lines=3, placeholder="…") for line in lines]
    ax.set_title(plain("\n".join(wrapped)), fontsize="medium")


def one_panel(ax: Axes | None, size: tuple[float, float] = (5.8, 3.4)) -> Axes:
    if ax is None:
        ax = plt.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def enlarge(figure: Figure | SubFigure, wider: float = 0, taller: float = 0) -> None:
    """By inches. Not for a figure that the user made."""
    assert isinstance(figure, Figure)
    figure.set_size_inches(figure.get_figwidth() + wider, figure.get_figheight() + taller)


def panels(
    count: int, ncols: int = 3, each: tuple[float, float] = (3.1, 2.4), **options: Any
) -> tuple[Figure, list[Axes]]:
    if not 0 < count <= MOST_PANELS or ncols < 1:
        raise TsbridgeError(f"A figure holds 1 to {MOST_PANELS} panels in one or more columns, not {count:,}.")
    ncols = min(ncols, count)
    nrows = -(-count // ncols)
    size = (each[0] * ncols + 0.6, each[1] * nrows + 0.7)
    figure, grid = plt.subplots(nrows, ncols, figsize=size, layout="constrained", squeeze=False, **options)
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, [one_panel(ax) for ax in grid.flat[:count]]


def label_outer(axes: list[Axes], ncols: int, xlabel: str, ylabel: str) -> None:
    """Name the axes of the lowest and the leftmost panels only."""
    for number, ax in enumerate(axes):
        ax.set_xlabel(xlabel if number + ncols >= len(axes) else "")
        ax.tick_params(labelbottom=True)
        ax.set_ylabel("" if number % ncols else ylabel)


def draw_time_axis(ax: Axes, axis: TimeAxis, peaks: Iterable[float] = ()) -> None:
    """Data stays in real times, so that a user can add to the figure."""
    if axis.shift is not None or axis.root:
        ax.set_xscale("function", functions=(axis.position, axis.time_at))
    ax.set_xlim(*axis.time_at(np.array([-0.04, 1.04])))
    ticks = axis.ticks(peaks, inches_wide(ax) / _SMALL_PANEL)
    crowded = axis.stages and len(ticks) * (max(map(len, ticks.values())) + 1) > 11 * inches_wide(ax)
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(list(ticks), list(map(plain, ticks.values())), **slant)
    if set(ticks) <= set(axis.times):
        ax.xaxis.set_minor_locator(FixedLocator(axis.times.tolist() if len(axis.times) <= 30 else []))
    ax.set_xlabel(plain(axis.label))


@contextmanager
def side_by_side(ax: Axes, at: int, count: int, n_times: int) -> Iterator[None]:
    """Shift what is drawn by a hair, so that one group does not hide another. Its data keeps the real times."""
    before = {*ax.lines, *ax.collections}
    yield
    step = min(0.05, inches_wide(ax) * min(0.05, 0.4 / max(n_times, 1)) / count)
    shifted = ax.transData + ScaledTranslation(step * (at - (count - 1) / 2), 0, ax.figure.dpi_scale_trans)
    for artist in {*ax.lines, *ax.collections} - before if count > 1 else ():
        (artist.set_offset_transform if isinstance(artist, PathCollection) else artist.set_transform)(shifted)


def colour_key(
    target: Axes | Figure,
    colours: Mapping[Any, str],
    title: str | None = None,
    *,
    markers: Mapping[Any, str] | None = None,
    columns: int = 1,
) -> None:
    """A legend beside a panel or above a figure, where it hides no data. A figure picks its own `columns`."""
    named = {plain(label): colour for label, colour in colours.items() if label is not None}
    shapes = {plain(label): marker for label, marker in (markers or {}).items()}
    handles = [Line2D([], [], color=named[name], marker=shapes.get(name, "o"), linestyle="") for name in named]
    if not named:
        return
    if isinstance(target, Figure):
        columns = min(len(named), max(1, int(target.get_figwidth() / (0.6 + 0.09 * max(map(len, named))))))
        target.legend(
            handles, named, loc="outside upper center", ncols=columns, title=title, frameon=False, handletextpad=0
        )
    else:
        target.legend(handles, named, **BESIDE, ncols=columns, handletextpad=0)


@contextmanager
def gene_panels(
    asked: object, genes: Sequence[str], colours: Mapping[Any, str], ylabel: str, ncols: int, ax: Axes | None
) -> Iterator[tuple[Axes | Figure, list[Axes]]]:
    """One name of one gene gives an Axes, and anything else a Figure with a panel for each gene."""
    if ax is not None and len(genes) != 1:
        raise TsbridgeError(
            f"ax= holds one gene, and this asks for {listing(genes) or 'none'}. Name one, or leave ax= out."
        )
    target: Axes | Figure
    if ax is not None or (isinstance(asked, str) and len(genes) == 1):
        target = one_panel(ax)
        axes = [target]
    else:
        target, axes = panels(len(genes), ncols)
    yield target, axes
    label_outer(axes, ncols, axes[0].get_xlabel(), plain(ylabel))
    colour_key(target, colours)


def say_empty(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=GREY)


def name_cells(ax: Axes, rows: Sequence[object], columns: Sequence[object]) -> None:
    """Label a grid. A side that is too long to read gets every second label, or third, and so on."""
    width, height = np.divide(ax.bbox.size, ax.figure.dpi)
    longest = max((len(str(label)) for label in columns), default=0)
    upright = 0.085 * (longest + 0.5) * len(columns) > width
    for side, labels, inches in ((ax.xaxis, columns, width), (ax.yaxis, rows, height)):
        kept = range(0, len(labels), int(0.125 * len(labels) / inches) + 1)
        side.set_ticks(kept, [plain(labels[at]) for at in kept], size="small")
    ax.tick_params(length=0)
    ax.tick_params("x", labelrotation=90 * upright)
    ax.spines[:].set_visible(False)


def mark_blocks(ax: Axes, labels: pd.Index, side: Literal["left", "top"], n_rows: int | None = None) -> float:
    """Name each run of equal labels, and rule a line between runs, down the first `n_rows`.

    Returns the inches of height that the names need if they had to be turned upright.
    """
    edges = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1], True])
    for edge in edges[1:-1]:
        if side == "left":
            ax.axhline(edge - 0.5, color=INK, linewidth=0.6)
        else:
            ax.axvline(edge - 0.5, 0 if n_rows is None else 1 - n_rows / np.ptp(ax.get_ylim()), color=INK, lw=0.6)
    inches = np.diff(edges) * inches_wide(ax) / len(labels)
    longest = max(len(part) for name in labels for part in str(name).split(" minus "))
    # The panel will be narrower once it is laid out, hence the generous width of a letter.
    upright = side == "top" and len(inches) > 4 and 0.12 * longest > inches.min()
    roomy = inches >= 0.15 if upright else np.diff(edges) >= len(labels) / 40
    centres, names = (edges[:-1] + edges[1:] - 1)[roomy] / 2, [plain(name) for name in labels[edges[:-1][roomy]]]
    if side == "top" and len(names) > 1 and not (upright and inches.min() < 0.45):
        names = [name.replace(" minus ", "\nminus ") for name in names]
    if any(names):
        ruler = ax.secondary_yaxis("left") if side == "left" else ax.secondary_xaxis("top")
        ruler.set_ticks(centres, names)
        ruler.tick_params(length=0)
        ruler.spines[:].set_visible(False)
        if upright:
            ruler.tick_params(labelrotation=90, labelsize="small")
            return max(text.get_window_extent().height for text in ruler.get_xticklabels()) / ax.figure.dpi
    return 0
