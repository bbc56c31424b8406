"""Who was sampled when."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from tsbridge._adata.colours import group_colours
from tsbridge._adata.courses import whole_study
from tsbridge._adata.design import read_design
from tsbridge._adata.time_axis import TimeAxis
from tsbridge._errors import TsbridgeError

from ._canvas import SHORT_KEY, colour_key, draw_time_axis, enlarge, name_cells, one_panel
from ._studies import of_one_cell_type

_NOT_EXPECTED = 0.87
"""A pale grey."""
_KEY_ROWS = 15


@of_one_cell_type
def visits(adata: AnnData, *, ax: Axes | None = None) -> Axes:
    """The grid of subjects and times, filled where a sample was taken and white where a visit was missed.

    Pale grey marks a group that the subject is not in. Irregular visits are drawn as points on a time axis.

    Parameters
    ----------
    adata
        Samples x genes, with subjects in its design.
    ax
        Where to draw.
    """
    design, colours, axis = read_design(adata), group_colours(adata), TimeAxis.of(adata, "linear")
    study = whole_study(adata.obs, design)
    if study.subjects is None:
        raise TsbridgeError("Visits belong to subjects. Call tsb.pp.setup(adata, time=..., subject=...) first.")
    subjects = pd.Index(adata.obs[design.subject].astype(str).unique())
    groups = np.full(len(study.subjects), None) if study.groups is None else study.groups
    rank = [list(colours).index(group) for group in groups]
    last_group = pd.Series(rank).groupby(study.subjects).max()
    subjects = last_group.reindex(subjects).dropna().sort_values(kind="stable").index
    row = subjects.get_indexer(study.subjects)
    column, columns = pd.MultiIndex.from_arrays([rank, study.layout.time]).factorize(sort=True)
    picture = np.full((len(subjects), len(columns), 3), _NOT_EXPECTED)
    for name in colours:
        picture[np.ix_(np.unique(row[groups == name]), np.unique(column[groups == name]))] = 1
    expected = np.count_nonzero(picture[..., 0] == 1)
    picture[row, column] = [to_rgb(colours[group]) for group in groups]
    height, own_figure = min(1.6 + 0.2 * len(subjects), 10), ax is None
    if 4 * len(row) <= expected:  # no schedule, so nothing was missed
        ax, time = one_panel(ax, (6.5, min(height, 8))), pd.Series(study.layout.time)
        spans = time.groupby(row).agg(["min", "max"])
        ax.hlines(spans.index, spans["min"], spans["max"], color="#cccccc", linewidth=0.6)
        ax.scatter(time, row, s=10, color=[colours[group] for group in groups], zorder=3)
        draw_time_axis(ax, axis)
        ax.set(
            ylim=(len(subjects), -1),
            yticks=[],
            ylabel="subject",
            title=f"{len(row):,} visits of {len(subjects):,} subjects",
        )
        _draw_key(ax, colours, own_figure)
        return ax
    ax = one_panel(ax, (min(3.0 + 0.3 * len(columns), 12), height))
    ax.imshow(picture, aspect="auto", interpolation="nearest")
    name_cells(ax, list(subjects), [axis.name(time) for _, time in columns])
    if max(picture.shape) <= 60:
        ax.hlines(np.arange(len(subjects) + 1) - 0.5, -0.5, len(columns) - 0.5, color="#dddddd", linewidth=1)
        ax.vlines(np.arange(len(columns) + 1) - 0.5, -0.5, len(subjects) - 0.5, color="#dddddd", linewidth=1)
    ax.set(xlabel=axis.label, ylabel="subject", title=f"{expected - len(row):,} of {expected:,} visits missed")
    _draw_key(ax, colours, own_figure)
    return ax


def _draw_key(ax: Axes, colours: dict[str | None, str], own_figure: bool) -> None:
    """A key that is taller than the panel would squeeze it flat, so a long one gets columns and more room."""
    colour_key(ax, colours, columns=-(-len(colours) // _KEY_ROWS))
    if own_figure and len(colours) > SHORT_KEY and (key := ax.get_legend()):
        width, height = np.divide(key.get_window_extent().size, ax.figure.dpi)
        enlarge(ax.figure, width, max(0, height + 1.2 - ax.figure.bbox.height / ax.figure.dpi))
