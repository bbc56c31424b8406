from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsbridge._adata.colours import GREY, group_colours
from tsbridge._adata.gene_names import find_genes, gene_labels
from tsbridge._adata.labels import why_no_result
from tsbridge._adata.time_axis import Spacing, TimeAxis
from tsbridge._adata.units import Units
from tsbridge._catalogue import direction

from ._canvas import draw_time_axis, gene_panels, set_title, side_by_side
from ._curves import MEANS
from ._results import load_with
from ._studies import of_one_cell_type


@of_one_cell_type
def differences(
    adata: AnnData,
    genes: str | Sequence[str],
    *,
    key: str = "compare_groups",
    spacing: Spacing = "auto",
    ncols: int = 3,
    ax: Axes | None = None,
) -> Axes | Figure:
    """Each group's difference from the reference group at each time, with its confidence interval.

    Parameters
    ----------
    adata
        The analysed data.
    genes
        One name or symbol for an Axes, or a list for a Figure.
    key
        A result of :func:`tsbridge.tl.compare_groups`.
    spacing
        Of the time axis: ``"auto"``, ``"linear"`` or ``"log"``.
    ncols
        Panels in a row.
    ax
        Where to draw one gene.
    """
    stored, axis = load_with(adata, key, "pval_level", "compare_groups"), TimeAxis.of(adata, spacing)
    positions, labels = find_genes(adata, genes), gene_labels(adata)
    table, info = stored.runs[0].table, stored.runs[0].info
    times, groups = np.atleast_1d(info["times"]), np.atleast_1d(info["groups"])
    colours = group_colours(adata)
    named = {direction([group], stored.params["reference"]): colours.get(group, GREY) for group in groups}
    ylabel = Units.of(adata, stored.params.get("layer")).difference
    legend, ylabel = (named, ylabel) if len(named) > 1 else ({}, f"{ylabel},\n{next(iter(named))}")
    with gene_panels(genes, adata.var_names[positions], legend, ylabel, ncols, ax) as (target, axes):
        for panel, gene in zip(axes, positions, strict=True):
            row = table.iloc[gene]
            # The columns run through the times of one group, then of the next.
            diff, lower, upper = (
                row[row.index.str.startswith(part)].to_numpy(float).reshape(len(groups), -1)
                for part in ("diff_", "lower_", "upper_")
            )
            draw_time_axis(panel, axis, [times[np.nan_to_num(np.abs(diff)).max(axis=0).argmax()]])
            set_title(panel, labels[gene], why_no_result(stored, None, gene))
            panel.axhline(0, color=GREY, linewidth=0.8)
            for at, colour in enumerate(named.values()):
                with side_by_side(panel, at, len(groups), len(times)):
                    panel.plot(times, diff[at], color=colour, **MEANS)
                    panel.vlines(times, lower[at], upper[at], colour, linewidth=1.1)
    return target
