"""Result tables as tab-separated text."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from tsbridge._files import replacing


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a result with its genes as the first column."""
    with replacing(path) as scratch:
        flat = table if isinstance(table.index, pd.RangeIndex) else table.reset_index(names="gene")
        csv.write_csv(pa.Table.from_pandas(flat, preserve_index=False), scratch, csv.WriteOptions(delimiter="\t"))
