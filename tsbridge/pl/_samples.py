"""The samples, before any test."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from tsbridge import get
from tsbridge._adata.colours import ALERT, GREY, INK, group_colours
from tsbridge._adata.time_axis import TimeAxis

from ._canvas import SHORT_KEY, colour_key, enlarge, one_panel, plain
from ._studies import of_one_cell_type

MOST_NAMED_OUTLIERS = 6
_MARKERS = "os^Dv<>PX*pd+x"


@of_one_cell_type
def samples(adata: AnnData, *, layer: str | None = None) -> Figure:
    """Sample quality: principal components, relative expression, and distance to the most similar samples.

    Outliers, as :func:`tsbridge.get.sample_quality` defines them, are named.

    Parameters
    ----------
    adata
        Normalised samples x genes.
    layer
        The layer to read, or ``X``.
    """
    quality, colours = get.sample_quality(adata, layer=layer), group_colours(adata)
    explained = quality.attrs["explained"]
    quality = quality.sort_values([name for name in ("group", "time") if name in quality], kind="stable")
    colour = [colours[group] for group in quality.get("group", [None] * len(quality))]
    figure = plt.figure(figsize=(10, 4.2), layout="constrained")
    axes = figure.subplot_mosaic([["components", "relative"], ["components", "distance"]], width_ratios=[4, 5])
    components, relative, distance = (one_panel(ax) for ax in axes.values())
    markers = _draw_components(components, quality, TimeAxis.of(adata))
    components.set(xlabel=f"PC1 ({explained[0]:.0%})", ylabel=f"PC2 ({explained[1]:.0%})")
    rank, width = np.arange(len(quality)), min(4, 200 / len(quality))
    relative.vlines(rank, quality["q05"], quality["q95"], colors=colour, linewidth=width / 4)
    relative.vlines(rank, quality["q25"], quality["q75"], colors=colour, linewidth=width)
    relative.scatter(rank, quality["q50"], color=INK, s=width, zorder=3)
    relative.set(ylabel="difference from\ngene's median", xticks=[])
    distance.bar(rank, quality["distance"], color=colour, edgecolor=np.where(quality["outlier"], INK, "none"))
    order = "group and time" if "group" in quality else "time"
    distance.set(xlabel=f"samples, by {order}", ylabel="distance to\nmost similar", xticks=[])
    distance.sharex(relative)
    worst = quality[quality["outlier"]].sort_values("distance", ascending=False).index
    named = ", ".join(worst[:MOST_NAMED_OUTLIERS]) + (", ..." if len(worst) > MOST_NAMED_OUTLIERS else "")
    figure.supxlabel(plain(f"Outliers: {named}") if named else "No sample stands apart.", size="medium", wrap=True)
    if len(colours) > SHORT_KEY:  # a key to the markers would hide the points, so one key serves for both
        colour_key(figure, colours, markers=markers)
        enlarge(figure, taller=figure.legends[0].get_window_extent().height / figure.dpi)
    else:
        colour_key(figure, colours)
        if "group" in quality:
            keys = [components.plot([], [], marker, color=GREY)[0] for marker in markers.values()]
            components.legend(keys, list(map(plain, markers)), fontsize="small", handletextpad=0)
    return figure


def _draw_components(ax: Axes, quality: pd.DataFrame, axis: TimeAxis) -> dict[object, str]:
    """Returns each group's marker."""
    shades = ListedColormap(colormaps["viridis"](np.linspace(0, 0.93, 256)))
    groups = list(quality.groupby(quality.get("group", lambda _: "")))
    # A marker that stood for two groups would mislead, so with too many groups none stands for any.
    shapes = _MARKERS if len(groups) <= len(_MARKERS) else "o" * len(groups)
    markers: dict[object, str] = {}
    for (group, own), marker in zip(groups, shapes, strict=False):
        shade, markers[group] = axis.position(own["time"].to_numpy()), marker
        dots = ax.scatter(own["pc1"], own["pc2"], c=shade, cmap=shades, vmin=0, vmax=1, marker=marker, s=26)
    outliers = quality[quality["outlier"]]
    ax.scatter(outliers["pc1"], outliers["pc2"], s=130, facecolors="none", edgecolors=ALERT)
    ticks, bar = axis.ticks(), ax.figure.colorbar(dots, ax=ax, label=axis.label)
    bar.set_ticks(list(axis.position(np.array(list(ticks)))), labels=list(map(plain, ticks.values())))
    return markers
