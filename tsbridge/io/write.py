"""An AnnData to a file, by suffix."""

from os import PathLike
from pathlib import Path

from tsbridge._adata.cell_types import Study
from tsbridge._errors import TsbridgeError
from tsbridge._files import saving


def write(adata: Study, path: str | PathLike[str]) -> None:
    """Save the data and its results. A failed call leaves an earlier file as it was.

    Parameters
    ----------
    adata
        It is not changed. A dict of cell types is saved as one file, and :func:`tsbridge.read` gives it back.
    path
        ``.h5ad`` keeps everything, in encodings that R's readers know. ``.rds`` is a
        SummarizedExperiment. ``.xlsx`` has one sheet for each result, and no expression values.

    Notes
    -----
    In ``.h5ad``, dates become text, ``/`` in a name becomes ``_``, and an entry of ``.uns`` that cannot be stored
    is left out with a notice. In ``.xlsx``, numbers have 16 digits, names such as ``SEPT2`` and ``=x`` stay text,
    a table past 1,048,575 rows continues on another sheet, and genes of low expression have no contrasts.
    """
    path = Path(path).expanduser()
    match path.suffix.lower():
        case ".h5ad":
            from .formats.h5ad_writer import write_h5ad as writer
        case ".rds":
            from .formats.rds import write_rds as writer
        case ".xlsx":
            from .formats.xlsx import write_workbook as writer
        case _:
            raise TsbridgeError(f"Cannot write {path.name}: the name must end in .h5ad, .rds or .xlsx.")
    with saving(path) as scratch:
        writer(adata, scratch)
