"""Any supported file to an AnnData."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing, require_choice

from .annotation import annotate_genes
from .design import design_columns, given_design, settle_design
from .formats.gct import read_gct
from .formats.gds import declare_subsets, read_gds
from .formats.h5ad import read_anndata
from .formats.series_matrix import read_series_matrix
from .formats.wide import read_delimited
from .per_sample import join_samples
from .samples import Samples
from .tables.header import find_table, open_table

File: TypeAlias = str | PathLike[str]


@dataclass(frozen=True)
class _Request:
    samples: Samples | None
    design: Mapping[str, Any]
    sheet: str | None
    decimal: str | None
    gene: str | None
    value: str | None
    sample_column: str | None
    layer: str | None
    backed: bool
    own_design: bool


def read(
    path: File | Sequence[File],
    samples: File | pd.DataFrame | None = None,
    *,
    genes: File | None = None,
    pattern: str | None = None,
    since: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    gene: str | None = None,
    value: str | None = None,
    sample_column: str | None = None,
    layer: str | None = None,
    backed: bool = False,
    **design: Any,
) -> AnnData:
    r"""Read expression values and declare their design.

    Parameters
    ----------
    path
        A delimited or Excel table (genes x samples, samples x genes, or one row a measurement), a GEO
        data set or series matrix, GCT, featureCounts output, ``.h5ad``, ``.zarr`` or ``.rds``. Text may
        be gzipped. A list of tables with the same genes is joined.
    samples
        A table with one row for each sample, matched by name.
    genes
        A table of annotation for ``.var``, with the genes' names in its first column.
    pattern
        A regular expression whose named groups become columns of ``.obs``, such as
        ``r"(?P<subject>\w+)_(?P<time>\d+h)"``. It is tried on the samples' names, then on their titles.
        Groups called ``time``, ``subject``, ``group`` or ``technical`` take that role.
    since
        Where times are dates and subjects start on different ones: count from the first date of the
        ``"study"``, or of each ``"subject"``.
    sheet
        The sheet of a workbook, if several hold a table.
    decimal
        ``"."`` or ``","``, if the file leaves it in doubt.
    gene, value, sample_column
        The columns of gene names and, in a long table, of values and of sample names, if their names are unusual.
    layer
        The layer of an ``.h5ad`` or zarr store, or the assay of an ``.rds``, that becomes ``X``.
    backed
        Leave ``X`` and the layers of an ``.h5ad`` or zarr store on disk, as Dask arrays.
    **design
        ``time``, ``subject``, ``group`` and the other arguments of :func:`tsbridge.pp.setup`. Without
        ``time``, they are added to the file's own design, if it has one.

    Returns
    -------
    Samples x genes.
    """
    require_choice("decimal", decimal, (None, ".", ","))
    design = given_design(design)
    paths = [_path(item) for item in ([path] if isinstance(path, str | PathLike) else path)]
    if not paths:
        raise TsbridgeError("There is no file to read.")
    where = paths[0].name if len(paths) == 1 else f"the {len(paths)} files"
    try:
        listed = _samples(samples, design, decimal)
        own_design = "time" not in design and "?P<time>" not in (pattern or "")
        request = _Request(listed, design, sheet, decimal, gene, value, sample_column, layer, backed, own_design)
        parts = [_read_file(item, request) for item in paths]
        adata = parts[0] if len(parts) == 1 else join_samples(parts, [item.name for item in paths])
        if genes is not None:
            annotate_genes(adata, _path(genes))
    except OSError as error:
        raise TsbridgeError(f"Cannot read {error.filename or where}: {error.strerror or error}.") from error
    except MemoryError:
        raise TsbridgeError(
            f"There is not enough memory to read {where}. An .h5ad file or a zarr store can stay on disk "
            "(backed=True, --backed)."
        ) from None
    if listed:
        adata.obs = listed.join(adata.obs, where)
    elif "time" in design and pattern is None and not len(adata.obs.columns):
        raise TsbridgeError(
            f"{where} has no column {design['time']!r}. Give a table of samples (samples=, --samples), or a "
            f"pattern that finds the times in names such as {listing(adata.obs_names[:2])}."
        )
    settle_design(adata, design, pattern, since)
    return adata


def _path(file: File) -> Path:
    path = Path(file).expanduser()
    if not path.exists():
        raise TsbridgeError(f"There is no file {path}.")
    return path


def _samples(
    samples: File | pd.DataFrame | None, design: Mapping[str, Any], decimal: str | None
) -> Samples | None:
    if isinstance(samples, pd.DataFrame):
        return Samples(samples, "the sample table")
    return None if samples is None else Samples.read(_path(samples), design_columns(design), decimal)


def _read_file(path: Path, request: _Request) -> AnnData:
    if path.is_dir() or path.suffix.lower() == ".h5ad":
        return read_anndata(path, request.layer, backed=request.backed)
    if request.backed:
        raise TsbridgeError(f"backed=True is for .h5ad and zarr, and {path.name} is neither.")
    if path.suffix.lower() == ".rds":
        from .formats.rds import read_rds

        return read_rds(path, request.layer)
    if request.layer is not None:
        raise TsbridgeError(f"layer= is for .h5ad, zarr and .rds, and {path.name} has no layers.")
    known = request.samples.possible_names() if request.samples else design_columns(request.design)
    with open_table(path, known, request.sheet) as text:
        start = "\n".join(text.peek(3)).lstrip()[:40]
        if re.match(r"#1\.[23]\b", start):
            return read_gct(text, request.decimal)
        if start.startswith(("!Series_", "!Sample_")):
            return read_series_matrix(text)
        if re.match(r"\^(database|dataset|series|platform|sample|annotation)", start, re.I):
            adata = read_gds(text)
            if request.own_design:
                declare_subsets(adata, text.name, request.design.get("group"))
            return adata
        table = find_table(text, known, request.decimal)
        return read_delimited(
            table, request.samples, request.design, request.gene, request.value, request.sample_column
        )
