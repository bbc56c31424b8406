"""Results as an Excel workbook, one sheet each.

XlsxWriter lays out the workbook and the headers. It takes a Python call for each cell, and a genome-wide
analysis has millions, so the rows are rendered by column and spliced in.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from anndata import AnnData
from xlsxwriter.utility import xl_rowcol_to_cell

from tsbridge._adata.slots import result_table, stored_keys
from tsbridge._errors import TsbridgeError
from tsbridge.io.results import with_gene_column

ROWS_PER_SHEET = 1_048_575
_ROWS_AT_ONCE = 20_000
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_workbook(adata: AnnData, path: Path) -> None:
    sheets = _sheets(adata)
    if not sheets:
        raise TsbridgeError(
            "An .xlsx file holds results, and there are none yet. Run an analysis, or write .h5ad."
        )
    tables = {f"xl/worksheets/sheet{number}.xml": table for number, table in enumerate(sheets.values(), 1)}
    with _layout(sheets) as layout, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name in layout.namelist():
            with book.open(name, "w") as part:
                part.writelines(
                    _filled(layout.read(name), tables[name]) if name in tables else [layout.read(name)]
                )


def _sheets(adata: AnnData) -> dict[str, pd.DataFrame]:
    """A table that is too long for one sheet goes on in the next."""
    sheets: dict[str, pd.DataFrame] = {}
    for key in stored_keys(adata):
        table = with_gene_column(result_table(adata, key))
        for start in range(0, max(len(table), 1), ROWS_PER_SHEET):
            name = re.sub(r"[\[\]:*?/\\']", "_", key)[:31]
            if name.lower() in map(str.lower, sheets):
                name = f"{name[:25]} ({len(sheets) + 1})"
            sheets[name] = table.iloc[start : start + ROWS_PER_SHEET]
    return sheets


def _layout(sheets: Mapping[str, pd.DataFrame]) -> zipfile.ZipFile:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True})
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            for at, column in enumerate(map(str, table.columns)):
                sheet.write_string(0, at, column, bold)
                sheet.set_column(at, at, max(len(column) + 4, 13))
            sheet.freeze_panes(1, 1)
            sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    return zipfile.ZipFile(file)


def _filled(sheet: bytes, table: pd.DataFrame) -> Iterator[bytes]:
    head, end, tail = sheet.partition(b"</sheetData>")
    corner = xl_rowcol_to_cell(len(table), table.shape[1] - 1)
    yield re.sub(rb'<dimension ref="[^"]*"', f'<dimension ref="A1:{corner}"'.encode(), head)
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows = table.iloc[start : start + _ROWS_AT_ONCE]
        numbers = pa.array(np.arange(len(rows)) + start + 2).cast(pa.string())
        cells = (_cells(column).fill_null("<c/>") for _, column in rows.items())
        yield "".join(_joined('<row r="', numbers, '">', *cells, "</row>").to_pylist()).encode()
    yield end + tail


def _cells(column: pd.Series) -> pa.Array:
    """Text is always an inline string, which is never taken for a formula or a date."""
    if column.dtype.kind == "b":
        return pc.if_else(pa.array(column), '<c t="b"><v>1</v></c>', '<c t="b"><v>0</v></c>')
    if column.dtype.kind in "iuf":
        numbers = pa.array(column, from_pandas=True)
        text = numbers.cast(pa.string())
        as_text = _joined('<c t="inlineStr"><is><t>', text, "</t></is></c>")
        return pc.if_else(pc.is_inf(numbers), as_text, _joined("<c><v>", text, "</v></c>"))
    codes, labels = pd.factorize(column)
    return pa.array(map(_text_cell, labels), pa.string()).take(pa.array(codes, mask=codes < 0))


def _text_cell(label: object) -> str:
    text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", str(label)[:32_767])
    return f'<c t="inlineStr"><is><t xml:space="preserve">{escape(text)}</t></is></c>'


def _joined(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
