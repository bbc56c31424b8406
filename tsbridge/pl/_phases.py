from collections.abc import Iterable

import numpy as np
from anndata import AnnData
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from tsbridge import get
from tsbridge._adata.colours import GREY, INK, group_colours
from tsbridge._adata.design import read_design
from tsbridge._adata.labels import gene_lists, list_name
from tsbridge._adata.slots import load_runs
from tsbridge._adata.units import Units
from tsbridge._catalogue import method_named
from tsbridge._errors import TsbridgeError

from ._canvas import one_panel, plain, say_empty, set_title, shortened
from ._point_labels import PointLabels
from ._studies import of_one_cell_type

N_BINS = 24


@of_one_cell_type
def phases(
    adata: AnnData,
    key: str = "rhythm",
    *,
    group: str | None = None,
    genes: str | Iterable[str] | None = None,
    n_genes: int = 10,
    min_change: float | None = None,
) -> Figure:
    """When the rhythmic genes peak: a histogram of their phases, above each gene's phase and amplitude.

    For a comparison of rhythms, the shift in phase and the change in amplitude of the genes that differ. The
    shift of a rhythm that is lost means little.

    Parameters
    ----------
    adata
        The analysed data.
    key
        A result of :func:`tsbridge.tl.rhythm`, or of :func:`tsbridge.tl.compare_groups` with a ``period``.
    group
        Draw only this group.
    genes, n_genes, min_change
        Which genes to name and to pass over, as in :func:`tsbridge.get.volcano`. A named gene that is not
        significant is grey.
    """
    stored = load_runs(adata, key)
    if not method_named(stored.method).has_cosines:
        raise TsbridgeError(f"The result {key!r} has no phases. This figure shows tsb.tl.rhythm.")
    table = get.volcano(adata, key, group=group, genes=genes, n_genes=n_genes, min_change=min_change)
    runs, period, rows = gene_lists(stored, group), stored.params["period"], Units.of(adata).rows
    compared, colours, unit = runs[0].is_difference, group_colours(adata), read_design(adata).time_unit
    edges = period * (np.linspace(0, 1, N_BINS + 1) - compared / 2)
    figure = plt.figure(figsize=(0.7 + 4 * len(runs), 5.2), layout="constrained")
    grid = figure.subplots(2, len(runs), sharex=True, sharey="row", height_ratios=[1, 2.4], squeeze=False)
    for (above, below), run in zip(grid.T, runs, strict=True):
        name = list_name(run) or ""
        own = table[(table["contrast"] == name) & (table["significant"] | table["named"])]
        phase = run.table.loc[own["gene"], "phase_shift" if compared else "phase"]
        points, found, named = np.column_stack([phase, own["size"]]), own["significant"], own["named"]
        if compared:
            below.axhline(0, color=GREY, linewidth=0.8)
        colour = colours.get(run.info["minus"][0] if compared else run.group, INK)
        one_panel(above).hist(points[found, 0], edges.tolist(), color=colour, edgecolor="white", linewidth=0.5)
        size, alpha = (18, 0.8) if len(own) < 300 else (6, 0.5)
        one_panel(below).scatter(
            points[:, 0],
            points[:, 1],
            s=size,
            c=np.where(found, colour, GREY).tolist(),
            alpha=alpha,
            lw=0,
            clip_on=False,
        )
        PointLabels(below, [shortened(label, 28) for label in own["label"][named]], points[named], points)
        what = "that differ in rhythm" if compared else "that cycle"
        set_title(above, name, f"{found.sum():,} {rows} {what}")
        if own.empty:
            say_empty(below, "none is significant")
        if period % 6 == 0:  # hours of the day
            below.set_xticks(edges[::4])
        xlabel = "shift of the peak, positive is later" if compared else "time of the peak"
        below.set(xlim=edges[[0, -1]], xlabel=plain(f"{xlabel} ({unit})" if unit else xlabel))
        below.margins(y=0.1)
    grid[0, 0].set(ylabel=rows, ylim=(0, max(1, grid[0, 0].get_ylim()[1])))
    grid[0, 0].locator_params(axis="y", integer=True, nbins=4)
    grid[1, 0].set_ylabel(plain(table.attrs["xlabel"]))
    if not compared:
        grid[1, 0].set_ylim(bottom=0)
    return figure
