"""A sheet of a workbook that holds the table."""

import re
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tsbridge._errors import TsbridgeError, listing

from . import limits
from .cells import count_known
from .sheet import Sheet, cell_text

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_sheet(path: Path, known: Collection[str], sheet: str | None) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            _require_limits(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise TsbridgeError(f"{path.name} has no sheet {sheet!r}, only {listing(book.sheet_names, 20)}.")
            names = book.sheet_names if sheet is None else [sheet]
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            name = sheet or _choose(path, sheets, known)
            rows = sheets[name].to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise TsbridgeError(f"{path.name} is damaged, or is not a workbook: {error}.") from None
    margin = (sheets[name].start or (0, 0))[1]
    return Sheet(f"{path.name}, sheet {name!r}", pd.DataFrame(rows, dtype=object).iloc[:, margin:])


def _choose(path: Path, sheets: Mapping[str, Any], known: Collection[str]) -> str:
    """The one sheet that holds a table or, of several, the one whose header fits best."""
    fit = {
        name: max(count_known((map(cell_text, row) for row in sheet.to_python(nrows=20)), known))
        for name, sheet in sheets.items()
        if sheet.height > 1 and sheet.width > 1
    }
    best = [name for name in fit if fit[name] == max(fit.values())]
    if not best:
        raise TsbridgeError(f"{path.name} has no sheet with a table.")
    if len(best) > 1:
        raise TsbridgeError(
            f"{path.name} has tables in sheets {listing(best, 20)}. Name one with sheet=, or save it by itself."
        )
    return best[0]


def _require_limits(path: Path) -> None:
    """A sheet is loaded as a full rectangle, however few of its cells are used."""
    with zipfile.ZipFile(path) as archive:
        limits.require_expansion(path.name, path.stat().st_size, sum(part.file_size for part in archive.filelist))
        for part in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(part) as xml:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', xml.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                if columns * int(corner[2]) > limits.MAX_SHEET_CELLS:
                    raise TsbridgeError(
                        f"{path.name} has a sheet that reaches cell {(corner[1] + corner[2]).decode()}, past "
                        f"the limit of {limits.MAX_SHEET_CELLS:,} cells. Save the table as CSV."
                    )
