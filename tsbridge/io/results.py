"""Result tables as tab-separated text."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tsbridge._files import replacing
from tsbridge._types import Floats

DIGITS = 6
_TIMES = ("time", "peak_time", "onset_time")
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_FORMULA = r"(?s)^\s*(?:[=@]|[-+].*[\pL\pN])"
_NUMBER = r"^[-+][0-9.]+(?:e[-+]?[0-9]+)?$"


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Numbers keep six significant digits, and times all of theirs. A missing value is an empty cell.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    flat = with_gene_column(table)
    header = _inert(pa.array(list(map(str, flat.columns))))
    body = pa.table([_cells(str(name), column) for name, column in flat.items()], header.to_pylist())
    texts = [header, *(column for column in body.columns if column.type == pa.string())]
    plain = not any(pc.any(pc.match_substring_regex(text.unique(), '["\t\r\n]')).as_py() for text in texts)
    options = csv.WriteOptions(
        include_header=not plain, batch_size=8192, delimiter="\t", quoting_style="none" if plain else "needed"
    )
    with replacing(path) as scratch, pa.output_stream(scratch, compression=None) as file:
        if plain:
            file.write(("\t".join(body.column_names) + "\n").encode())
        csv.write_csv(body, file, options)


def with_gene_column(table: pd.DataFrame) -> pd.DataFrame:
    """A result for each gene has the names in its index, and any other has row numbers there."""
    return table if table.index.dtype.kind == "i" else table.reset_index(names="gene", allow_duplicates=True)


def _cells(name: str, column: pd.Series) -> pa.Array:
    is_time = any(name == time or name.startswith(f"{time}_") for time in _TIMES)  # they must match the samples'
    rounds = column.dtype == np.float64 and not is_time
    return _inert(pa.array(_rounded(column.to_numpy()) if rounds else column, from_pandas=True))


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _rounded(values: Floats) -> Floats:
    """Arrow prints the shortest text that gives a number back, and has no option for fewer digits."""
    decimals = DIGITS - 1 - np.floor(np.log10(np.abs(values)))
    ordinary = (decimals >= 0) & (decimals < len(_EXACT_POWERS))
    scale = _EXACT_POWERS[np.where(ordinary, decimals, 0).astype(np.intp)]
    rounded = np.rint(values * scale) / scale
    extreme = ~ordinary & np.isfinite(decimals)
    rounded[extreme] = [float(f"{value:.{DIGITS}g}") for value in values[extreme].tolist()]
    return rounded


def _inert(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _inert(column.dictionary).take(column.indices)
    if column.type not in (pa.string(), pa.large_string()):
        return column
    text = column.cast(pa.string())
    if not pc.any(runs := pc.match_substring_regex(text, _FORMULA)).as_py():
        return text
    runs = pc.and_not(runs, pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
