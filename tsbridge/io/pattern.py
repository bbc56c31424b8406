"""A design from the samples' names, by a regular expression."""

import re

import pandas as pd

from tsbridge._errors import TsbridgeError, listing

from .sample_table import clean_names
from .tables.cells import typed


def apply_pattern(obs: pd.DataFrame, pattern: str) -> pd.DataFrame:
    """The named groups of a regular expression, found in each sample's name or else in its title."""
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise TsbridgeError(f"pattern={pattern!r} is not a regular expression: {error}.") from None
    if not regex.groupindex:
        raise TsbridgeError(rf"pattern={pattern!r} needs named groups, as in '(?P<subject>\w+)_(?P<time>\d+h)'.")
    sources = [
        clean_names(obs.index),
        *(clean_names(obs[name]) for name in obs if str(name).casefold() == "title"),
    ]
    texts = max(sources, key=lambda texts: sum(regex.search(text) is not None for text in texts))
    if missed := [text for text in texts if not regex.search(text)]:
        titles = f" Titles are such as {listing(sources[-1], 3)}." if len(sources) > 1 else ""
        raise TsbridgeError(f"pattern={pattern!r} does not match sample {listing(missed)}.{titles}")
    matches = [match for match in map(regex.search, texts) if match]
    if "time" in regex.groupindex:
        for match in matches:
            _require_whole_time(match)
    return typed(pd.DataFrame([match.groupdict("") for match in matches], index=obs.index))


def _require_whole_time(match: re.Match[str]) -> None:
    """A loose pattern finds 5 in '0.5h', and a greedy one finds 4 in '24h'."""
    others = [name for name, text in match.groupdict("").items() if name != "time" and text.isdigit()]
    edges = set(match.span("time")).difference(*map(match.span, others))  # '0124' may be subject 01 at time 24
    point_separates = r"\." in match.re.pattern  # as in 'rep1.5h'
    for number in re.finditer(r"\d+" if point_separates else r"\d+(?:\.\d+)?", match.string):
        if any(number.start() < edge < number.end() for edge in edges):
            raise TsbridgeError(
                f"The pattern takes the time {match['time']!r} from {match.string!r}, which is only part of the "
                f"number {number[0]}. Match all of it, as '_(?P<time>[0-9.]+)' would."
            )
