"""The table of samples: reading it, and matching it to the matrix by name."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from tsbridge._errors import TsbridgeError, listing

from .assemble import require_sample_names
from .tables.cells import clean, decimal_mark, fold, typed
from .tables.columns import SAMPLE
from .tables.header import find_table, open_table


@dataclass(frozen=True)
class Samples:
    """Which column has the names is known only once they are compared with the matrix's."""

    table: pd.DataFrame
    where: str
    is_text: bool = False

    @classmethod
    def read(cls, path: Path, columns: Collection[str], decimal: str | None = None) -> "Samples":
        with open_table(path, columns) as text:
            table = find_table(text, columns)
            cells = table.read_text()
        if decimal is None and table.delimiter == ";":
            for name in (name for name in cells if fold(name) in map(fold, columns)):
                decimal_mark(cells[name], ";", text.name)  # refuses a time of 1.440
        return cls(cells, text.name, is_text=True)

    def candidates(self) -> list[tuple[str | None, pd.Index]]:
        """Each column that could hold the names, likeliest first. None is the index."""
        columns = sorted(self.table.columns, key=lambda name: fold(str(name)) not in SAMPLE)
        found = [(name, _names(self.table[name])) for name in columns]
        if not self.is_text:
            found.insert(
                len(found) * isinstance(self.table.index, pd.RangeIndex), (None, _names(self.table.index))
            )
        return found

    def possible_names(self) -> set[str]:
        return {name for _, names in self.candidates() if 2 * names.nunique() > len(names) for name in names}

    def best_match(self, names: Iterable[str]) -> tuple[str | None, pd.Index]:
        keys = set(map(name_key, names))
        return max(self.candidates(), key=lambda found: len(keys.intersection(map(name_key, found[1]))))

    def are_in_rows(self, header: Iterable[str], first_column: Iterable[str]) -> bool:
        """Whether a matrix has the samples' names down its side rather than along its top."""
        names = set(map(name_key, self.possible_names()))
        across, down = (
            len(names.intersection(map(name_key, islice(side, 5000)))) for side in (header, first_column)
        )
        return across == 0 < down

    def join(self, obs: pd.DataFrame, where: str) -> pd.DataFrame:
        """`obs` with this table's columns and its spelling of the names."""
        column, listed = self.best_match(obs.index)
        if listed.has_duplicates and not listed.map(name_key).isin(obs.index.map(name_key)).any():
            raise TsbridgeError(
                f"No column of {self.where} has the names of the samples in {where}, such as "
                f"{listing(obs.index[:3])}. Samples are matched by name, never by position."
            )
        require_sample_names(listed, self.where)
        ours, theirs = listed, obs.index
        if set(ours) != set(theirs) and listed.map(name_key).is_unique and theirs.map(name_key).is_unique:
            ours, theirs = ours.map(name_key), theirs.map(name_key)
        strays = [(obs.index[~theirs.isin(ours)], where), (listed[~ours.isin(theirs)], self.where)]
        if any(len(names) for names, _ in strays):
            sides = [f"Only in {place}: {listing(names)}." for names, place in strays if len(names)]
            raise TsbridgeError(f"The samples of {where} and {self.where} do not match. {' '.join(sides)}")
        self._refuse_rivals(column, listed)
        table = (typed(self.table) if self.is_text else self.table).set_axis(listed).iloc[ours.get_indexer(theirs)]
        if column is not None and (column == "column_1" or fold(str(column)) in SAMPLE[:4]):
            table = table.drop(columns=column)
        table = table.rename(columns=clean).rename_axis(None)
        own = obs.drop(columns=table.columns, errors="ignore").set_axis(table.index)
        return pd.concat([own, table], axis=1) if len(own.columns) else table.copy()

    def _refuse_rivals(self, column: str | None, listed: pd.Index) -> None:
        """Samples called 1, 2, 3 fit the row numbers as well as a column of animals in another order."""
        if fold(str(column)) in SAMPLE:
            return
        for rival, names in self.candidates():
            if set(names) == set(listed) and not names.equals(listed):
                first, second = ("the index" if name is None else f"column {name!r}" for name in (column, rival))
                raise TsbridgeError(
                    f"In {self.where}, both {first} and {second} have the samples' names, in different orders. "
                    "Put the right ones in a column called 'sample'."
                )


def name_key(name: str) -> str:
    """Equal for names that differ in case, or as R's `make.names`, a spreadsheet or a BAM path makes them."""
    return re.sub(r"[ ._-]+", "_", re.sub(r"^x?0*(?=\d)", "", bam_name(name).casefold()))


def bam_name(path: str) -> str:
    """The sample that a BAM file is named after. Any other name stays."""
    found = re.fullmatch(r"(?:.*[/\\])?([^/\\]+)\.(?:bam|sam|cram)", path, re.I)
    return found[1] if found else path


def apply_pattern(obs: pd.DataFrame, pattern: str) -> pd.DataFrame:
    """The named groups of a regular expression, found in each sample's name or else in its title."""
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise TsbridgeError(f"pattern={pattern!r} is not a regular expression: {error}.") from None
    if not regex.groupindex:
        raise TsbridgeError(rf"pattern={pattern!r} needs named groups, as in '(?P<subject>\w+)_(?P<time>\d+h)'.")
    sources = [_names(obs.index), *(_names(obs[name]) for name in obs if str(name).casefold() == "title")]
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


def _names(labels: Iterable[object]) -> pd.Index:
    return pd.Index([clean(label) for label in labels])
