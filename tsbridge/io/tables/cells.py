"""What the text in a cell means: a name, a number, or nothing."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsbridge._errors import TsbridgeError
from tsbridge._types import Floats

MISSING = frozenset(["", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "Null", "<NA>"])
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DIGITS_AND_MARKS = re.compile(r"[-+]?[.,]?\d[\d.,'\s]*(?:e[-+]?\d+)?", re.I)
_UNDETECTED = re.compile(r"[<>#]|(?:n\.?d\.?|bdl|bl?o?q|l?lo[dq]|oor\b.*|undetermined)$", re.I)
LEADING_ZERO = re.compile(r"0\d")


def clean(name: object) -> str:
    """Without stray spaces, and with accents in one form."""
    return unicodedata.normalize("NFC", str(name).strip())


@lru_cache(1 << 17)
def fold(name: str) -> str:
    """What is left of a column's name without letter case and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def numbered(names: Iterable[str]) -> pd.Index:
    """A repeat gets the first suffix that makes it unique."""
    unique = list(names)
    taken, last = set(unique), dict[str, int]()
    for at, name in enumerate(unique):
        if name in last:
            while unique[at] in taken:
                last[name] += 1
                unique[at] = f"{name}-{last[name]}"
            taken.add(unique[at])
        else:
            last[name] = 0
    return pd.Index(unique)


def count_known(rows: Iterable[Iterable[str]], known: Iterable[str]) -> list[int]:
    """How many of the known names each row has. Names that are numbers could be values, and do not count."""
    names = {fold(name) for name in known if not resembles_number(name) and name not in MISSING} - {""}
    return [len(names.intersection(fold(cell) for cell in row if not resembles_number(cell))) for row in rows]


def resembles_number(cell: str) -> bool:
    """In any convention, with or without thousands separators."""
    return _DIGITS_AND_MARKS.fullmatch(cell) is not None


def mostly_numbers(cells: Iterable[str]) -> bool:
    """Whether at least half of the first cells that are not missing are numbers, and there are some."""
    present = list(islice((resembles_number(cell) for cell in cells if cell not in MISSING), 40))
    return 2 * sum(present) >= max(len(present), 1)


def could_be_values(cells: Collection[str]) -> bool:
    """Also true of a column that is empty, or mostly below detection, which must not pass for annotation."""
    return mostly_numbers("0" if _UNDETECTED.match(cell) else cell for cell in cells) or MISSING.issuperset(cells)


class NotANumberError(TsbridgeError):
    def __init__(self, cell: str, position: int) -> None:
        advice = (
            "Save the numbers without thousands separators and with one decimal mark, or name it with decimal=."
            if resembles_number(cell)
            else "Leave a missing value empty, or write NA."
        )
        super().__init__(f"{cell[:40]!r} is not a number. {advice}")
        self.position = position


def to_numbers(cells: Iterable[str] | pa.Array, decimal: str = ".") -> Floats:
    text = pc.utf8_trim_whitespace(cells if isinstance(cells, pa.Array) else pa.array(cells, pa.string()))
    text = pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)
    number = rf"^[-+]?(?:(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity|nan)$"
    if (position := pc.index(pc.match_substring_regex(text, number, ignore_case=True), False).as_py()) >= 0:
        raise NotANumberError(text[position].as_py(), position)
    return np.array(pc.replace_substring(pc.utf8_ltrim(text, "+"), ",", ".").cast(pa.float64()))


def decimal_mark(cells: Iterable[str], delimiter: str, where: str) -> str:
    """The mark that these numbers use. One that could as well separate thousands is refused."""
    if delimiter == ",":
        return "."
    numbers = [cell for cell in cells if resembles_number(cell)]
    commas, points = ([cell for cell in numbers if mark in cell] for mark in ",.")
    if not commas and not points:
        return "," if delimiter == ";" else "."
    mark, marked = (",", commas) if len(commas) > len(points) else (".", points)
    if (mark == "," or delimiter == ";") and all(map(_GROUPED.fullmatch, marked)):
        raise TsbridgeError(
            f"{where}: in {marked[0]!r}, {mark!r} could be a decimal mark or a thousands separator. "
            f"Pass decimal={mark!r} if it is the first; otherwise save the file without thousands separators."
        )
    return mark


def typed(table: pd.DataFrame, *, gaps: bool = True) -> pd.DataFrame:
    """Text columns as numbers wherever no label is lost by it, as `001` or one of `1.1` and `1.10` would be.

    With `gaps=False` a column with missing cells stays text, so that an identifier gains no `.0`.
    """
    return pd.DataFrame({name: _typed(column, gaps) for name, column in table.items()}, index=table.index)


def _typed(column: pd.Series, gaps: bool) -> pd.Series:
    column = column.mask(column.isin(MISSING))
    labels = column.dropna().unique()
    if not len(labels) or not resembles_number(labels[0]) or (column.hasnans and not gaps):
        return column
    try:
        numbers = to_numbers(labels, decimal_mark(labels, "\t", ""))
    except TsbridgeError:
        return column
    if any(map(LEADING_ZERO.match, labels)) or len(np.unique(numbers)) < len(labels):
        return column
    whole = not column.hasnans and (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all()
    return column.map(pd.Series(numbers, index=labels)).astype(np.int64 if whole else np.float64)
