"""The body of a delimited table, as columns of text and a block of numbers."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tsbridge._errors import TsbridgeError, warn
from tsbridge._types import Floats

from . import limits
from .cells import MISSING, NotANumberError, clean, decimal_mark, fold, to_numbers
from .text import Text

_SUMMARIES = ("total", "totals", "sum", "grandtotal", "average", "mean")


@dataclass(frozen=True)
class Body:
    labels: pd.DataFrame
    """The columns that are not numbers, by position."""
    values: Floats
    """Columns x rows."""


@dataclass(frozen=True)
class Table:
    """A text that has been read up to its first row of data."""

    text: Text
    header: list[str]
    delimiter: str = "\t"
    quoted: bool = True
    decimal: str | None = None

    @cached_property
    def preview(self) -> list[list[str]]:
        """The first cells of each column."""
        rows: list[list[str]] = []
        with suppress(csv.Error):  # reading the body will say where
            for row in _reader(self.text.peek(200), self.delimiter, self.quoted):
                rows += [cells] if any(cells := [cell.strip() for cell in row]) else []
        return [[row[at] for row in rows if at < len(row)] for at in range(len(self.header))]

    def read_text(self) -> pd.DataFrame:
        """Every column that has a name or a cell."""
        labels = self.read([]).labels
        return self.named(labels[[at for at in labels if self.header[at] or labels[at].ne("").any()]])

    def named(self, labels: pd.DataFrame) -> pd.DataFrame:
        names = pd.Index([self.header[at] or f"column_{at + 1}" for at in labels])
        if names.has_duplicates:
            raise TsbridgeError(f"{self.text.name} has two columns named {names[names.duplicated()][0]!r}.")
        return labels.set_axis(names, axis=1)

    def read(self, numeric: Sequence[int]) -> Body:
        """Read all rows that are not blank. The columns at `numeric` must hold numbers."""
        decimal = self.decimal or self._decimal(numeric)
        labelled = sorted(set(range(len(self.header))) - set(numeric))
        labels: dict[int, list[str]] = {at: [] for at in labelled}
        blocks, n_rows, line = [], 0, self.text.line_number
        for block in self._whole_records():
            n_lines = block.count("\n")
            cells, values = self._parse_fast(block, n_lines, labelled, numeric, decimal) or self._parse_carefully(
                block, line, labelled, numeric, decimal
            )
            for at, column in zip(labelled, cells, strict=True):
                labels[at] += column
            blocks.append(values)
            n_rows, line = n_rows + values.shape[1], line + n_lines
            # Halving the projection leaves room for a file that is denser at its start.
            limits.require_size(self.text.name, max(n_rows, n_rows / self.text.share_read / 2), len(self.header))
        if not n_rows:
            raise TsbridgeError(f"{self.text.name} has no rows of data.")
        if n_rows > 2 and labelled and _ends_in_total(labels[labelled[0]]):
            warn(f"{self.text.name}: the last row holds totals or means, and was left out.")
            labels, n_rows = {at: cells[:-1] for at, cells in labels.items()}, n_rows - 1
            blocks = [block for block in blocks if block.shape[1]]
            blocks[-1] = blocks[-1][:, :-1]
        return Body(pd.DataFrame(labels, index=range(n_rows)), _join(blocks, n_rows))

    def _decimal(self, numeric: Sequence[int]) -> str:
        return decimal_mark(
            (cell for at in numeric[:50] for cell in self.preview[at]), self.delimiter, self.text.name
        )

    def _whole_records(self) -> Iterator[str]:
        """Blocks that do not end inside a quoted cell."""
        carried = ""
        for block in self.text.blocks():
            block, carried = carried + block, ""
            if self.quoted and '"' in block and block.count('"') % 2:
                start = block.rfind("\n", 0, block.rfind('"')) + 1
                if len(block) - start < len(block) / 2:
                    block, carried = block[:start], block[start:]
            yield block
        if carried:
            yield carried

    def _parse_fast(
        self, block: str, n_lines: int, labelled: Sequence[int], numeric: Sequence[int], decimal: str
    ) -> tuple[list[list[str]], Floats] | None:
        """Arrow reads a regular block. None leaves anything else to the parser that can say what is wrong."""
        if not numeric or not labelled or ('"' in block and f'{self.delimiter} "' in block):
            return None
        names = [str(at) for at in range(len(self.header))]
        types = dict.fromkeys(names, pa.float64()) | {names[at]: pa.string() for at in labelled}
        data = block.encode()
        try:
            table = pa.csv.read_csv(
                pa.py_buffer(data),
                pa.csv.ReadOptions(use_threads=False, column_names=names, block_size=len(data) + 1),
                pa.csv.ParseOptions(delimiter=self.delimiter, quote_char=self.quoted and '"'),
                pa.csv.ConvertOptions(column_types=types, null_values=MISSING, decimal_point=decimal),
            )
        except pa.ArrowInvalid:
            return None
        cells = [list(map(clean, table.column(at).to_pylist())) for at in labelled]
        if table.num_rows != n_lines or not all(map(any, zip(*cells, strict=True))):
            return None
        (batch,) = table.select(numeric).combine_chunks().to_batches()
        return cells, batch.to_tensor(null_to_nan=True, row_major=False).to_numpy().T

    def _parse_carefully(
        self, block: str, first_line: int, labelled: Sequence[int], numeric: Sequence[int], decimal: str
    ) -> tuple[list[list[str]], Floats]:
        rows = dict(self._rows(block, first_line))
        columns = list(zip(*rows.values(), strict=True)) or [()] * len(self.header)
        values = np.empty((len(numeric), len(rows)))
        for turn, at in enumerate(numeric):
            try:
                values[turn] = to_numbers(columns[at], decimal)
            except NotANumberError as error:
                where = f"line {list(rows)[error.position]}, column {self.header[at]!r}"
                raise TsbridgeError(f"{self.text.name}, {where}: {error}") from None
        return [list(map(clean, columns[at])) for at in labelled], values

    def _rows(self, block: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
        width = len(self.header)
        needed = max(at for at, name in enumerate(self.header) if name or not at) + 1
        reader, line = _reader(io.StringIO(block), self.delimiter, self.quoted), first_line
        try:
            for row in reader:
                spans_lines = first_line + reader.line_num - line > 1
                if spans_lines and any("\n" in c and c.count(self.delimiter) >= needed - 1 for c in row):
                    raise TsbridgeError(f"{self.text.name}, line {line}: a quotation mark is never closed.")
                row = [cell.strip() for cell in row]
                if any(row):
                    if len(row) < needed or any(row[width:]):
                        raise TsbridgeError(
                            f"{self.text.name}, line {line}: the header has {needed:,} fields, and this line "
                            f"{len(row):,}. Is the file cut short, or is there a note in the table?"
                        )
                    yield line, (row + [""] * (width - len(row)))[:width]
                line = first_line + reader.line_num
        except csv.Error as error:
            raise TsbridgeError(f"{self.text.name}, line {line}: {error}. Is a quotation mark open?") from None


def split(lines: Sequence[str], delimiter: str = "\t", quoted: bool = True) -> list[list[str]]:
    """The cells of each line, taken by itself. A line too odd to split is one cell."""
    rows = []
    for line in lines:
        try:
            rows.append([cell.strip() for cell in next(_reader([line], delimiter, quoted))])
        except csv.Error:
            rows.append([line])
    return rows


def _reader(lines: Iterable[str], delimiter: str, quoted: bool) -> Any:
    return csv.reader(lines, delimiter=delimiter, quotechar='"' if quoted else None, skipinitialspace=True)


def _ends_in_total(cells: Sequence[str]) -> bool:
    return fold(cells[-1]) in _SUMMARIES and cells.count(cells[-1]) == 1


def _join(blocks: list[Floats], n_rows: int) -> Floats:
    """Blocks are freed as they are copied, so the matrix is never held twice."""
    values = np.empty((len(blocks[0]), n_rows))
    while blocks:
        block = blocks.pop()
        values[:, n_rows - block.shape[1] : n_rows] = block
        n_rows -= block.shape[1]
    return values
