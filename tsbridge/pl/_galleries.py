"""One panel for each kind of curve."""

from collections import defaultdict

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.figure import Figure

from tsbridge import get
from tsbridge._adata.labels import powers_and_signs
from tsbridge._errors import TsbridgeError

from ._canvas import colour_key, draw_time_axis, label_outer, panels, plain, say_empty
from ._curves import draw_fit, draw_points, gene_fit
from ._palette import INK, PATTERNS, label_colours
from ._results import by_evidence, in_group, liveliest_run, load_with, significant
from ._time_axis import Spacing, TimeAxis

MOST_LINES = 40
_SPACINGS: dict[str | None, Spacing] = {None: "linear", "log": "log", "log1p": "log"}


def patterns(
    adata: AnnData, key: str = "quadratic", *, group: str | None = None, spacing: Spacing = "auto"
) -> Figure:
    """The nine quadratic patterns, each with its count and its most significant gene.

    Parameters
    ----------
    adata
        The analysed data.
    key
        A result of :func:`tsbridge.tl.quadratic`.
    group
        By default, the group with the most significant genes.
    spacing
        Of the time axis. ``"auto"`` follows the fit's ``time_transform``, so that a line looks straight.
    """
    stored = load_with(adata, key, "pattern", "quadratic")
    fitted_on = _SPACINGS.get(stored.params.get("time_transform"), "auto")
    run, axis = liveliest_run(stored, group), TimeAxis.of(adata, fitted_on if spacing == "auto" else spacing)
    figure, axes = panels(len(PATTERNS))
    for ax, (pattern, (meaning, colour)) in zip(axes, PATTERNS.items(), strict=True):
        members = by_evidence(run, (run.table["pattern"] == pattern).to_numpy())
        draw_time_axis(ax, axis)
        title = f"{pattern}, {meaning} (n = {len(members):,})"
        if len(members):
            gene = _flattest(run.table.iloc[members]) if pattern == "FLAT" else adata.var_names[members[0]]
            points, fit = gene_fit(adata, key, stored, gene, run.group, axis)
            draw_points(ax, points, defaultdict(lambda: INK))
            draw_fit(ax, fit, colour)
            title += f"\n{plain(gene)}"
        else:
            say_empty(ax, "no genes")
            ax.set_yticks([])
        ax.set_title(title, fontsize="medium")
    label_outer(axes, 3, axis.label, "expression")
    figure.suptitle(plain(f"Quadratic patterns{in_group(run)}"))
    return figure


def _flattest(genes: pd.DataFrame) -> str:
    """A spike is FLAT too, but lack of fit gives it away."""
    return genes[["pval", "pval_lack_of_fit"]].min(axis=1).idxmax()


def power_groups(
    adata: AnnData,
    key: str = "growth_curve",
    *,
    group: str | None = None,
    n_panels: int = 9,
    spacing: Spacing = "auto",
) -> Figure:
    """The significant growth curves, grouped by their powers and the signs of their coefficients.

    Each panel shows its 40 most significant genes, as changes from the first time, coloured by shape.

    Parameters
    ----------
    adata
        The analysed data.
    key
        A result of :func:`tsbridge.tl.growth_curve`.
    group
        By default, the group with the most significant genes.
    n_panels
        How many of the largest classes to show.
    spacing
        Of the time axis: ``"auto"``, ``"linear"`` or ``"log"``.
    """
    stored, axis = load_with(adata, key, "power1", "growth_curve"), TimeAxis.of(adata, spacing)
    run = liveliest_run(stored, group)
    genes = run.table.iloc[by_evidence(run, significant(stored, run))]
    if genes.empty:
        raise TsbridgeError(f"No gene is significant{in_group(run)}, so there are no curves to group.")
    classes = sorted(genes.groupby(np.array(powers_and_signs(genes))), key=lambda pair: -len(pair[1]))
    times = axis.grid(get.observations(adata, genes.index[0], group=run.group)["time"].to_numpy())
    colours = label_colours(genes["shape"].cat.remove_unused_categories().cat.categories)
    figure, axes = panels(min(n_panels, len(classes)))
    for ax, (label, members) in zip(axes, classes, strict=False):
        shown = members.head(MOST_LINES)
        fits = get.curves(adata, key, genes=shown.index, times=times, group=run.group)
        for gene, fit in fits.groupby("gene", observed=True):
            mean = fit["mean"].to_numpy()
            ax.plot(times, mean - mean[0], color=colours[shown.at[gene, "shape"]], linewidth=0.8, alpha=0.6)
        draw_time_axis(ax, axis)
        ax.set_title(f"power {label}, n = {len(members):,}", fontsize="medium")
    label_outer(axes, 3, axis.label, "fitted change")
    figure.supxlabel(plain(f"The {len(axes)} largest of {len(classes)} classes{in_group(run)}"), size="medium")
    colour_key(figure, colours)
    return figure
