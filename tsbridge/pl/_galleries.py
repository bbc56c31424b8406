"""One panel for each kind of curve."""

import numpy as np
from anndata import AnnData
from matplotlib.figure import Figure

from tsbridge import get
from tsbridge._adata.changes import curve_fits
from tsbridge._adata.colours import INK, PATTERNS, label_colours
from tsbridge._adata.design import read_design
from tsbridge._adata.labels import powers_and_signs, significant
from tsbridge._adata.slots import Run
from tsbridge._adata.time_axis import Spacing, TimeAxis
from tsbridge._adata.units import Units
from tsbridge._errors import TsbridgeError
from tsbridge._types import Ints

from ._canvas import colour_key, draw_time_axis, label_outer, panels, plain, say_empty, set_title
from ._curves import draw_course
from ._results import by_evidence, in_group, load_with, most_significant_run
from ._studies import of_one_cell_type

MOST_LINES = 40


@of_one_cell_type
def patterns(
    adata: AnnData, key: str = "quadratic", *, group: str | None = None, spacing: Spacing = "auto"
) -> Figure:
    """The quadratic patterns, each with its count and its most significant gene whose curve fits.

    Parameters
    ----------
    adata
        The analysed data.
    key
        A result of :func:`tsbridge.tl.quadratic`.
    group
        By default, the group with the most significant genes.
    spacing
        Of the time axis. ``"auto"`` follows the scale of the fit, so that a line looks straight.
    """
    stored = load_with(adata, key, "pattern", "quadratic")
    run = most_significant_run(stored, group)
    axis = TimeAxis.of_fit(adata, stored, run) if spacing == "auto" else TimeAxis.of(adata, spacing)
    names = run.table["pattern"].cat.categories
    members = {name: by_evidence(run, (run.table["pattern"] == name).to_numpy()) for name in names}
    examples = {name: _example(run, name, own) for name, own in members.items() if len(own)}
    courses = get.courses(adata, list(examples.values()) or adata.var_names[:1], key=key, group=run.group)
    baseline = read_design(adata).baseline
    ncols = 3 if len(names) % 3 == 0 else 5
    figure, axes = panels(len(names), ncols)
    for ax, pattern in zip(axes, names, strict=True):
        meaning, colour = PATTERNS[pattern]
        own = courses[courses["gene"] == examples.get(pattern)]
        draw_time_axis(ax, axis, own["peak_time"][:1])
        set_title(ax, f"{pattern}, {meaning} (n = {len(members[pattern]):,})", *own["label"][:1])
        if len(own):
            draw_course(ax, own, {run.group: colour}, baseline=baseline, dots=INK)
        else:
            say_empty(ax, "none")
            ax.set_yticks([])
    label_outer(axes, ncols, axis.label, plain(courses.attrs["ylabel"]))
    figure.suptitle(plain(f"Quadratic patterns{in_group(run)}"))
    return figure


def _example(run: Run, pattern: str, members: Ints) -> str:
    """Of FLAT genes, the flattest: without OTHER a spike is FLAT too, but lack of fit gives it away."""
    if pattern == "FLAT":
        return run.table.iloc[members][["pval", "pval_lack_of_fit"]].min(axis=1).idxmax()
    return run.table.index[members[curve_fits(run, members).argmax()]]


@of_one_cell_type
def power_groups(
    adata: AnnData,
    key: str = "growth_curve",
    *,
    group: str | None = None,
    n_panels: int = 9,
    spacing: Spacing = "auto",
) -> Figure:
    """The significant growth curves, grouped by their powers and the signs of their coefficients.

    Curves that lack fit are left out. Each panel shows its 40 most significant genes, as changes from the
    first time, coloured by shape.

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
    run = most_significant_run(stored, group)
    genes = run.table.iloc[by_evidence(run, significant(stored, run) & curve_fits(run, np.arange(adata.n_vars)))]
    if genes.empty:
        raise TsbridgeError(
            f"No significant gene{in_group(run)} has a curve that fits, so there are none to group."
        )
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
    label_outer(axes, 3, axis.label, plain(f"fitted {Units.of(adata, stored.params.get('layer')).change}"))
    figure.supxlabel(plain(f"The {len(axes)} largest of {len(classes)} classes{in_group(run)}"), size="medium")
    colour_key(figure, colours)
    return figure
