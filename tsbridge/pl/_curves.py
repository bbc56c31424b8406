from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsbridge import get
from tsbridge._adata.cell_types import CellTypes, Study
from tsbridge._adata.colours import INK, group_colours
from tsbridge._adata.design import read_design
from tsbridge._adata.time_axis import Spacing, TimeAxis
from tsbridge._errors import TsbridgeError

from ._canvas import draw_time_axis, gene_panels, set_title, side_by_side
from ._studies import tables_to_draw

MEANS: dict[str, Any] = {"marker": "D", "ms": 4.5, "mec": "white", "mew": 0.5, "linewidth": 1, "zorder": 5}


def curves(
    adata: Study,
    genes: str | Iterable[str],
    *,
    key: str | None = None,
    group: str | None = None,
    subjects: bool = False,
    spacing: Spacing = "auto",
    ncols: int = 3,
    ax: Axes | None = None,
) -> Axes | Figure:
    """A gene's points and shrunken means, with 95% intervals, in each group.

    A fitted curve, or the cosine of a rhythm, is drawn with its band if it agrees with the means and the data hold
    it throughout. If not, a dashed line joins the means. :func:`tsbridge.get.courses` returns what is drawn.

    Parameters
    ----------
    adata
        The analysed data. A dict of cell types gives a panel for each.
    genes
        One name or symbol for an Axes, or a list for a Figure. A symbol gets a panel for each of its probes.
    key
        Any test. By default ``"growth_curve"``, or else the first that has been run.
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

    Notes
    -----
    A curve is left out if ``pval_lack_of_fit`` is at most 0.01, the pattern is ``OTHER``, or it misses over a
    tenth of the means' intervals. Groups are drawn slightly apart, in Okabe and Ito's colours, and a long
    interval runs off the panel. ``A /// B`` is found by either name, an Ensembl ID needs no version, and
    ``HALLMARK_MYC_TARGETS_V1`` is also ``MYC targets V1``.
    """
    asked = genes if isinstance(genes, str) or not isinstance(genes, Iterable) else list(genes)
    tables = tables_to_draw(adata, key, partial(get.courses, genes=asked, group=group, spacing=spacing))
    members = CellTypes.of(adata).members if isinstance(adata, Mapping) else {"": adata}
    fullest = max(tables, key=lambda name: members[name].n_obs)
    axis, design = TimeAxis.of(members[fullest], spacing), read_design(members[fullest])
    if subjects and design.subject is None:
        raise TsbridgeError("subjects=True needs a design with subjects: tsb.pp.setup(adata, subject=...).")
    colours = group_colours(members[fullest], None if group is None else [str(group)])
    colours |= {name: INK for table in tables.values() for name in table.attrs["groups"] if name not in colours}
    labels = {
        gene: label
        for own in tables.values()
        for gene, label in zip(*(own[c].cat.categories for c in ("gene", "label")), strict=True)
    }
    shown = [(gene, name) for gene in labels for name in tables]
    names = [f"{gene} in {name}" if name else gene for gene, name in shown]
    with gene_panels(asked, names, colours, tables[fullest].attrs["ylabel"], ncols, ax) as (target, axes):
        for at, (panel, (gene, name)) in enumerate(zip(axes, shown, strict=True)):
            own = tables[name][tables[name]["gene"] == gene]
            draw_time_axis(panel, axis, own["peak_time"][:1])
            title = f"{labels[gene]} in {name}" if name else labels[gene]
            set_title(panel, title, *(own["note"][:1] if len(own) else ["no values"]))
            draw_course(panel, own, colours, baseline=design.baseline, subjects=subjects)
            if at % len(tables):  # a gene's panels are read against each other
                ends = [*panel.get_ylim(), *axes[at - 1].get_ylim()] if len(own) else axes[at - 1].get_ylim()
                panel.sharey(axes[at - 1])
                panel.set_ylim(min(ends), max(ends))
    return target


def draw_course(
    ax: Axes,
    rows: pd.DataFrame,
    colours: Mapping[str | None, str],
    *,
    baseline: str | None = None,
    subjects: bool = False,
    dots: str | None = None,
) -> None:
    """One gene's rows of `get.courses`."""
    shared = rows[rows["group"] == baseline]
    crowded = (rows["part"] == "point").sum() > 150
    groups = [name for name in colours if name is None or name != baseline]
    for at, name in enumerate(groups):
        own, colour = rows if name is None else rows[rows["group"] == name], colours[name]
        points, means, fit = (own[own["part"] == part] for part in ("point", "mean", "curve"))
        with side_by_side(ax, at, len(groups), means["time"].nunique()):
            draw_points(ax, points, dots or colour, crowded)
            for _, visits in pd.concat([shared, points]).groupby("subject", observed=True) if subjects else []:
                ax.plot(
                    visits["time"], visits["value"], color=colour, linewidth=0.6, alpha=0.2 if crowded else 0.4
                )
            if len(fit):
                fills_panel = ((fit["upper"] - fit["lower"]) > (fit["y_max"] - fit["y_min"]) / 2).all()
                alpha = 0.05 if fills_panel else 0.15
                ax.fill_between(fit["time"], fit["lower"], fit["upper"], color=colour, alpha=alpha, linewidth=0)
                ax.plot(fit["time"], fit["value"], color=colour, linewidth=1.8, gid="curve")
            ax.plot(means["time"], means["value"], ls="" if len(fit) else "--", color=colour, gid="means", **MEANS)
            ax.vlines(means["time"], means["lower"], means["upper"], colour, lw=1.1, zorder=4, gid="intervals")
    if len(shared):
        draw_points(ax, shared, dots or colours.get(baseline, INK), crowded)
    for low, high in rows[["y_min", "y_max"]].to_numpy()[:1]:
        if rows["lower"].min() < low or rows["upper"].max() > high:
            ax.set_ylim(low, high)


def draw_points(ax: Axes, points: pd.DataFrame, colour: str | list[str], crowded: bool = False) -> None:
    size, alpha = (7, 0.25) if crowded else (14, 0.45)
    ax.scatter(points["time"], points["value"], color=colour, s=size, alpha=alpha, linewidths=0, zorder=3)
