"""Gene sets."""

import textwrap

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tsbridge import get
from tsbridge._adata.colours import group_colours
from tsbridge._adata.gene_names import set_label

from ._canvas import BESIDE, name_cells, one_panel, plain, say_empty
from ._results import require_column
from ._studies import of_one_cell_type

_TERM_WIDTH = 48
_SELECTIONS = (
    ("all", "all significant", "o--"),
    ("passed", "passed LOOCV", "s-"),
    ("random", "as many at random", "^:"),
)


@of_one_cell_type
def enrichment(
    adata: AnnData,
    key: str = "enrich",
    *,
    group: str | None = None,
    n_terms: int = 3,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """A dot for each enriched term and label, sized by its genes and shaded by its adjusted p-value.

    Parameters
    ----------
    adata
        The analysed data.
    key
        A result of :func:`tsbridge.tl.enrich`.
    group
        Draw only this group.
    n_terms
        Each label brings this many of its best terms.
    alpha
        Only terms with ``padj`` up to this are drawn.
    ax
        Where to draw.
    """
    table = _table(adata, key, group, "fold_enrichment", "enrich")
    table = table[table["padj"] <= alpha]
    label = table["label"].astype(str)
    if "group" in table and table["group"].nunique() > 1:
        label = table["group"].astype(str) + ": " + label
    terms = pd.Index(table.groupby(label, sort=False).head(n_terms)["term"].astype(str).unique())
    labels = pd.Index(label.unique())
    shown = table["term"].isin(terms)
    table, label = table[shown], label[shown]
    readable = terms.map(set_label)
    readable = readable.where(~readable.duplicated(keep=False), terms)
    names = [textwrap.fill(term, _TERM_WIDTH, max_lines=2, placeholder="...") for term in readable]
    row_height = 0.36 if any("\n" in name for name in names) else 0.24
    ax = one_panel(ax, (5.8 + 0.45 * len(labels), max(3.4, 1.4 + row_height * len(terms))))
    if table.empty:
        say_empty(ax, f"no term has padj ≤ {alpha:g}")
        ax.set_axis_off()
        return ax
    area = 160 / table["n_hits"].max()
    dots = ax.scatter(
        labels.get_indexer(label),
        terms.get_indexer(table["term"].astype(str)),
        s=12 + area * table["n_hits"],
        c=-np.log10(table["padj"].clip(lower=1e-300)),
        cmap="viridis_r",
        zorder=3,
    )
    ax.set(xlim=(-0.6, len(labels) - 0.4), ylim=(len(terms) - 0.4, -0.6))
    name_cells(ax, names, labels)
    ax.tick_params("x", labelrotation=90 * (labels.str.len().max() > 4))
    ax.grid(alpha=0.25)
    sizes = dots.legend_elements(
        "sizes", num=MaxNLocator(3, integer=True), func=lambda size: np.subtract(size, 12) / area
    )
    ax.legend(*sizes, title="genes", **BESIDE, labelspacing=1)
    bar = ax.inset_axes((1, 0, 0.2 / (0.45 * len(labels) + 1), 0.4))
    ax.figure.colorbar(dots, cax=bar, label="-log10 adjusted p")
    return ax


@of_one_cell_type
def enrichment_sweep(
    adata: AnnData, key: str = "enrichment_sweep", *, group: str | None = None, ax: Axes | None = None
) -> Axes:
    """The share of enriched terms against the number of clusters, with and without the LOOCV filter.

    Parameters
    ----------
    adata
        The analysed data.
    key
        A result of :func:`tsbridge.tl.enrichment_sweep`.
    group
        Draw only this group.
    ax
        Where to draw.
    """
    table, colours = _table(adata, key, group, "share", "enrichment_sweep"), group_colours(adata)
    ax = one_panel(ax, (7.2, 3.4))
    for name, own in table.groupby("group", observed=True) if "group" in table else [(None, table)]:
        for selection, text, style in _SELECTIONS:
            line = own[own["selection"] == selection]
            if len(line):
                label = plain(f"{text}{f' in {name}' if name else ''} (n = {line['n_genes'].iloc[0]:,})")
                ax.plot(line["k"], 100 * line["share"], style, color=colours[name], markersize=4, label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="clusters", ylabel="terms enriched (%)", ylim=(0, None))
    if ax.lines:
        ax.legend(**BESIDE)
    return ax


def _table(adata: AnnData, key: str, group: str | None, column: str, method: str) -> pd.DataFrame:
    table = get.results(adata, key, group)
    require_column(table, key, column, method)
    return table
