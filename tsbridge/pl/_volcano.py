from collections.abc import Iterable
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsbridge import get
from tsbridge._adata.cell_types import Study
from tsbridge._adata.colours import GREY

from ._canvas import colour_key, label_outer, one_panel, panels, plain, say_empty, set_title, shortened
from ._point_labels import PointLabels
from ._studies import tables_to_draw

_MOST_VECTOR_POINTS = 2000


def volcano(
    adata: Study,
    key: str | None = None,
    *,
    group: str | None = None,
    contrast: str | Iterable[str] | None = None,
    genes: str | Iterable[str] | None = None,
    n_genes: int = 10,
    min_change: float | None = None,
    ncols: int | None = None,
    ax: Axes | None = None,
) -> Axes | Figure:
    """Each gene's size of change against its significance, with the top genes named.

    One comparison gives an Axes. Several, such as groups, contrasts or cell types, give a panel each in a Figure.

    Parameters
    ----------
    adata, key, group, contrast, genes, n_genes, min_change
        As in :func:`tsbridge.get.volcano`, which returns what is drawn.
    ncols
        Panels in a row. By default, as fills the rows.
    ax
        Where to draw one comparison. Of several, it gets that with the most significant genes.
    """
    ask = partial(get.volcano, group=group, contrast=contrast, genes=genes, n_genes=n_genes, min_change=min_change)
    tables = tables_to_draw(adata, key, ask)
    parts = {
        ": ".join(filter(None, [name, own])): table[table["contrast"] == own]
        for name, table in tables.items()
        for own in table["contrast"].cat.categories
    }
    about = max((table.attrs for table in tables.values()), key=lambda own: len(own["directions"]))
    colours = dict(zip(about["directions"], about["colours"], strict=True))
    rule = about["rule"].replace("<=", "≤").replace(">=", "≥")
    if ax is not None or len(parts) == 1:
        name, ax = max(parts, key=lambda name: parts[name]["significant"].sum()), one_panel(ax, (5.2, 4.2))
        _draw(ax, parts[name], colours, name, f"\n({rule})" if about["min_change"] else f" ({rule})")
        label_outer([ax], 1, plain(about["xlabel"]), about["ylabel"])
        return ax
    ncols = ncols or _columns(len(parts))
    figure, axes = panels(len(parts), ncols, (3.6, 3.3), sharex=True, sharey=len(tables) == 1)
    for panel, (name, table) in zip(axes, parts.items(), strict=True):
        _draw(panel, table, colours, name)
    label_outer(axes, ncols, plain(about["xlabel"]), about["ylabel"])
    if about["min_change"]:
        colours["not significant, or small"] = colours.pop("not significant")
    colour_key(figure, colours, rule)
    return figure


def _columns(count: int) -> int:
    """Full rows where that is possible, so that a group's times tend to share one."""
    if count <= 4:
        return 2 if count == 4 else count
    return min((3, 4, 5) if count <= 15 else (5, 4, 6), key=lambda ncols: -count % ncols)


def _draw(ax: Axes, table: pd.DataFrame, colours: dict[str, str], name: str, rule: str = "") -> None:
    about, place = table.attrs, ["size", "significance"]
    size, many = 22 if len(table) < 200 else 9 if len(table) < 5000 else 5, len(table) > _MOST_VECTOR_POINTS
    for direction, colour in reversed(colours.items()):
        x, y = table.loc[table["direction"] == direction, place].to_numpy().T
        ax.scatter(x, y, s=size, color=colour, alpha=0.7, lw=0, rasterized=many, gid=direction)
    counts = table["direction"].value_counts(sort=False).filter(["up", "down", "significant"])
    set_title(ax, name, ", ".join(f"{count:,} {direction}" for direction, count in counts.items()) + rule)
    if table.empty:
        say_empty(ax, "nothing was tested")
        return
    signed = "down" in colours
    for edge in {about["min_change"], -about["min_change"] * signed} - {0}:
        ax.axvline(edge, color=GREY, linestyle=":", linewidth=0.8)
    reach = 1.1 * table["size"].abs().max()
    ax.update_datalim([(-reach * signed, 0), (reach, max(2, 1.06 * table["significance"].max()))])
    ax.collections[0].sticky_edges.y.append(0)
    ax.collections[0].sticky_edges.x.append(0)
    named = table[table["named"]].sort_values("significance", ascending=False)
    labels = [shortened(label, 28) for label in named["label"]]
    PointLabels(ax, labels, named[place].to_numpy(), table.loc[table["significant"], place].to_numpy())
