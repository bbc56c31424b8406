from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy.cluster import hierarchy

from tsbridge._adata.courses import read_courses
from tsbridge._adata.gene_names import find_genes
from tsbridge._adata.options import require_count
from tsbridge._adata.slots import Stored, load_runs, stored_keys
from tsbridge._errors import TsbridgeError
from tsbridge._types import Floats, Ints
from tsbridge.get._observations import read_values

from ._canvas import name_cells, one_panel, plain
from ._palette import GREY, INK
from ._results import by_evidence, in_group, liveliest_run, require_column, significant
from ._time_axis import TimeAxis, format_time

MOST_GENES = 5000
MOST_NAMED = 60


def heatmap(
    adata: AnnData,
    key: str = "growth_curve",
    *,
    genes: Sequence[str] | None = None,
    n_genes: int = 40,
    group: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Genes' means at each time, standardised, with similar genes together and groups side by side.

    Parameters
    ----------
    adata
        The analysed data.
    key
        A test, whose most significant genes are ordered by average linkage on their correlation. Or a result
        of :func:`tsbridge.tl.cluster`, which is drawn whole, cluster by cluster.
    genes
        Draw these genes instead, which needs no analysis.
    n_genes
        How many significant genes to draw, up to 5,000. Up to 60 are named.
    group
        The group whose genes are chosen; by default that with the most. Naming one also hides the others.
    ax
        Where to draw.
    """
    require_count("n_genes", n_genes if genes is None else len(genes), most=MOST_GENES)
    clusters, title = None, ""
    if genes is not None:
        positions = find_genes(adata, genes)
    elif (stored := load_runs(adata, key)).method == "cluster":
        positions, clusters, title = _clustered(stored, group)
    else:
        positions, title = _strongest(stored, key, group, n_genes)
    if not len(positions):
        raise TsbridgeError(f"No gene is significant in {key!r}. To draw some all the same, pass genes=.")
    means = _time_means(adata, positions, group, _tested_layer(adata, key))
    scores = means.sub(means.mean(axis=1), axis=0).div(means.std(axis=1).replace(0, 1), axis=0)

    named = len(positions) <= MOST_NAMED
    ax = one_panel(ax, (min(3.8 + 0.3 * scores.shape[1], 14), 1.9 + 0.15 * len(positions) if named else 6))
    order = np.arange(len(positions)) if clusters is not None else _draw_tree(ax, scores.fillna(0).to_numpy())
    shades = colormaps["RdBu_r"].with_extremes(bad=GREY)
    image = ax.imshow(scores.iloc[order], cmap=shades, vmin=-2, vmax=2, aspect="auto", interpolation="nearest")
    ax.yaxis.tick_right()
    names = adata.var_names[positions[order]] if named else []
    name_cells(ax, names, [format_time(time) for _, time in scores.columns])
    if clusters is not None:
        _mark_blocks(ax, clusters, "left")
    _mark_blocks(ax, scores.columns.get_level_values(0), "top")
    ax.set(xlabel=TimeAxis.of(adata, "linear").label, title=plain(title))
    ax.figure.colorbar(image, ax=ax, label="mean, in SDs of the row", shrink=0.6, aspect=25, extend="both")
    return ax


def _strongest(stored: Stored, key: str, group: str | None, n_genes: int) -> tuple[Ints, str]:
    require_column(stored.runs[0].table, key, "padj", "cluster, or a test")
    run = liveliest_run(stored, None if stored.runs[0].group is None else group)
    found = by_evidence(run, significant(stored, run))
    return found[:n_genes], f"{len(found[:n_genes]):,} of {len(found):,} significant genes{in_group(run)}"


def _clustered(stored: Stored, group: str | None) -> tuple[Ints, pd.Index, str]:
    run = max(stored.pick(group), key=lambda run: run.table["cluster"].count())
    assert run.fit is not None
    positions = np.argsort(run.fit["order"].to_numpy())[: run.table["cluster"].count()]
    clusters = pd.Index(run.table["cluster"].iloc[positions].astype(str))
    return positions, clusters, f"{len(positions):,} genes clustered{in_group(run)}"


def _tested_layer(adata: AnnData, key: str) -> str | None:
    params = adata.uns[key].get("params", {}) if key in stored_keys(adata) else {}
    return _tested_layer(adata, params["key"]) if "key" in params else params.get("layer")


def _time_means(adata: AnnData, genes: Ints, group: str | None, layer: str | None) -> pd.DataFrame:
    """Genes x (group, time)."""
    courses = [course for course in read_courses(adata) if group is None or course.group == str(group)]
    if not courses:
        raise TsbridgeError(f"There is no group {group!r}.")
    means = {
        course.group or "": pd.DataFrame(read_values(adata, course, genes, layer))
        .groupby(course.layout.time)
        .mean()
        for course in courses
    }
    return pd.concat(means).T


def _draw_tree(ax: Axes, scores: Floats) -> Ints:
    """Draw the dendrogram on the left and return its order. Rows are standardised, so this is correlation."""
    if len(scores) < 2:
        return np.arange(len(scores))
    tree = hierarchy.dendrogram(hierarchy.linkage(scores, "average", "sqeuclidean"), no_plot=True)
    side = ax.inset_axes((-0.21, 0, 0.2, 1))
    # SciPy puts leaf i at 10 i + 5.
    side.plot(np.sqrt(tree["dcoord"]).T, np.transpose(tree["icoord"]), color=INK, linewidth=0.6)
    side.set(ylim=(10 * len(scores), 0), xlim=(side.get_xlim()[1], 0))
    side.set_axis_off()
    return np.array(tree["leaves"])


def _mark_blocks(ax: Axes, labels: pd.Index, side: Literal["left", "top"]) -> None:
    """Name each run of equal labels, and rule a line between runs."""
    edges = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1], True])
    for edge in edges[1:-1]:
        (ax.axhline if side == "left" else ax.axvline)(edge - 0.5, color=INK, linewidth=1)
    roomy = np.diff(edges) >= len(labels) / 40
    centres, names = (edges[:-1] + edges[1:] - 1)[roomy] / 2, [plain(name) for name in labels[edges[:-1][roomy]]]
    if any(names):
        ruler = ax.secondary_yaxis("left") if side == "left" else ax.secondary_xaxis("top")
        ruler.set_ticks(centres, names)
        ruler.tick_params(length=0)
        ruler.spines[:].set_visible(False)
