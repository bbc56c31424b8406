"""A list of genes for the page's script: its words, its columns and, for two groups, their difference."""

from typing import Any

import numpy as np
import pandas as pd

from tsbridge._adata.changes import SMALL
from tsbridge._adata.colours import PATTERNS, label_colours
from tsbridge._adata.record import storable_name
from tsbridge._catalogue import QUESTIONS
from tsbridge._catalogue._columns import SHAPES, Column
from tsbridge._errors import NotApplicableError
from tsbridge._types import Bools, Floats

from ._analysis import Analysis
from ._findings import finding
from ._listing import Listing
from ._packing import Rows, to_steps

_MEANINGS = {name: meaning for name, (meaning, _) in PATTERNS.items()} | SHAPES
_REASONS = {
    "masked": "not tested: not among those chosen",
    "low_expression": "not tested: too few reads",
    "constant": "not tested: does not vary",
    "not_converged": "not tested: could not be fitted",
    "switched": "not tested: missing at some times",
}
_TOO_FEW = "not tested: too few values"


def pack_view(analysis: Analysis, rows: Rows, listing: Listing) -> dict[str, Any]:
    found, method = finding(analysis, listing), listing.result.method
    return {
        "key": listing.key,
        "name": listing.name,
        "title": method.title + (f" ({listing.key})" if listing.key != _usual_key(analysis, listing) else ""),
        "topic": listing.question,
        "question": QUESTIONS[listing.question].format(rows=analysis.units.rows),
        "answer": f"{found.count:,} {found.claim} ({method.title}; {listing.rule}). {found.size}",
        "counts": {"significant": found.count, "up": found.up, "down": found.down},
        "group": listing.run.group,
        "minus": listing.minus,
        "sides": listing.sides,
        "leads": any(listing is own for own in analysis.answers[listing.question]) and not listing.is_check,
        "follows_course": listing.question not in ("fold", "model"),
        "change_unit": analysis.units.difference if listing.minus else analysis.units.change,
        "period": listing.test.params.get("period"),
        **{role: getattr(listing, role) for role in ("size", "label", "evidence", "timing")},
        "columns": [_column(analysis, rows, listing, name) for name in listing.columns],
        "outcome": rows.labels(_outcomes(analysis, listing)),
        "difference": _difference(analysis, rows, listing) if listing.result is listing.test else None,
    }


def pack_intervals(analysis: Analysis, rows: Rows, times: Floats, *parts: Floats) -> dict[str, Any]:
    """Each row has the estimates at the `times`, the lower ends of their intervals, then the upper ends."""
    values = rows.courses(
        lambda genes: to_steps(np.hstack([part[genes] for part in parts]).T),
        3 * len(times),
        np.isfinite(parts[0]).sum(axis=1) > 0,
    )
    positions = analysis.axis.position(times).round(4).tolist()
    return {
        "times": times.tolist(),
        "names": list(map(analysis.axis.name, times)),
        "positions": positions,
        "values": values,
    }


def _usual_key(analysis: Analysis, listing: Listing) -> str:
    """Two results of one method are told apart by the keys that the user gave them."""
    twins = {own.key for own in analysis.listings if own.result.method is listing.result.method}
    return listing.key if len(twins) == 1 else ""


def _column(analysis: Analysis, rows: Rows, listing: Listing, name: str) -> dict[str, Any]:
    column, values = listing.columns[name]
    about = {"name": name, "heading": column.heading, "meaning": column.meaning, "kind": column.unit}
    about["unit"] = _unit(analysis, column)
    if column.unit == "time":
        return about | _times(analysis, rows, values)
    if values.dtype.kind == "f":
        # As logarithms, p-values far below the range of float32 keep their order.
        numbers = np.log10(np.maximum(values.to_numpy(), 1e-310)) if column.unit == "p" else values.to_numpy()
        return about | {"values": rows.numbers(numbers)}
    labels = pd.Categorical(values).rename_categories(str)
    meanings = _MEANINGS | {SMALL: f"by less than {analysis.min_change:g}"}
    return (
        about
        | rows.labels(labels)
        | {
            "counts": labels.value_counts().tolist(),
            "colours": list(label_colours(labels.categories).values()),
            "meanings": [meanings.get(label, "") for label in labels.categories],
        }
    )


def _times(analysis: Analysis, rows: Rows, values: pd.Series) -> dict[str, Any]:
    """They are few, so codes serve."""
    packed = rows.labels(values)
    times = packed["labels"]
    names, phrases = ([say(time) for time in times] for say in (analysis.axis.name, analysis.when))
    return packed | {"times": times, "labels": names, "phrases": phrases}


def _unit(analysis: Analysis, column: Column) -> str:
    if column.unit in ("time", "phase", "shift"):
        return analysis.time_unit
    return "" if column.unit in (None, "p") else analysis.unit(is_change=column.unit == "change")


def _outcomes(analysis: Analysis, listing: Listing) -> pd.Categorical:
    """The script takes the first label for found, and the first four for tested."""
    status = pd.Categorical(listing.run.table["status"])
    reasons = pd.Categorical([_REASONS.get(name, _TOO_FEW) for name in status.categories])
    unlabelled = "significant only for another group" if listing.minus else "significant, with no pattern"
    tested = [
        "significant",
        f"significant, but smaller than {analysis.min_change:g}",
        "not significant",
        unlabelled,
    ]
    outcome = np.where(listing.passed, listing.small, np.where(_is_flat_here(listing), 3, 2))
    codes = np.where(listing.tested, outcome, len(tested) + reasons.codes[status.codes])
    return pd.Categorical.from_codes(codes, [*tested, *reasons.categories])


def _is_flat_here(listing: Listing) -> Bools | bool:
    """Whether a gene's p-value passes, for one that its label leaves out."""
    return listing.evidence is not None and listing.numbers(listing.evidence) <= listing.test.level


def _difference(analysis: Analysis, rows: Rows, listing: Listing) -> dict[str, Any] | None:
    """Shrunken, as the columns describe it, within the interval of the plain difference."""
    if listing.minus is None:
        return None
    try:
        times, values = analysis.changes(listing.key).profile(listing.run)
    except NotApplicableError:
        return None
    table, group = listing.test.table, storable_name(listing.minus[0])
    ends = [table.reindex(columns=[f"{end}_{group}_{time:.12g}" for time in times]) for end in ("lower", "upper")]
    return pack_intervals(analysis, rows, times, values, *(end.to_numpy(dtype=np.float64) for end in ends))
