"""Result tables as tab-separated text."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tsbridge._files import replacing

_FORMULA = r"(?s)^\s*(?:[=@]|[-+].*[\pL\pN])"
_NUMBER = r"^[-+][0-9.]+(?:e[-+]?[0-9]+)?$"


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Numbers keep every digit, and a missing value is an empty cell.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    flat = with_gene_column(table)
    header = _inert(pa.array(list(map(str, flat.columns))))
    body = pa.table([_inert(pa.array(column, from_pandas=True)) for _, column in flat.items()], header.to_pylist())
    texts = [header, *(column for column in body.columns if column.type == pa.string())]
    plain = not any(pc.any(pc.match_substring_regex(text.unique(), '["\t\r\n]')).as_py() for text in texts)
    options = csv.WriteOptions(
        include_header=not plain, delimiter="\t", quoting_style="none" if plain else "needed"
    )
    with replacing(path) as scratch, pa.output_stream(scratch, compression=None) as file:
        if plain:
            file.write(("\t".join(body.column_names) + "\n").encode())
        csv.write_csv(body, file, options)


def with_gene_column(table: pd.DataFrame) -> pd.DataFrame:
    """A result for each gene has the names in its index, and any other has row numbers there."""
    return table if table.index.dtype.kind == "i" else table.reset_index(names="gene", allow_duplicates=True)


def _inert(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _inert(column.dictionary).take(column.indices)
    if column.type not in (pa.string(), pa.large_string()):
        return column
    text = column.cast(pa.string())
    runs = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
