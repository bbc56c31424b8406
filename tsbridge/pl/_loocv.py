"""Whether the replicates pin down a gene's course."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsbridge import get
from tsbridge._adata.colours import INK, group_colours
from tsbridge._adata.gene_names import find_genes, gene_labels
from tsbridge._adata.time_axis import Spacing, TimeAxis
from tsbridge._adata.time_columns import from_time_columns
from tsbridge._adata.units import Units

from ._canvas import draw_time_axis, gene_panels, one_panel, plain, set_title
from ._curves import draw_points
from ._results import in_group, load_with, most_significant_run
from ._studies import of_one_cell_type


@of_one_cell_type
def loocv_envelope(
    adata: AnnData,
    genes: str | Sequence[str],
    *,
    key: str = "loocv",
    group: str | None = None,
    spacing: Spacing = "auto",
    ncols: int = 3,
    ax: Axes | None = None,
) -> Axes | Figure:
    """The band that a gene's mean can reach when one replicate is left out at each time.

    Parameters
    ----------
    adata
        The analysed data.
    genes
        One name or symbol for an Axes, or a list for a Figure.
    key
        A result of :func:`tsbridge.tl.loocv`.
    group
        Draw only this group.
    spacing
        Of the time axis: ``"auto"``, ``"linear"`` or ``"log"``.
    ncols
        Panels in a row.
    ax
        Where to draw one gene.
    """
    stored, axis = load_with(adata, key, "score", "loocv"), TimeAxis.of(adata, spacing)
    runs = stored.pick(group)
    colours = group_colours(adata, [run.group for run in runs])
    positions, labels, layer = find_genes(adata, genes), gene_labels(adata), stored.params.get("layer")
    names, ylabel = adata.var_names[positions], Units.of(adata, layer).value
    points = get.observations(adata, names.unique(), group=group, layer=layer)
    with gene_panels(genes, names, colours, ylabel, ncols, ax) as (target, axes):
        for panel, at in zip(axes, positions, strict=True):
            own, verdicts = points[points["gene"] == adata.var_names[at]], []
            draw_time_axis(panel, axis)
            draw_points(panel, own, [colours[name] for name in own.get("group", [None] * len(own))])
            for run in runs:
                lower, upper = (from_time_columns(side, run)[at] for side in ("lower", "upper"))
                panel.fill_between(run.info["times"], lower, upper, color=colours[run.group], alpha=0.35)
                row = run.table.iloc[at]
                verdict = f"score {row['score']:.2f}, {'passes' if row['passed'] else 'fails'}"
                verdicts.append(
                    (verdict if row["status"] == "ok" else row["status"].replace("_", " ")) + in_group(run)
                )
            set_title(panel, labels[at], *verdicts)
    return target


@of_one_cell_type
def loocv_scores(adata: AnnData, key: str = "loocv", *, group: str | None = None, ax: Axes | None = None) -> Axes:
    """The genes' LOOCV scores against those of genes that do not change, with the score that passes.

    Parameters
    ----------
    adata
        The analysed data.
    key
        A result of :func:`tsbridge.tl.loocv`.
    group
        By default, the group with the most significant genes.
    ax
        Where to draw.
    """
    run = most_significant_run(load_with(adata, key, "score", "loocv"), group)
    scores, edges = run.table["score"].dropna(), np.linspace(-1, 1, 31)
    quantiles = run.info["null_quantiles"]
    null = np.diff(np.interp(edges, quantiles, np.linspace(0, 100, len(quantiles))))
    ax = one_panel(ax)
    shares = 100 * np.histogram(scores, edges)[0] / max(len(scores), 1)
    ax.stairs(shares, edges, fill=True, color=group_colours(adata)[run.group], alpha=0.6, label="observed")
    ax.stairs(null, edges, color=INK, label="with no change")
    ax.axvline(run.info["null_cut"], color=INK, linestyle=":", label=f"passes from {run.info['null_cut']:.2f}")
    title = f"{run.table['passed'].sum():,} of {len(scores):,} genes pass{in_group(run)}"
    ax.set(xlabel="LOOCV score (lowest correlation)", ylabel="genes (%)", xlim=(-1, 1), title=plain(title))
    ax.legend(frameon=False)
    return ax
