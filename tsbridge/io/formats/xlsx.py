"""Results as an Excel workbook, one sheet each."""

import io
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from tsbridge._adata.cell_types import CellTypes, Study
from tsbridge._adata.pathways import current_pathways
from tsbridge._adata.result_table import result_table
from tsbridge._adata.slots import current_keys
from tsbridge._errors import TsbridgeError
from tsbridge.io.results import with_gene_column

ROWS_PER_SHEET = 1_048_575
_ESCAPED = re.compile(r"[&<>]|^\s|\s$")
_TRUTHS, _NUMBERS = (bool, np.bool_), (float, int, np.number)


def write_workbook(adata: Study, path: Path) -> None:
    if not (sheets := _sheets(adata)):
        raise TsbridgeError(
            "An .xlsx file holds results, and there are none yet. Run an analysis, or write .h5ad."
        )
    # A streamed sheet takes no memory, but has its text inline, where R's openxlsx misreads what XML escapes.
    options = {"constant_memory": not any(map(_needs_escapes, sheets.values())), "tmpdir": path.parent}
    file = io.BytesIO()
    book = xlsxwriter.Workbook(file, options)
    bold = book.add_format({"bold": True})
    try:
        for name, table in sheets.items():
            _write_sheet(book.add_worksheet(name), table, bold)
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None
    path.write_bytes(file.getbuffer())


def _sheets(adata: Study) -> dict[str, pd.DataFrame]:
    """A table that is too long for one sheet goes on in the next."""
    sheets: dict[str, pd.DataFrame] = {}
    for key, result in _results(adata):
        table = with_gene_column(result)
        if "logfc" in table and "contrast" in table:  # an untested gene would fill a row for each comparison
            table = table[table["status"] != "low_expression"]
        for start in range(0, max(len(table), 1), ROWS_PER_SHEET):
            name = re.sub(r"[\[\]:*?/\\']", "_", key)[:31]
            if name.lower() in map(str.lower, sheets):
                name = f"{name[:25]} ({len(sheets) + 1})"
            sheets[name] = table.iloc[start : start + ROWS_PER_SHEET]
    return sheets


def _results(adata: Study) -> Iterator[tuple[str, pd.DataFrame]]:
    if not isinstance(adata, Mapping):
        yield from ((key, result_table(adata, key)) for key in current_keys(adata))
        if (scores := current_pathways(adata)) is not None:
            yield from ((f"pathways_{key}", table) for key, table in _results(scores))
        return
    types = CellTypes.of(adata)
    tables = {name: dict(_results(own)) for name, own in types.analysed.items()}
    for key in dict.fromkeys(key for own in tables.values() for key in own):
        yield key, types.stack({name: own[key] for name, own in tables.items() if key in own})
    if tables and types.left_out:
        yield "left_out", types.left_out_table()


def _needs_escapes(table: pd.DataFrame) -> bool:
    texts = (column.dropna().unique() for _, column in table.select_dtypes(exclude=["number", "bool"]).items())
    return any(_ESCAPED.search(str(text)) for own in (table.columns, *texts) for text in own)


def _write_sheet(sheet: Any, table: pd.DataFrame, bold: Any) -> None:
    """Text goes through `write_string`, which never takes it for a formula or a link."""
    for at, title in enumerate(map(str, table.columns)):
        sheet.write_string(0, at, title, bold)
        sheet.set_column(at, at, max(len(title) + 4, 13))
    for row, values in enumerate(table.itertuples(index=False, name=None), 1):
        for at, value in enumerate(values):
            if isinstance(value, _TRUTHS):
                sheet.write_boolean(row, at, value)
            elif isinstance(value, _NUMBERS) and math.isfinite(value):
                sheet.write_number(row, at, value)
            elif not pd.isna(value):
                sheet.write_string(row, at, str(value))
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
