from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy.cluster import hierarchy

from tsbridge._adata.changes import Changes, from_first, resolve_min_change, study_means
from tsbridge._adata.colours import GREY, INK
from tsbridge._adata.gene_names import find_genes, gene_labels
from tsbridge._adata.labels import gene_lists, list_name, significant
from tsbridge._adata.options import require_count
from tsbridge._adata.result_keys import default_key, leading_key, source_test
from tsbridge._adata.slots import Stored, load_runs
from tsbridge._adata.time_axis import TimeAxis
from tsbridge._adata.units import Units, holds_set_scores
from tsbridge._catalogue import method_named
from tsbridge._errors import TsbridgeError, require_choice
from tsbridge._types import Floats, Ints

from ._canvas import enlarge, mark_blocks, name_cells, one_panel, plain, shortened
from ._results import by_evidence, in_group, most_significant_run, require_column
from ._studies import of_one_cell_type

MOST_GENES = 5000
MOST_NAMED = 60
_SCALED = "mean, in SDs of the row"


@of_one_cell_type
def heatmap(
    adata: AnnData,
    key: str | None = None,
    *,
    genes: Sequence[str] | None = None,
    n_genes: int = 40,
    min_change: float | None = None,
    group: str | None = None,
    values: Literal["auto", "change", "scaled"] = "auto",
    ax: Axes | None = None,
) -> Axes:
    """The shrunken means of genes or gene sets at each time, with groups side by side.

    Similar genes are put together. Gene sets are ordered by when they rise or fall, and rhythms by their phase.
    For :func:`tsbridge.tl.compare_groups` and its clusters, it shows the differences from the reference.

    Parameters
    ----------
    adata
        The analysed data, or set scores such as ``tsb.get.pathways(adata)``.
    key
        A test, whose most significant genes are drawn, ordered by average linkage on their correlation. Or a
        result of :func:`tsbridge.tl.cluster`, which is drawn whole, cluster by cluster. By default
        ``"growth_curve"``, or else the first test that has been run.
    genes
        Draw these genes, symbols or sets instead, which needs no analysis.
    n_genes
        How many significant genes to draw, up to 5,000. Up to 60 are named.
    min_change
        Pass over significant genes that change by less. By default, that of :func:`tsbridge.run`, or 0.
    group
        The group whose genes are chosen; by default that with the most. Naming one also hides the others.
    values
        ``"change"`` from the first time, or between groups; or each row ``"scaled"`` by its mean and SD. By
        default genes' courses are scaled, and differences and gene sets are not.
    ax
        Where to draw.
    """
    require_choice("values", values, ("auto", "change", "scaled"))
    require_count("n_genes", n_genes, most=MOST_GENES)
    clusters, phases, title, min_change = None, None, "", resolve_min_change(adata, min_change)
    if genes is not None:
        positions, key = find_genes(adata, genes), key or leading_key(adata)
        require_count("the number of genes", len(positions), most=MOST_GENES)
    elif "cluster" in (stored := load_runs(adata, key := default_key(adata, key))).runs[0].table:
        positions, clusters, title = _clustered(stored, group, Units.of(adata).rows)
    else:
        positions, phases, title = _strongest(adata, key, stored, group, n_genes, min_change)
    scores, unit, are_differences = _profiles(adata, key, positions, group, values)
    limit = 2 if unit == _SCALED else float(np.quantile(scores.abs().fillna(0), 0.98)) or 1

    axis, named = TimeAxis.of(adata, "linear"), len(positions) <= MOST_NAMED
    labels = np.array([shortened(label, 50) for label in gene_labels(adata)[positions]] if named else [])
    width = min(0.3 * max(scores.shape[1], 8), 10) + 2.6 + 0.07 * max([12, *map(len, labels)])
    own_figure = ax is None
    ax = one_panel(ax, (width, max(1.7 + 0.15 * len(positions), 2.8) if named else 6))
    order: Ints
    if clusters is not None:
        order = np.arange(len(positions))
    elif phases is not None:
        order = np.argsort(phases)
    else:
        order = _by_onset(scores) if holds_set_scores(adata) else _draw_tree(ax, scores.fillna(0).to_numpy())
    shades = colormaps["RdBu_r"].with_extremes(bad=GREY)
    image = ax.imshow(
        scores.iloc[order], cmap=shades, vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
    )
    if clusters is not None or ax.child_axes:
        ax.yaxis.tick_right()
    name_cells(ax, labels[order].tolist() if named else [], [axis.name(time) for _, time in scores.columns])
    if clusters is not None:
        mark_blocks(ax, clusters, "left")
    if not (are_differences and title and len(scores.columns.unique(0)) == 1):
        taller = mark_blocks(ax, scores.columns.get_level_values(0), "top")
        if own_figure:
            enlarge(ax.figure, taller=taller)
    ax.set_xlabel(plain(axis.label))
    ax.set_title(plain(title), fontsize="medium")
    shrink = min(1, 2.6 * ax.figure.dpi / ax.bbox.height)
    ax.figure.colorbar(image, ax=ax, label=plain(unit), shrink=shrink, extend="both")
    return ax


def _strongest(
    adata: AnnData, key: str, stored: Stored, group: str | None, n_genes: int, min_change: float
) -> tuple[Ints, Floats | None, str]:
    """The genes, their phases if they have them, and a title."""
    require_column(stored.runs[0].table, key, "padj", "cluster, or a test")
    by_group = stored.runs[0].group is not None or method_named(stored.method).has_differences
    run = most_significant_run(stored, group if by_group else None)
    found = by_evidence(run, significant(stored, run) & ~Changes(adata, key, stored).too_small(run, min_change))
    noun, size = Units.of(adata).rows, f" by {min_change:g} or more" if min_change else ""
    if not len(found):
        raise TsbridgeError(
            f"No {noun[:-1]} is significant in {key!r}{size and f' and changes{size}'}. "
            "To draw some all the same, pass genes=."
        )
    shown = found[:n_genes]
    count = f"{len(found):,}" if len(shown) == len(found) else f"Top {len(shown):,} of {len(found):,}"
    title = f"{count} significant {noun if len(found) > 1 else noun[:-1]}{in_group(run)}"
    phases = run.table["phase"].to_numpy()[shown] if "phase" in run.table else None
    return shown, phases, title + (size and f"\nthat change{size}")


def _clustered(stored: Stored, group: str | None, noun: str) -> tuple[Ints, pd.Index, str]:
    run = max(stored.pick(group if stored.runs[0].group else None), key=lambda run: run.table["cluster"].count())
    if not run.table["cluster"].count():
        raise TsbridgeError(
            f"No {noun[:-1]} was clustered{in_group(run)}. To draw some all the same, pass genes=."
        )
    assert run.fit is not None
    positions = np.argsort(run.fit["order"].to_numpy())[: run.table["cluster"].count()]
    clusters = pd.Index(run.table["cluster"].iloc[positions].astype(str))
    return positions, clusters, f"{len(positions):,} {noun} clustered{in_group(run)}"


def _profiles(
    adata: AnnData, key: str | None, genes: Ints, group: str | None, values: str
) -> tuple[pd.DataFrame, str, bool]:
    """Genes x (group, time), their unit, and whether they are differences."""
    key, test = (None, None) if key is None else source_test(adata, key)
    units = Units.of(adata, test.params.get("layer") if test else None)
    are_differences = test is not None and method_named(test.method).has_differences
    if values == "auto":
        cycles = test is not None and method_named(test.method).has_cosines
        values = "change" if are_differences or (holds_set_scores(adata) and not cycles) else "scaled"
    if key and test and are_differences:
        changes, unit = Changes(adata, key, test), units.difference
        parts = {list_name(run): changes.profile(run) for run in gene_lists(test, group)}
    else:
        means, unit = study_means(adata, key, group), f"{units.change}\nfrom the first time"
        parts = {
            own.group: (own.times, from_first(own.means.mean) if values == "change" else own.means.mean)
            for own in means
        }
    if not parts:
        raise TsbridgeError("A heatmap over time needs two or more times.")
    table = pd.concat({name or "": pd.DataFrame(x[genes], columns=t) for name, (t, x) in parts.items()}, axis=1)
    if values == "scaled":
        table, unit = table.sub(table.mean(axis=1), axis=0).div(table.std(axis=1).replace(0, 1), axis=0), _SCALED
    return table, unit, are_differences


def _by_onset(scores: pd.DataFrame) -> Ints:
    """Rising rows, then falling ones, each by when it reaches half its peak in the group that changes most."""
    block = scores[scores.abs().sum().groupby(level=0, sort=False).mean().idxmax()].fillna(0).to_numpy()
    peak = np.abs(block).argmax(axis=1)
    size = block[np.arange(len(block)), peak]
    share = block / np.where(size == 0, 1, size)[:, None]
    return np.lexsort((-np.abs(size), peak, (share >= 0.5).argmax(axis=1), size < 0))


def _draw_tree(ax: Axes, scores: Floats) -> Ints:
    """Draw the dendrogram on the left and return its order. Rows of one length make this a correlation."""
    if len(scores) < 2:
        return np.arange(len(scores))
    scores = scores / np.linalg.norm(scores, axis=1, keepdims=True).clip(1e-300)
    tree = hierarchy.dendrogram(hierarchy.linkage(scores, "average", "sqeuclidean"), no_plot=True)
    side = ax.inset_axes((-0.21, 0, 0.2, 1))
    # SciPy puts leaf i at 10 i + 5.
    side.plot(np.sqrt(tree["dcoord"]).T, np.transpose(tree["icoord"]), color=INK, linewidth=0.6)
    side.set(ylim=(10 * len(scores), 0), xlim=(side.get_xlim()[1], 0))
    side.set_axis_off()
    return np.array(tree["leaves"])
