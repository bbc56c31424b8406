"""The table of samples: reading it, and matching it to the matrix by name."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from tsbridge._errors import TsbridgeError, listing, warn
from tsbridge._types import Bools, Ints

from .assemble import constant_within, require_sample_names
from .tables.cells import clean, fold, typed
from .tables.columns import REPEAT, SAMPLE, SAMPLE_TRAIT

_ALIGNERS_ENDING = re.compile(r"(?<=\w)([/._]?Aligned(\.\w+)*?\.out|[._](sorted|markdup|dedup))+(?=(\.bam)?$)")


@dataclass(frozen=True)
class SampleTable:
    """Which column has the names is known only once they are compared with the matrix's."""

    table: pd.DataFrame
    where: str
    is_text: bool = False
    used: Collection[str] = ()
    """The columns that the design names."""
    only_listed: bool = False
    study_wide: bool = False
    """Whether it is in the table's nature to list samples that have no values."""

    def candidates(self) -> list[tuple[str | None, pd.Index]]:
        """Each column that could hold the names, likeliest first. None is the index."""
        columns = sorted(self.table.columns, key=lambda name: fold(str(name)) not in SAMPLE)
        found = [(name, clean_names(self.table[name])) for name in columns]
        if not self.is_text:
            index = (None, clean_names(self.table.index))
            return [*found, index] if isinstance(self.table.index, pd.RangeIndex) else [index, *found]
        return found

    def possible_names(self) -> set[str]:
        return {
            name
            for column, names in self.candidates()
            if 2 * names.nunique() > len(names) or fold(str(column)) in SAMPLE
            for name in names
        }

    def lists(self, names: Sequence[str]) -> Bools:
        keys = set(map(name_key, self.best_match(names)[1]))
        return np.array([name_key(name) in keys for name in names], dtype=bool)

    def likeliest(self, namings: Iterable[Sequence[str]]) -> list[str]:
        """Of several ways to name the same samples, the first that this table knows best."""
        return list(max(namings, key=lambda names: self.lists(list(set(names))).sum()))

    def without(self, names: Sequence[str], among: Sequence[str]) -> Self:
        """Without the rows of these samples, which are `among` those of the matrix."""
        gone = self.best_match(among)[1].map(name_key).isin(list(map(name_key, names)))
        return replace(self, table=self.table[~gone])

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

    def select(self, names: Sequence[str], where: str) -> Bools:
        """Which of the matrix's samples to read."""
        listed, rows = self._match(pd.Index(names), where)
        if (rows < 0).any():
            strays = pd.Index(names)[rows < 0]
            if not self.only_listed or (rows < 0).all():
                raise self._mismatch(
                    strays, listed.unique().delete(rows[rows >= 0]), where, some=bool(rows.max() >= 0)
                )
            warn(
                f"{where}: left out {len(strays):,} of {len(names):,} samples, "
                f"which {self.where} does not list: {listing(strays)}."
            )
        return rows >= 0

    def join(self, obs: pd.DataFrame, where: str) -> pd.DataFrame:
        """`obs`, whose samples are all listed, with this table's columns and its spelling of the names."""
        self.select(obs.index, where)
        column, (listed, rows) = self.best_match(obs.index)[0], self._match(obs.index, where)
        if len(strays := listed.unique().delete(rows).drop("", errors="ignore")):
            if not (self.only_listed or self.study_wide):
                raise self._mismatch(obs.index[:0], strays, where, some=True)
            warn(f"{self.where}: left out the samples that have no values ({len(strays):,}): {listing(strays)}.")
        self._refuse_rivals(column, listed)
        names = listed.unique()[rows]
        table = self._one_row_each(self.table[listed.isin(names)], listed[listed.isin(names)]).loc[names]
        table = typed(table) if self.is_text else table
        if column is not None and (column == "column_1" or fold(str(column)) in SAMPLE[:4]):
            table = table.drop(columns=column)
        table = table.rename(columns=clean).rename_axis(None)
        own = obs.drop(columns=table.columns, errors="ignore").set_axis(table.index)
        return pd.concat([own, table], axis=1) if len(own.columns) else table.copy()

    def rows(self, names: pd.Index) -> Ints:
        """The order of these samples in the table, which may decide the reference group."""
        return self._match(names, self.where)[1]

    def _match(self, names: pd.Index, where: str) -> tuple[pd.Index, Ints]:
        """Each row's name, and the place of each of `names` among the distinct ones, or -1."""
        require_sample_names(names, where)
        listed = self.best_match(names)[1]
        ours = listed.unique()
        if not names.isin(ours).all() and ours.map(name_key).is_unique and names.map(name_key).is_unique:
            ours, names = ours.map(name_key), names.map(name_key)
        return listed, ours.get_indexer(names)

    def _mismatch(self, unlisted: pd.Index, absent: pd.Index, where: str, *, some: bool) -> TsbridgeError:
        if not some:
            return TsbridgeError(
                f"No column of {self.where} has the names of the samples in {where}, such as "
                f"{listing(unlisted[:3])}, so they do not match. Samples are matched by name, never by position."
            )
        sides = [
            f"Only in {x}: {listing(names)}. "
            for x, names in ((where, unlisted), (self.where, absent))
            if len(names)
        ]
        return TsbridgeError(
            f"The samples of {where} and {self.where} do not match. {''.join(sides)}"
            "To analyse those that both have, pass only_listed=True (--only-listed)."
        )

    def _one_row_each(self, table: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
        """A sheet may have a row for each lane. Columns that describe the lane are left out."""
        if names.is_unique:
            return table.set_axis(names)
        joined = constant_within(table, pd.factorize(names)[0]).set_axis(names.unique())
        vital = set(map(fold, self.used)) or set(SAMPLE_TRAIT).difference(REPEAT, ["id", "date", "batch"])
        for name in table.columns.difference(joined.columns):
            if fold(str(name)) in vital:
                kinds = table[name].groupby(names.to_numpy()).nunique(dropna=False)
                raise TsbridgeError(
                    f"{self.where}: sample names repeat: {listing(kinds.index[kinds > 1])}, in rows that differ "
                    f"in column {name!r}."
                )
        return joined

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


@lru_cache(1 << 16)
def name_key(name: str) -> str:
    """Equal for names that differ in case, or as R's `make.names`, a spreadsheet or a BAM path makes them."""
    name = bam_name(_ALIGNERS_ENDING.sub("", name)).casefold()
    return re.sub(r"[ ._-]+", "_", re.sub(r"^x?0*(?=\d)", "", name))


def bam_name(path: str) -> str:
    """The sample that a BAM or raw file is named after. Any other name stays."""
    found = re.fullmatch(r"(?:.*[/\\])?([^/\\]+)\.(?:bam|sam|cram|raw|mzml|wiff)", path, re.I)
    return found[1] if found else path


def clean_names(labels: Iterable[object]) -> pd.Index:
    return pd.Index([clean(label) for label in labels])
