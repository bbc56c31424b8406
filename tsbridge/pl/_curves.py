from collections.abc import Mapping, Sequence

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsbridge import get
from tsbridge._adata.design import read_design
from tsbridge._adata.gene_names import find_genes
from tsbridge._adata.slots import Run, Stored, load_runs, stored_keys
from tsbridge._errors import TsbridgeError

from ._canvas import gene_panels, plain
from ._palette import group_colours
from ._results import in_group
from ._time_axis import Spacing, TimeAxis


def curves(
    adata: AnnData,
    genes: str | Sequence[str],
    *,
    key: str | None = None,
    group: str | None = None,
    subjects: bool = False,
    spacing: Spacing = "auto",
    ncols: int = 3,
    ax: Axes | None = None,
) -> Axes | Figure:
    """A gene's points, with its fitted curve and 95% band in each group.

    Parameters
    ----------
    adata
        The analysed data.
    genes
        One name for an Axes, or a list for a Figure.
    key
        The fit to draw. By default ``"growth_curve"``, or ``"quadratic"`` if only that has been run.
    group
        Draw only this group.
    subjects
        Join each subject's points with a line.
    spacing
        Of the time axis. ``"auto"`` is ``"log"`` when the early times would crowd together.
    ncols
        Panels in a row.
    ax
        Where to draw one gene.
    """
    if key is None:
        key = next((name for name in ("growth_curve", "quadratic") if name in stored_keys(adata)), "growth_curve")
    stored, axis, design = load_runs(adata, key), TimeAxis.of(adata, spacing), read_design(adata)
    if subjects and design.subject is None:
        raise TsbridgeError("subjects=True needs a design with subjects: tsb.pp.setup(adata, subject=...).")
    groups = [run.group for run in stored.pick(group)]
    colours = group_colours(adata, groups)
    fits = [gene_fit(adata, key, stored, genes, name, axis) for name in groups]

    def draw(panel: Axes, gene: str) -> None:
        if reasons := _why_no_curve(stored.pick(group), find_genes(adata, gene)[0]):
            panel.set_title(plain("\n".join([gene, *reasons])), fontsize="medium")
        for name, (points, fit) in zip(groups, fits, strict=True):
            own = points[points["gene"] == gene]
            if subjects:
                for _, visits in own.groupby("subject"):
                    panel.plot(visits["time"], visits["value"], color=colours[name], linewidth=0.6, alpha=0.4)
            draw_points(panel, own, colours)
            draw_fit(panel, fit[fit["gene"] == gene], colours[name])

    return gene_panels(genes, draw, colours, "expression", axis, ncols, ax)


def _why_no_curve(runs: Sequence[Run], gene: int) -> list[str]:
    statuses = ((run, run.table["status"].array[gene]) for run in runs)
    return [f"no curve{in_group(run)}: {status.replace('_', ' ')}" for run, status in statuses if status != "ok"]


def gene_fit(
    adata: AnnData, key: str, stored: Stored, genes: str | Sequence[str], group: str | None, axis: TimeAxis
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One group's points, and its curves over the times at which it was sampled."""
    names = list(dict.fromkeys([genes] if isinstance(genes, str) else genes))
    points = get.observations(adata, names, group=group, layer=stored.params.get("layer"))
    times = axis.grid(points["time"].to_numpy() if len(points) else axis.times)
    return points, get.curves(adata, key, genes=names, times=times, group=group)


def draw_points(ax: Axes, points: pd.DataFrame, colours: Mapping[str | None, str]) -> None:
    colour = [colours[group] for group in points["group"]] if "group" in points else colours[None]
    ax.scatter(points["time"], points["value"], color=colour, s=14, alpha=0.7, linewidths=0, zorder=3)


def draw_fit(ax: Axes, fit: pd.DataFrame, colour: str) -> None:
    ax.fill_between(fit["time"], fit["lower"], fit["upper"], color=colour, alpha=0.18, linewidth=0)
    ax.plot(fit["time"], fit["mean"], color=colour, linewidth=1.8)
