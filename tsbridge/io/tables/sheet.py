"""Cells that already have types: a sheet of a workbook, or a data frame."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from .parser import Block


class Sheet:
    """Numbers stay numbers. The lines above the table can be seen as text, as those of a file can."""

    share_read = 1.0

    def __init__(self, name: str, cells: pd.DataFrame) -> None:
        self.name, self.line_number, self.stopped, self._cells = name, 1, False, cells

    def peek(self, count: int) -> list[str]:
        return ["\t".join(map(_field, row)) for row in self._cells.iloc[:count].to_numpy(dtype=object)]

    def take(self, count: int = 1) -> list[str]:
        lines = self.peek(count)
        self._cells, self.line_number = self._cells.iloc[count:], self.line_number + len(lines)
        return lines

    def stop_at(self, marker: str) -> None:
        if len(found := np.flatnonzero(self._cells.iloc[:, 0] == marker)):
            self._cells, self.stopped = self._cells.iloc[: found[0]], True

    def blocks(self) -> Iterator[str]:
        yield "\n".join(self.take(len(self._cells)))

    def sample(self, skip: int, count: int) -> list[list[str]]:
        return [list(map(cell_text, column)) for column in self._cells.iloc[skip:count].to_numpy(dtype=object).T]

    def block(self, numeric: Sequence[int], labelled: Sequence[int]) -> Block:
        values = np.empty((len(numeric), len(self._cells)))
        places, unread = [], []
        for turn, at in enumerate(numeric):
            column = self._cells.iloc[:, at].infer_objects()
            if column.dtype.kind in "iuf":
                values[turn] = column.to_numpy(dtype=float, na_value=np.nan)
                continue
            for row, cell in enumerate(column):
                if type(cell) in (int, float):
                    values[turn, row] = cell
                else:
                    places.append(turn * len(column) + row)
                    unread.append(cell_text(cell))
        labels = [pa.array(list(map(cell_text, self._cells.iloc[:, at])), pa.string()) for at in labelled]
        lines = self.line_number + np.arange(len(self._cells))
        return Block(labels, values, lines, (np.array(places, dtype=int), pa.array(unread, pa.string())))


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value.replace("\n", " ")
    return "" if pd.isna(value) is True else str(value).removesuffix(".0")


def _field(value: object) -> str:
    text = cell_text(value).replace("\t", " ")
    return '"{}"'.format(text.replace('"', '""')) if text.startswith('"') else text
