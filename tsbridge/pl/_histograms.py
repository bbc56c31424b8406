"""Histograms of p-values."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from tsbridge._adata.colours import INK, group_colours
from tsbridge._adata.slots import load_runs
from tsbridge._adata.units import Units
from tsbridge._catalogue import method_named

from ._canvas import colour_key, one_panel, plain
from ._results import load_with
from ._studies import of_one_cell_type

N_BINS = 20


@of_one_cell_type
def pvalues(
    adata: AnnData, key: str, *, column: str | None = None, group: str | None = None, ax: Axes | None = None
) -> Axes:
    """A test's p-values. A sound test gives a level floor, and true changes add a spike at 0.

    Parameters
    ----------
    adata
        The analysed data.
    key
        Any test.
    column
        By default the p-value that leads: ``"pval"``, or ``"pval_any"`` between groups. Or another, such as
        ``"pval_lack_of_fit"``.
    group
        Draw only this group.
    ax
        Where to draw.
    """
    if column is None:
        stored = load_runs(adata, key)
        leading = f"pval{method_named(stored.method).evidence}"
        column = leading if leading in stored.runs[0].table else "pval"
    runs = load_with(adata, key, column, "growth_curve and the other tests").pick(group)
    colours, edges = group_colours(adata), np.linspace(0, 1, N_BINS + 1)
    ax = one_panel(ax)
    for run in runs:
        pval, colour = run.table[column].dropna(), colours.get(run.group, INK)
        shares = 100 * np.histogram(pval, edges)[0] / max(len(pval), 1)
        ax.stairs(shares, edges, fill=True, color=colour, alpha=0.5 / len(runs))
        ax.stairs(shares, edges, color=colour, linewidth=1.2)
    ax.axhline(100 / N_BINS, color=INK, linestyle=":", linewidth=1)
    xlabel = "p-value" if column == "pval" else column.replace("pval_", "p-value, ").replace("_", " ")
    ax.set(xlabel=xlabel, ylabel=f"{Units.of(adata).rows} (%)", xlim=(0, 1), title=plain(key))
    colour_key(ax, {run.group: colours.get(run.group, INK) for run in runs})
    return ax


@of_one_cell_type
def normality(adata: AnnData, key: str = "normality", *, group: str | None = None, ax: Axes | None = None) -> Axes:
    """Shapiro-Wilk p-values, which lie along the dotted line if the residuals are normal.

    Parameters
    ----------
    adata
        The analysed data.
    key
        A result of :func:`tsbridge.tl.normality`.
    group
        Draw only this group.
    ax
        Where to draw.
    """
    ax = pvalues(adata, key, group=group, ax=ax)
    ax.set(xlabel="Shapiro-Wilk p-value", title="Normality of the residuals")
    return ax
