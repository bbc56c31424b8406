from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tsbridge._adata.colours import SERIES
from tsbridge._errors import TsbridgeError, require_choice

from ._canvas import BESIDE, one_panel

_FACTORS = {
    "n_subjects": "subjects",
    "n_replicates": "replicates",
    "effect": "effect",
    "missed": "share missed",
}
_OUTCOMES = {
    "power": "power",
    "fdr": "achieved FDR",
    "loocv_pass": "changing genes that pass LOOCV",
    "loocv_gain": "more that pass with one more replicate",
}


def power(plan: pd.DataFrame, *, x: str | None = None, y: str = "power", ax: Axes | None = None) -> Axes:
    """Power curves of proposed designs.

    Parameters
    ----------
    plan
        The table from :func:`tsbridge.tl.plan`.
    x
        ``"n_subjects"``, ``"n_replicates"``, ``"effect"`` or ``"missed"``; by default the first that varies.
        The others get a line for each of their values.
    y
        ``"power"``, ``"fdr"``, ``"loocv_pass"`` or ``"loocv_gain"``.
    ax
        Where to draw.
    """
    if not isinstance(plan, pd.DataFrame) or "power" not in plan:
        raise TsbridgeError("This figure shows the table that tsb.tl.plan(times, ...) returns.")
    factors = [name for name in _FACTORS if name in plan]
    varying = [name for name in factors if plan[name].nunique() > 1]
    x = x or (varying or factors)[0]
    require_choice("x", x, factors)
    require_choice("y", y, list(_OUTCOMES))
    by_colour, *by_style = [name for name in varying if name != x] or [x]
    ax = one_panel(ax, (6.8, 3.4))
    families = plan.groupby(by_colour) if by_colour != x else [(None, plan)]
    for (value, family), colour in zip(families, cycle(SERIES)):
        lines = family.groupby(by_style) if by_style else [((), family)]
        for (others, line), style in zip(lines, cycle(["o-", "s--", "^:", "D-."])):
            named = zip([by_colour, *by_style], [value, *others], strict=True)
            label = None if value is None else ", ".join(f"{_FACTORS[name]} {level:g}" for name, level in named)
            ax.plot(*line.sort_values(x)[[x, y]].to_numpy().T, style, color=colour, markersize=4, label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=x.startswith("n_"), steps=[1, 2, 5, 10]))
    ax.set(xlabel=_FACTORS[x], ylabel=_OUTCOMES[y], ylim=(min(0, plan[y].min()), 1.02 if y == "power" else None))
    ax.grid(axis="y", alpha=0.3)
    if by_colour != x:
        ax.legend(**BESIDE)
    return ax
