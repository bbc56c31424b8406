"""A tile for each label, with the courses of its strongest genes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tsbridge._adata.changes import SMALL, Changes, resolve_min_change
from tsbridge._adata.estimated_means import GroupMeans
from tsbridge._adata.labels import FLAT, subject_of
from tsbridge._adata.slots import Run
from tsbridge._types import Floats, Ints
from tsbridge.pl._palette import PATTERNS, label_colours
from tsbridge.pl._time_axis import TimeAxis

TILE_GENES = 15


def tiles(
    changes: Changes, run: Run, labels: pd.Categorical, genes: Ints, means: Sequence[GroupMeans]
) -> Mapping[str, Any]:
    """`genes` come strongest first. A difference is drawn about zero, and a course between its own extremes."""
    adata, key, stored = changes.adata, changes.key, changes.stored
    profiles = [(own.times, own.means.mean) for own in means if own.group == run.group]
    if is_difference := "minus" in run.info:
        profiles = [changes.profile(run)]
    if "pval" in run.table:
        genes = genes[np.argsort(run.table["pval"].to_numpy()[genes], kind="stable")]
    names, codes = [str(label) for label in labels.categories], labels.codes[genes]
    meanings = {name: meaning for name, (meaning, _) in PATTERNS.items()}
    meanings[SMALL] = f"by less than {resolve_min_change(adata, None):g}"
    contents = {
        "title": key if subject_of(run) is None else f"{key}{':' if is_difference else ' in'} {subject_of(run)}",
        "zero": is_difference,
        "counts": labels.value_counts().tolist(),
        "colours": list(label_colours(names).values()),
        "meanings": [meanings.get(name, "") for name in names],
    }
    for times, values in profiles:
        contents["positions"] = TimeAxis.of_fit(adata, stored, run).position(times).round(3).tolist()
        contents["lines"] = [
            list(_lines(values[genes[codes == code][:TILE_GENES]] * (name not in FLAT), is_difference))
            for code, name in enumerate(names)
        ]
    return contents


def _lines(profiles: Floats, about_zero: bool) -> Iterator[list[float | None]]:
    """From 0 to 1."""
    for profile in profiles[~np.isnan(profiles).all(axis=1)]:
        centred = profile if about_zero else profile - (np.nanmax(profile) + np.nanmin(profile)) / 2
        heights = 0.5 + centred / (2 * np.nanmax(np.abs(centred)) or 1)
        yield [None if np.isnan(height) else round(height, 2) for height in heights.tolist()]
