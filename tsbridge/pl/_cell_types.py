import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator

from tsbridge import get
from tsbridge._adata.cell_types import CellTypes
from tsbridge._adata.colours import GREY, INK
from tsbridge._adata.result_keys import source_test
from tsbridge._adata.time_axis import TimeAxis
from tsbridge._adata.units import Units
from tsbridge._catalogue import method_named
from tsbridge._errors import TsbridgeError

from ._canvas import enlarge, inches_wide, mark_blocks, name_cells, one_panel, plain, shortened
from ._studies import ask_each, shared_key

_MOST_WRITTEN_COLUMNS = 28
_UNTESTED = "#EEEEEE"


def cell_types(
    adata: Mapping[str, AnnData],
    key: str | None = None,
    *,
    group: str | None = None,
    min_change: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Which cell types respond and when: the number of genes that are changed at each time.

    Cell types with the most significant genes come first. One that was left out has its reason in its row, and a
    grey cell could not be tested. More cells give more power, so a low count in a rare cell type is weak
    evidence that it does not respond.

    Parameters
    ----------
    adata
        The dict from :func:`tsbridge.pp.pseudobulk`, analysed.
    key, group, min_change
        As in :func:`tsbridge.get.responses`, which says when a gene counts. ``"compare_groups"`` shows the
        differences between groups.
    ax
        Where to draw.
    """
    if not isinstance(adata, Mapping):
        raise TsbridgeError("This figure shows the dict of cell types that tsb.pp.pseudobulk(by=) returns.")
    types = CellTypes.of(adata)
    key = shared_key(types, key or ("contrasts" if types.having("contrasts") else None))
    tables, reasons = ask_each(types, key, lambda own: get.responses(own, key, group=group, min_change=min_change))
    table = pd.concat(tables, names=["name", None]).reset_index("name")
    fullest = types.members[max(tables, key=lambda name: len(tables[name]))]
    blocks = pd.concat(sorted(tables.values(), key=len, reverse=True))["contrast"].unique()
    table = table.assign(contrast=pd.Categorical(table["contrast"], blocks), changed=table["up"] + table["down"])
    counts = table.pivot(index="name", columns=["contrast", "time"], values="changed").sort_index(axis=1)
    most = table.sort_values("n_significant", ascending=False, kind="stable").drop_duplicates("name")
    counts = counts.reindex([*most["name"], *reasons])
    names, noun = [shortened(name, 40) for name in counts.index], Units.of(fullest).rows
    width = min(max(0.46 * counts.shape[1], 4), 13) if ax is None else 0.7 * inches_wide(ax)
    own_figure = ax is None
    ax = one_panel(ax, (width + 0.07 * max(map(len, names)) + 2.2, max(1.7 + 0.32 * len(names), 2.6)))
    shade = PowerNorm(0.5, 0, max(np.nanmax(counts.to_numpy(float)), 10))
    image = ax.imshow(
        counts.astype(float), colormaps["Purples"].with_extremes(bad=_UNTESTED), shade, aspect="auto"
    )
    axis = TimeAxis.of(fullest, "linear")
    name_cells(ax, names, [axis.name(time) for _, time in counts.columns])
    taller = mark_blocks(ax, counts.columns.get_level_values(0), "top", len(tables))
    if own_figure:
        enlarge(ax.figure, taller=taller)
    for (row, column), count in np.ndenumerate(counts) if counts.shape[1] <= _MOST_WRITTEN_COLUMNS else ():
        if row < len(tables):
            colour = "white" if count > 0 and shade(count) > 0.6 else INK if count else GREY
            text = "" if np.isnan(count) else f"{count:,.0f}"
            ax.text(column, row, text, ha="center", va="center", color=colour, size=8)
    for row, reason in enumerate(reasons.values(), len(tables)):
        text = textwrap.fill(f"left out: {reason}", int(17 * width), max_lines=2, placeholder="…")
        ax.text(-0.4, row, plain(text), va="center", color="#555555", size=7, style="italic", in_layout=False)
    ax.hlines(np.arange(1, len(names)) - 0.5, -0.5, counts.shape[1] - 0.5, color="white", linewidth=1.5)
    totals = ax.secondary_yaxis("right")
    totals.set_ticks(range(len(most)), [f"{n:,} tested" for n in most["n_tested"]], size=8, color="#555555")
    totals.tick_params(length=0)
    totals.spines[:].set_visible(False)
    stored = source_test(fullest, key)[1]
    about = stored.params
    verb = "differ" if "reference" in about else "respond"
    title = f"{noun.capitalize()} that {verb}, by {types.by.replace('_', ' ')}"
    since = {"first": " against the first time", "previous": " against the time before"}
    rule = (
        f"significant{since.get(about['compare'], '')}"
        if method_named(stored.method).has_comparisons
        else "significant, at half their peak or more"
    )
    ax.set_xlabel(plain(axis.label))
    ax.set_title(plain(f"{title}\n({rule})"), fontsize="medium")
    ax.figure.colorbar(
        image, ax=ax, label=noun, ticks=MaxNLocator(4, integer=True), shrink=min(1, 10 / len(names))
    )
    return ax
