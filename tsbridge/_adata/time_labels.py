"""Times that are written as labels: with a unit, on a clock of their own, or as named stages."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Floats

TimeLabels = Mapping[object, object] | Sequence[object] | str | None

SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "week": 604800, "month": 2629800, "year": 31557600}
_SPELLINGS = {
    "s": "s sec secs second seconds",
    "min": "min mins minute minutes",
    "h": "h hr hrs hour hours",
    "d": "d day days div",
    "week": "w wk wks week weeks",
    "month": "mo mos mth month months",
    "year": "y yr yrs year years",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_CLOCKS = {
    "zt": ("h", "lights on"),
    "ct": ("h", "subjective dawn"),
    **dict.fromkeys(("e", "ed", "gd"), ("d", "conception")),
    "gw": ("week", "conception"),
    **dict.fromkeys(("p", "pnd"), ("d", "birth")),
}
"""Prefixes that imply a unit, and what they count from."""
_NO_UNIT = ("t", "time", "tp", "timepoint")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_LABEL = re.compile(
    rf"(?:([a-z]+)[ _.]?\s*)?({_NUMBER})[ _-]?\s*([a-z]+)?\.?(?:[ _.-]+((?:post|after).*|p\.?i\.?|old))?"
)
_SINCE_EVENT = re.compile(r"([hdwm])[pa]([a-z]{1,2})")  # hpi, wpc, DAP, DAG
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)(?!\d{3}(?!\d))")
_HYPHENATED = re.compile(r"\s*[A-Za-z]+-\d")
_START = re.compile(r"base(?:line)?|bl|before|pre(?:[ _.-]?(?:dos|treat|inf|vac|op|stim|chall|exp|exer)[a-z]*)?")
_END = re.compile(r"after|post(?:[ _.-]?[a-z]+)?")
_VISIT = re.compile(r"(?:v|visit)[ _.-]?(\d+)")
_GIVE_TIMES = "give the labels their times with time_labels= (--time-labels)"


@dataclass(frozen=True)
class _ParsedLabel:
    number: float
    word: str = ""
    """The prefix or the unit, as written."""
    unit: str | None = None
    origin: str | None = None
    settled: bool = False
    """The user or a convention puts the number in the unit of the results, whatever that is."""


def unit_name(spelling: str) -> str:
    if str(spelling).lower() not in _UNITS:
        raise TsbridgeError(f"time_unit={spelling!r} is not one of {listing(SECONDS, most=7)}.")
    return _UNITS[spelling.lower()]


def label_entries(labels: TimeLabels) -> tuple[str, ...]:
    """One form for Python, R, the command line and files: "label=time" for each, or the labels in order."""
    if isinstance(labels, Mapping):
        return tuple(f"{_text(label)}={time}" for label, time in labels.items())
    listed = labels.split(",") if isinstance(labels, str) else () if labels is None else labels
    entries = tuple(_text(entry) for entry in listed)
    if len(set(entries)) < len(entries) or len({"=" in entry for entry in entries}) > 1:
        raise TsbridgeError(
            f"time_labels has {listing(entries)}. Name each label once, and give all of them a time or none."
        )
    return entries


def stages(column: pd.Series, unit: str | None, entries: Sequence[str]) -> list[str] | None:
    """The column's labels in order, where no more than their order is known."""
    if entries and "=" in entries[0]:
        return None
    if entries:
        ranks = {label: _find(label, entries) for label in map(_text, column.unique())}
        if strays := [label for label, rank in ranks.items() if rank is None]:
            raise TsbridgeError(f"Column {column.name!r} has {listing(strays)}, which time_labels does not list.")
        return sorted(ranks, key=lambda label: ranks[label] or 0)
    if column.dtype.kind != "O":
        return None
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        used = column.cat.remove_unused_categories().cat.categories
        try:
            timed = used.dtype.kind in "iuf" or all(np.diff(parse_time_labels(used.to_series(), unit, ())[0]) >= 0)
        except TsbridgeError:
            timed = False
        return None if timed else list(map(_text, used))
    visits = {label: _visit_number(label.lower()) for label in map(_text, column.unique())}
    if -1 in visits.values():  # "post" is later than "pre", and nothing more is known of it
        visits |= {label: 0 for label in visits if len(visits) == 2 and _END.fullmatch(label.lower())}
    numbers = [number for number in visits.values() if number is not None]
    if len(set(numbers)) == len(visits) and max(numbers, default=-1) >= 0:
        return sorted(visits, key=lambda label: visits[label] or 0)
    return None


def rank_stages(column: pd.Series, order: Sequence[str]) -> Floats:
    codes, labels = pd.factorize(column)
    return np.array([order.index(_text(label)) for label in labels], dtype=np.float64)[codes]


def parse_time_labels(column: pd.Series, unit: str | None, entries: Sequence[str]) -> tuple[Floats, str | None]:
    """Each row's time, and the unit: `unit`, or else the labels' own, or hours if they are mixed."""
    codes, distinct = pd.factorize(column)
    given = {label.strip(): time for label, _, time in (entry.rpartition("=") for entry in entries)}
    labels, readings, guessed = list(map(_text, distinct)), [], []
    for code, label in enumerate(labels):
        at = _find(label, list(given))
        reading = _read(label if at is None else list(given.values())[at], unit)
        if reading is None:
            raise TsbridgeError(_unreadable(column, int(np.argmax(codes == code)), label, at is not None))
        readings.append(reading if at is None else replace(reading, settled=True))
        guessed += [code] if at is None else []
    for code, reading in _without_hyphens({c: (labels[c], readings[c]) for c in guessed}, column.name).items():
        readings[code] = reading
    _require_one_scale(labels, readings, column.name)
    units = {reading.unit for reading in readings if reading.unit}
    if units and unit is None:
        unit = units.pop() if len(units) == 1 else "h"
    numbers = [r.number * SECONDS[r.unit] / SECONDS[unit] if r.unit and unit else r.number for r in readings]
    # Rounding makes "6 min" and "0.1 h" one time.
    return np.array([float(f"{number:.12g}") for number in numbers])[codes], unit


def _text(label: object) -> str:
    """A whole number is one label whether a file keeps it as 3 or as 3.0."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label).strip()


def _find(label: str, known: Sequence[str]) -> int | None:
    folded = [name.casefold() for name in known]
    if label in known:
        return known.index(label)
    return folded.index(label.casefold()) if label.casefold() in folded else None


def _visit_number(label: str) -> int | None:
    visit = _VISIT.fullmatch(label)
    return int(visit[1]) if visit else -1 if _START.fullmatch(label) else None


def _read(label: str, unit: str | None) -> _ParsedLabel | None:
    text = _DECIMAL_COMMA.sub(".", label.strip().lower().replace("\N{MINUS SIGN}", "-"))
    if _START.fullmatch(text):
        return _ParsedLabel(0, "start")
    match = _LABEL.fullmatch(text)
    if match is None:
        return None
    before, digits, after, event = match.groups()
    number = float(digits)
    if before in _NO_UNIT and not after:  # "T3" may be only a rank
        return _ParsedLabel(number, before, settled=True) if unit or number == 0 else None
    if before in _CLOCKS:
        own, origin = _CLOCKS[before]
        return _ParsedLabel(number, before, own, origin) if not after or _UNITS.get(after) == own else None
    if before and after and before not in _NO_UNIT:
        return None
    word = after or before
    if not word:
        return None if event else _ParsedLabel(number)
    spelling, origin = word, event and re.sub(r"^(?:post|after|p)[ _.-]*", "", event).rstrip(".")
    if word not in _UNITS and (since := _SINCE_EVENT.fullmatch(word)):
        spelling, origin = since[1], since[2]
    if spelling == "m":
        spelling = {"s": "min", "min": "min", "h": "min", "month": "month", "year": "month"}.get(unit or "", "")
    return _ParsedLabel(number, before or word, _UNITS[spelling], origin) if spelling in _UNITS else None


def _unreadable(column: pd.Series, row: int, label: str, given: bool) -> str:
    if given:
        return f"time_labels must give {label!r} a number, or a time such as '2h'."
    start = f"Column {column.name!r}, sample {column.index[row]!r}: cannot read {label!r} as a time."
    if _read(label, "min"):
        return (
            f"{start} Name its unit with time_unit= (--time-unit), or {_GIVE_TIMES}, or list them there in order."
        )
    return (
        f"{start} Write it as a number or as '30 min', '2h' or 'day 3', or {_GIVE_TIMES}. "
        "For stages, list them there in order."
    )


def _without_hyphens(read: Mapping[int, tuple[str, _ParsedLabel]], name: object) -> dict[int, _ParsedLabel]:
    """In 'day-3' the sign is a minus if 'day 3' is written otherwise, and a hyphen if there is a 'day-0'."""
    doubtful = {code: reading for code, (label, reading) in read.items() if _HYPHENATED.match(label)}
    plain = {reading.word for code, (_, reading) in read.items() if code not in doubtful and reading.number > 0}
    if all(reading.word in plain or reading.number == 0 for reading in doubtful.values()):
        return {code: replace(reading, number=reading.number + 0.0) for code, reading in doubtful.items()}
    if any(reading.number == 0 for reading in doubtful.values()) and not plain & {
        r.word for r in doubtful.values()
    }:
        return {code: replace(reading, number=abs(reading.number)) for code, reading in doubtful.items()}
    raise TsbridgeError(
        f"Column {name!r}: in {read[max(doubtful)][0]!r}, '-' could be a hyphen or a minus sign. "
        f"Write times as 'day 3' or 'day -3', or {_GIVE_TIMES}."
    )


def _require_one_scale(labels: Sequence[str], readings: Sequence[_ParsedLabel], name: object) -> None:
    pairs = list(zip(labels, readings, strict=True))
    if any(reading.unit for reading in readings):
        for label, reading in pairs:
            if not (reading.unit or reading.settled or reading.number == 0):
                raise TsbridgeError(f"Column {name!r}: {label!r} has no unit, while other times have one.")
    free = [(label, reading) for label, reading in pairs if not reading.settled]
    origins = {reading.origin: label for label, reading in free if reading.origin}
    # An age in weeks may follow "P7", but no plain time can be placed beside "E14.5" or "ZT4".
    if any(reading.word in _CLOCKS and reading.origin != "birth" for _, reading in free):
        origins |= {reading.origin or "": label for label, reading in free if reading.word}
    # "dpi" agrees with "post infection", and "post dose 1" does not with "post dose 2".
    if not all(max(origins, key=len).startswith(origin or "?") for origin in origins):
        raise TsbridgeError(
            f"Column {name!r}: {listing(origins.values())} count from different starts. To put them on one scale, "
            f"{_GIVE_TIMES}."
        )
    if starts := [label for label, reading in free if reading.word == "start"]:
        rivals = [label for label, r in pairs if r.number <= 0 and label.lower() != starts[0].lower()]
        if rivals:
            raise TsbridgeError(
                f"Column {name!r}: {starts[0]!r} would be time 0, which does not come before {rivals[0]!r}. "
                f"To say when it was, {_GIVE_TIMES}."
            )
