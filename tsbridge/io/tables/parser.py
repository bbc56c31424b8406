"""Delimited text to columns, through Arrow's CSV parser."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tsbridge._errors import TsbridgeError
from tsbridge._types import Floats, Ints

from .cells import MISSING
from .text import Text


@dataclass(frozen=True)
class Block:
    labels: list[pa.Array]
    values: Floats
    """Columns x rows."""
    lines: Ints
    unread: tuple[Ints, pa.Array] | None = None
    """The flat places in `values` of the cells that are still text, and that text."""


@dataclass(frozen=True)
class Dialect:
    name: str
    delimiter: str
    quoted: bool
    width: int
    needed: int
    """The fields up to the last that has a name. A line may lack the others, or have more that are empty."""


class _RaggedError(Exception):
    """With the line's text and its number of fields."""


def parse(
    text: Text, dialect: Dialect, numeric: Sequence[int], labelled: Sequence[int], decimal: str
) -> Iterator[Block]:
    as_text = dict.fromkeys(range(dialect.width), pa.string())
    typed = dict.fromkeys(labelled, pa.string()) | dict.fromkeys(numeric, pa.float64())
    line = text.line_number
    for block in _whole_records(text, dialect):
        n_lines = block.count("\n")
        try:
            try:
                table = _columns(block, dialect, typed, decimal)
            except pa.ArrowInvalid:  # a cell is not plainly a number
                table = None
            if table is None or len(table) != n_lines:
                yield _from_text(_columns(block, dialect, as_text), dialect, numeric, labelled, line)
            else:
                numbers = table.select(range(len(labelled), table.num_columns))
                values = numbers.to_tensor(null_to_nan=True, row_major=False).to_numpy().T if numeric else None
                values = np.empty((0, n_lines)) if values is None else values
                yield Block([table[turn] for turn in range(len(labelled))], values, line + np.arange(n_lines))
        except _RaggedError as error:
            row, count = error.args
            number = line + block.count("\n", 0, max(f"\n{block}".find(f"\n{row.rstrip(chr(10))}\n"), 0))
            cause = f"the header has {dialect.needed:,} fields, and this line {count:,}. Is the file cut short, "
            cause = (
                "a quotation mark is never closed." if "\n" in row else f"{cause}or is there a note in the table?"
            )
            raise TsbridgeError(f"{dialect.name}, line {number}: {cause}") from None
        line += n_lines


def parse_sample(lines: Sequence[str], dialect: Dialect) -> list[list[str]]:
    """The columns of those lines that fit. Reading the whole table will say what is wrong with the others."""
    block = _without_padding("\n".join(lines) + "\n", dialect)
    table = _columns(block, dialect, dict.fromkeys(range(dialect.width), pa.string()), strict=False)
    return [column.to_pylist() for column in table.columns]


def _whole_records(text: Text, dialect: Dialect) -> Iterator[str]:
    """Blocks that do not end inside a quoted cell."""
    carried = ""
    for block in text.blocks():
        block, carried = carried + block, ""
        if dialect.quoted and '"' in block and block.count('"') % 2:
            start = block.rfind("\n", 0, block.rfind('"')) + 1
            if len(block) - start < len(block) / 2:
                block, carried = block[:start], block[start:]
        yield _without_padding(block, dialect)
    if carried:
        yield _without_padding(carried, dialect)


def _without_padding(block: str, dialect: Dialect) -> str:
    """Arrow would keep a quotation mark that follows a space, and take each space of a run for a delimiter."""
    mark = dialect.delimiter
    if mark != " " and not (dialect.quoted and '"' in block and ' "' in block):
        return block
    if block.startswith(" ") or "\n " in block or f"{mark} " in block:
        return re.sub(rf'(?m)(?:^|(?<={mark})) *+("(?:[^"]++|"")*+")?', r"\1", block)
    return block


def _columns(
    block: str, dialect: Dialect, types: Mapping[int, pa.DataType], decimal: str = ".", *, strict: bool = True
) -> pa.RecordBatch:
    """One row for each record, blank ones too. Lines with too few or too many empty fields are mended."""
    ragged: dict[str, int] = {}

    def note(row: csv.InvalidRow) -> str:
        ragged[row.text] = row.actual_columns
        return "skip"

    def read(block: str) -> pa.Table:
        data, names = block.encode(), [str(at) for at in range(dialect.width)]
        wanted = {names[at]: kind for at, kind in types.items()}
        return csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(use_threads=False, column_names=names, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quoted and '"',
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            csv.ConvertOptions(
                column_types=wanted, include_columns=list(wanted), null_values=MISSING, decimal_point=decimal
            ),
        )

    table = read(block)
    if ragged:
        mended = {row: _mended(row, count, dialect) for row, count in ragged.items()}
        ragged.clear()
        table = read("\n".join(mended.get(line, line) for line in block.split("\n")))
    if ragged and strict:
        raise _RaggedError(*next(iter(ragged.items())))
    return table.combine_chunks().to_batches()[0] if len(table) else pa.RecordBatch.from_pylist([], table.schema)


def _mended(row: str, count: int, dialect: Dialect) -> str:
    mark, width = dialect.delimiter, dialect.width
    if not row.strip(f'{mark} \t"'):
        return mark * (width - 1)
    if count < width:
        return row + mark * (width - count) if count >= dialect.needed else row
    kept, *extra = row.rsplit(mark, count - width)
    return row if "".join(extra).strip(' \t"') else kept


def _from_text(
    table: pa.RecordBatch, dialect: Dialect, numeric: Sequence[int], labelled: Sequence[int], line: int
) -> Block:
    cells = pa.concat_arrays(table.columns)
    breaks = np.asarray(pc.count_substring(cells, "\n")).reshape(dialect.width, -1)
    lines = line + np.arange(len(table)) + np.cumsum(breaks.sum(axis=0)) - breaks.sum(axis=0)
    for place in np.flatnonzero(breaks):
        if (cell := cells[place].as_py()).count(dialect.delimiter) >= dialect.needed - 1 and cell.strip():
            raise TsbridgeError(
                f"{dialect.name}, line {lines[place % len(table)]}: a quotation mark is never closed."
            )
    values = np.empty((len(numeric), len(table)))
    unread = (np.arange(values.size), pa.concat_arrays([table[at] for at in numeric])) if numeric else None
    return Block([table[at] for at in labelled], values, lines, unread)
