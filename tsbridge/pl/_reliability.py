from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from tsbridge._adata.colours import label_colours
from tsbridge._adata.design import as_names
from tsbridge._adata.slots import load_runs, stored_keys
from tsbridge._errors import TsbridgeError

from ._canvas import colour_key, one_panel
from ._results import in_group
from ._studies import of_one_cell_type


@of_one_cell_type
def reliability(
    adata: AnnData, keys: str | Sequence[str] | None = None, *, group: str | None = None, ax: Axes | None = None
) -> Axes:
    """The share of labelled genes that reach each reliability. A higher curve is a steadier labelling.

    Parameters
    ----------
    adata
        The analysed data.
    keys
        The labellings that were passed to :func:`tsbridge.tl.reliability`. By default, all of them.
    group
        Draw only this group.
    ax
        Where to draw.
    """
    found = (key for key in stored_keys(adata) if adata.uns[key]["method"] == "reliability")
    labellings = {key: str(adata.uns[key]["params"]["key"]) for key in found}
    wanted = as_names(keys) or list(labellings.values()) or ["quadratic"]
    if lacking := [key for key in wanted if key not in (*labellings, *labellings.values())]:
        raise TsbridgeError(
            f"There is no reliability to draw. Call tsb.tl.reliability(adata, key={lacking[0]!r})."
        )
    scores = {
        key.removesuffix("_reliability") + in_group(run): np.sort(run.table["reliability"].dropna())
        for key, labelling in labellings.items()
        if key in wanted or labelling in wanted
        for run in load_runs(adata, key).pick(group)
    }
    scores = {f"{name} (n = {len(values):,})": values for name, values in scores.items() if len(values)}
    colours, levels = label_colours(scores), np.arange(101) / 100
    ax = one_panel(ax, (6.8, 3.4))
    for name, values in scores.items():
        ax.plot(100 * levels, 100 * (1 - np.searchsorted(values, levels) / len(values)), color=colours[name])
    ax.set(xlabel="reliability (% of resamples that agree)", ylabel="genes at or above (%)")
    ax.set(xlim=(0, 100), ylim=(0, 102))
    colour_key(ax, colours)
    return ax
