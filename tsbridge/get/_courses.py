from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import stacking
from tsbridge._adata.changes import study_means
from tsbridge._adata.colours import group_colours
from tsbridge._adata.drawn_curves import is_drawn
from tsbridge._adata.estimated_means import GroupMeans
from tsbridge._adata.fitted_curves import load_curves
from tsbridge._adata.gene_names import find_genes, gene_labels
from tsbridge._adata.labels import why_no_result
from tsbridge._adata.result_keys import default_key, source_test
from tsbridge._adata.slots import Stored
from tsbridge._adata.time_axis import Spacing, TimeAxis
from tsbridge._adata.units import Units
from tsbridge._catalogue import method_named
from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Ints

from ._curves import curves
from ._observations import observations

_COLUMNS = ["gene", "group", "part", "time", "value", "lower", "upper", "sample", "subject"]
_REACH = 0.25
"""How far the view follows an interval past the values, as a share of their range."""


@stacking
def courses(
    adata: AnnData,
    genes: str | Iterable[str],
    *,
    key: str | None = None,
    group: str | None = None,
    spacing: Spacing = "auto",
) -> pd.DataFrame:
    """All that :func:`tsbridge.pl.curves` draws, as one long table.

    Parameters
    ----------
    adata
        The analysed data.
    genes
        One name or symbol, or several.
    key
        Any test. By default ``"growth_curve"``, or else the first that has been run.
    group
        Keep only this group, and the points of a shared baseline.
    spacing
        Of the time axis. ``"auto"`` is ``"log"`` when the early times would crowd together.

    Returns
    -------
    ``part`` is ``"point"`` for a sample (with its ``sample`` and ``subject``), ``"mean"`` for a shrunken mean and
    ``"curve"`` for a fitted curve, which is there only if it fits. Each has ``gene``, ``group``, ``time`` and
    ``value``, and the last two a 95% interval in ``lower`` and ``upper``. ``label`` is the gene's title, ``note``
    says why it has no result, and ``peak_time`` is the time of its largest change. ``y_min`` and ``y_max`` bound
    the view, which cuts long intervals short.

    ``.attrs`` has ``xlabel``, ``ylabel``, ``ticks``, ``tick_labels``, ``groups`` and their ``colours``. With log
    spacing it has ``time_shift`` too: times are placed at ``log(time + time_shift)``.
    """
    axis = TimeAxis.of(adata, spacing)
    key, stored = source_test(adata, default_key(adata, key))
    positions, layer = pd.unique(find_genes(adata, genes)), stored.params.get("layer")
    if not len(positions):
        raise TsbridgeError("The list of genes is empty.")
    names = adata.var_names[positions]
    if len(shared := names.intersection(adata.var_names[adata.var_names.duplicated()])):
        raise TsbridgeError(
            f"Several genes are called {listing(shared)}. Call adata.var_names_make_unique() before the analysis."
        )
    parts = [observations(adata, names, group=group, layer=layer).assign(part="point")]
    means = study_means(adata, key, group)
    parts += [_means(own, positions, names) for own in means]
    if method_named(stored.method).has_curves:
        parts += _curves(adata, key, stored, names, means, axis)
    elif method_named(stored.method).has_cosines:
        parts += _cosines(adata, key, stored, names, group)
    table = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
    table, colours = table.reindex(columns=_COLUMNS), group_colours(adata)
    groups = [name for name in colours if name in set(table["group"])]
    table["gene"], table["group"] = pd.Categorical(table["gene"], names), pd.Categorical(table["group"], groups)
    table = table.astype({"sample": "category", "subject": "category"}).sort_values("gene", kind="stable")
    gene, peaks = table["gene"].cat.codes.to_numpy(), _peak_times(stored, means, positions)
    table.insert(1, "label", table["gene"].cat.rename_categories(gene_labels(adata)[positions]))
    table["note"] = np.array([why_no_result(stored, group, at) for at in positions], dtype=object)[gene]
    table["peak_time"] = np.array(peaks)[gene]
    table, ticks = _view(table.reset_index(drop=True)), axis.ticks(peaks)
    table.attrs = {
        "xlabel": axis.label,
        "ylabel": Units.of(adata, layer).value,
        "ticks": list(ticks),
        "tick_labels": list(ticks.values()),
        "groups": groups,
        "colours": [colours[name] for name in groups] or [*colours.values()][:1],
        **({} if axis.shift is None else {"time_shift": float(axis.shift)}),
    }
    return table


def _means(own: GroupMeans, positions: Ints, names: pd.Index) -> pd.DataFrame:
    value, lower, upper = (values[positions].ravel() for values in vars(own.means).values())
    table = {"gene": names.repeat(len(own.times)), "time": np.tile(own.times, len(names)), "part": "mean"}
    table |= {} if own.group is None else {"group": own.group}
    return pd.DataFrame(table | {"value": value, "lower": lower, "upper": upper}).dropna(subset="value")


def _curves(
    adata: AnnData, key: str, stored: Stored, names: pd.Index, means: Sequence[GroupMeans], axis: TimeAxis
) -> Iterator[pd.DataFrame]:
    for own in means:
        if own.group not in stored.skipped:
            times = axis.grid(own.times)
            fitted = next(load_curves(adata, key, names, own.group, (stored.method,)))
            if len(drawn := names[is_drawn(adata, key, fitted, times, own)]):
                table = curves(adata, key, drawn, times, own.group)
                yield table.rename(columns={"mean": "value"}).assign(part="curve")


def _cosines(adata: AnnData, key: str, stored: Stored, names: pd.Index, group: str | None) -> list[pd.DataFrame]:
    """The cosine is what was tested, so it is drawn even if the rhythm has another shape."""
    if group is not None and str(group) in stored.skipped:
        return []
    table = curves(adata, key, names, group=group).dropna(subset="mean")
    return [table.rename(columns={"mean": "value"}).assign(part="curve")]


def _view(table: pd.DataFrame) -> pd.DataFrame:
    """It follows the points and curves: with two subjects, a band can be so wide that all else would be a line."""
    ends = table.groupby("gene", observed=True)[["value", "lower", "upper"]]
    least, most = ends.transform("min"), ends.transform("max")
    reach = _REACH * (most["value"] - least["value"]).replace(0, np.inf)
    return table.assign(
        y_min=np.fmax(least.min(axis=1), least["value"] - reach),
        y_max=np.fmin(most.max(axis=1), most["value"] + reach),
    )


def _peak_times(stored: Stored, means: Sequence[GroupMeans], positions: Ints) -> list[float]:
    """Of the largest change in any group, or the largest difference from the reference, or a rhythm's top."""
    tables = {own.group: pd.DataFrame(own.means.mean[positions].T, own.times) for own in means}
    reference = tables.get(stored.params.get("reference")) if len(tables) > 1 else None
    changes = [own - (own.bfill().iloc[0] if reference is None else reference) for own in tables.values()]
    if method_named(stored.method).has_cosines:
        changes = [own - own.min() for own in tables.values()]
    return pd.concat(changes).abs().fillna(0).idxmax().tolist() if changes else [np.nan] * len(positions)
