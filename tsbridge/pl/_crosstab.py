import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from tsbridge import get
from tsbridge._adata.colours import INK

from ._canvas import name_cells, one_panel, plain
from ._studies import of_one_cell_type

MOST_WRITTEN_CELLS = 900


@of_one_cell_type
def crosstab(adata: AnnData, rows: str, columns: str, *, group: str | None = None, ax: Axes | None = None) -> Axes:
    """Counts of genes under two labellings, shaded by their share of the row.

    Parameters
    ----------
    adata
        The analysed data.
    rows, columns
        Results or columns of ``.var``, as in :func:`tsbridge.get.crosstab`.
    group
        Count only this group.
    ax
        Where to draw.
    """
    table = get.crosstab(adata, rows, columns, group=group)
    counts = table.to_numpy()
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    ax = one_panel(ax, (min(2.2 + 0.55 * table.shape[1], 18), min(1.6 + 0.32 * table.shape[0], 18)))
    image = ax.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    if counts.size <= MOST_WRITTEN_CELLS:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else INK
            ax.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour, size="small")
    name_cells(ax, table.index, table.columns)
    ax.set(ylabel=plain(table.index.name), xlabel=plain(table.columns.name))
    ax.figure.colorbar(image, ax=ax, label="share of the row (%)")
    return ax
