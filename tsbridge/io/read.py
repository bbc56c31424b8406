"""Any supported file to an AnnData."""

import glob
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from anndata import AnnData
from pyarrow import ArrowInvalid

from tsbridge._adata.cell_types import each_cell_type, unpacked
from tsbridge._errors import TsbridgeError, listing, require_choice, warn

from .assemble import declare_source
from .design_arguments import design_columns, given_design, settle_design
from .formats import diann, gds, maxquant, olink, rds, series_matrix
from .formats.gct import read_gct
from .formats.h5ad import is_anndata, is_zarr, read_anndata
from .formats.star import STRANDS
from .formats.wide import read_table
from .gene_annotation import annotate_genes
from .per_sample import files_in, join_samples, read_per_sample, recognise
from .request import ReadRequest
from .sample_table import SampleTable
from .tables.cells import decimal_mark, fold
from .tables.header import find_table, frame_table, open_table
from .tables.table import Table
from .transcripts import TranscriptMap

File: TypeAlias = str | PathLike[str]


def read(
    path: File | Sequence[File],
    samples: File | pd.DataFrame | None = None,
    *,
    genes: File | None = None,
    only_listed: bool = False,
    tx2gene: File | pd.DataFrame | Mapping[str, str] | None = None,
    strand: str | None = None,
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
) -> AnnData | dict[str, AnnData]:
    r"""Read expression values and declare their design.

    Parameters
    ----------
    path
        A delimited or Excel table (genes x samples, samples x genes, or one row a measurement); an export of
        MaxQuant, DIA-NN or Olink; a GEO data set or series matrix; GCT; ``.h5ad``, zarr, ``.rds`` or ``.RData``.
        Or a list, a folder or a wildcard of files from salmon, kallisto, RSEM, HTSeq, STAR or featureCounts.
        Text may be compressed.
    samples
        A table with one row for each sample or lane, or a GEO series matrix. Samples are matched by name.
    genes
        A table of annotation for ``.var``, with the genes' names in its first column.
    only_listed
        Read the samples that both the values and ``samples`` have, and say which were left out.
    tx2gene
        A table or a dict that gives each transcript's gene. Transcripts are summed as tximport does.
    strand
        For STAR: ``"forward"``, ``"reverse"`` or ``"unstranded"``. By default the counts decide.
    pattern
        A regular expression whose named groups become columns of ``.obs``, such as
        ``r"(?P<subject>\w+)_(?P<time>\d+h)"``. It is tried on the samples' names, then on their titles.
        Groups called ``time``, ``subject``, ``group`` or ``technical`` take that role.
    since
        Where times are dates and subjects start on different ones: count from the first date of the
        ``"study"``, or of each ``"subject"``.
    sheet
        The sheet of a workbook, or the object of an R workspace, if there are several.
    decimal
        ``"."`` or ``","``, if the file leaves it in doubt.
    gene, value, sample_column
        The columns of gene names and, in a long table, of values and of sample names, if their names are
        unusual. For MaxQuant, ``value`` is the quantity, such as ``"iBAQ"``.
    layer
        The layer of an ``.h5ad`` or zarr store, or the assay of an ``.rds``, that becomes ``X``.
    backed
        Leave ``X`` and the layers of an ``.h5ad`` or zarr store on disk, as Dask arrays.
    **design
        ``time``, ``subject``, ``group`` and the other arguments of :func:`tsbridge.pp.setup`. Without
        ``time``, they are added to the file's own design, if it has one.

    Returns
    -------
    Samples x genes, or a dict of them from a file that holds a study of several cell types.

    Notes
    -----
    **Sample names** may be in any column of ``samples``; if two columns hold them in different orders, call one
    ``sample``. Where no two names would become alike, ``001`` matches ``X001`` and ``1``, and
    ``a/Aligned.out.bam`` matches ``a``. Rows for a sample's lanes are merged, unless a design column differs.
    Unused rows and columns do not matter. With ``only_listed``, up to 50 unlisted columns of numbers, such as
    m/z, are kept in ``.var``. A ``pattern`` that takes part of a number as the time is refused.

    **One file for each sample.** The name is the file's, without endings such as ``.counts.txt``, or that of the
    nearest folder that differs. The table may omit an ending that all share, give either part of ``GSM123456_a``,
    or give whole words, as ``WT_1`` for ``WT_1_S3_L001``. STAR's strand is forward if 80% of stranded reads are,
    reverse at 20% or less, and unstranded at 40% to 60%; otherwise name it.

    **Transcripts.** ``tx2gene`` needs no header, prefers a gene's ID to its name, and also sums a ready matrix or
    RSEM's isoforms. Versions and GENCODE's text after ``|`` are ignored if names then match better. The layer
    ``avgTxLength`` gets each gene's mean effective length, weighted by abundance.

    **Proteomics.** MaxQuant's value is the first of LFQ intensity, Reporter intensity corrected, Ratio H/L
    normalized, Intensity and iBAQ. DIA-NN's contaminants start with ``cRAP-``, ``Cont_`` or ``CON__``. An Olink
    well is a control if ``SampleType`` says so, or if it is named like one and has no time. A protein on two
    Olink panels is two assays, such as ``IL6_OID00482``.

    **Samples in rows** are recognised by the names in ``samples``, or by the time column. Each column of numbers
    is a gene, except the design and traits such as age. An analyte with such a name, like ``AGE``, is also a gene
    if it varies within subjects or, without subjects, is in capitals. In a workbook, the sheet whose header fits
    best is read, and another may hold the samples.

    **Repeated rows**, with samples in rows or in a long table:

    - One sample at one time: averaged with a notice, or refused if a column such as a treatment splits them.
    - One gene and time: a column that tells the samples apart names them. Without one they are independent
      replicates, for up to 20 genes; more are refused, since they could not be normalised.
    - One gene and sample: a column of probes makes each probe a feature.

    Repeated gene names become ``A`` and ``A-1``. A row of times among the genes, a word in a numeric covariate,
    and ``IL6`` beside ``il6`` in a long table, never in one sample, are refused.
    """
    require_choice("decimal", decimal, (None, ".", ","))
    require_choice("strand", strand, (None, *STRANDS))
    design = given_design(design)
    if only_listed and samples is None:
        raise TsbridgeError("only_listed needs a table of samples (samples=, --samples).")
    others = [_path(file) for file in (samples, genes, tx2gene) if isinstance(file, str | PathLike)]
    items = [path] if isinstance(path, str | PathLike) else path
    paths = [file for item in items for file in _files(item, others, transcripts=tx2gene is not None)]
    if not paths:
        raise TsbridgeError("There is no file to read.")
    where = paths[0].name if len(paths) == 1 else f"the {len(paths)} files"
    try:
        listed = None if samples is None else _samples(samples, design_columns(design), decimal, only_listed)
        request = ReadRequest(listed, design, sheet, decimal, gene, value, sample_column, strand, layer, backed)
        mapping = _path(tx2gene) if isinstance(tx2gene, str | PathLike) else tx2gene
        adata = _read_files(paths, request, None if mapping is None else TranscriptMap.read(mapping), where)
        members = unpacked(adata)
        if genes is not None:
            each_cell_type(annotate_genes)(members or adata, _path(genes))
    except OSError as error:
        raise TsbridgeError(f"Cannot read {error.filename or where}: {error.strerror or error}.") from error
    except MemoryError:
        raise TsbridgeError(
            f"There is not enough memory to read {where}. An .h5ad file or a zarr store can stay on disk "
            "(backed=True, --backed)."
        ) from None
    if members:
        if request.samples:
            raise TsbridgeError(f"{where} holds several cell types, whose sample tables are inside it.")
        if design or pattern:
            each_cell_type(settle_design)(members, design, pattern, since)
        return members
    if request.samples:
        if not (kept := request.samples.select(adata.obs_names, where)).all():
            adata = adata[kept].copy()
        adata.obs = request.samples.join(adata.obs, where)
    elif "time" in design and pattern is None and not len(adata.obs.columns):
        raise TsbridgeError(
            f"{where} has no column {design['time']!r}. Give a table of samples (samples=, --samples), or a "
            f"pattern that finds the times in names such as {listing(adata.obs_names[:2])}."
        )
    if request.has_subsets and "time" in adata.obs and "time" not in design and "?P<time>" not in (pattern or ""):
        try:
            settle_design(adata, gds.subset_design(adata, design), pattern, since)
        except TsbridgeError as error:
            if design or pattern:
                raise
            warn(f"{where}: no design is declared, because its subsets do not give one. {error}")
    else:
        rows = request.samples.rows(adata.obs_names) if request.samples else None
        settle_design(adata, design, pattern, since, rows)
    return adata


def _path(file: File) -> Path:
    path = Path(file).expanduser()
    if not path.exists():
        raise TsbridgeError(f"There is no file {path}.")
    return path


def _files(item: File, others: Sequence[Path], *, transcripts: bool) -> list[Path]:
    matches = [] if Path(item).exists() else sorted(glob.glob(str(Path(item).expanduser())))  # noqa: PTH207
    paths = list(map(_path, matches or [str(Path(item))]))
    found = (files_in(x, others, transcripts=transcripts) if x.is_dir() and not is_zarr(x) else [x] for x in paths)
    return [file for files in found for file in files]


def _samples(source: File | pd.DataFrame, used: list[str], decimal: str | None, only_listed: bool) -> SampleTable:
    if isinstance(source, pd.DataFrame):
        return SampleTable(source, "the sample table", used=used, only_listed=only_listed)
    if rds.is_r_file(path := _path(source)):
        return replace(_samples(rds.read_r_samples(path), used, decimal, only_listed), where=path.name)
    with open_table(path, used) as text:
        if series_matrix.START.match("".join(text.peek(1))):
            return SampleTable(
                series_matrix.read_preamble(text)[1], text.name, True, used, only_listed, study_wide=True
            )
        table = find_table(text, used)
        cells = table.read_text([*used, "sample"])
    if decimal is None and table.delimiter == ";":
        for name in (name for name in cells if fold(name) in map(fold, used)):
            decimal_mark(cells[name], ";", text.name)  # refuses a time of 1.440
    return SampleTable(cells, text.name, True, used, only_listed)


def _read_files(
    paths: Sequence[Path], request: ReadRequest, transcripts: TranscriptMap | None, where: str
) -> AnnData:
    parts: list[AnnData] = []
    for path in paths:
        if (part := _read_file(path, request, len(paths))) is None:
            return read_per_sample(paths, request, transcripts)
        parts.append(part)
    adata = parts[0] if len(parts) == 1 else join_samples(parts, paths, request)
    return adata if transcripts is None else transcripts.summed(adata, where)


def _read_file(path: Path, request: ReadRequest, n_files: int) -> AnnData | None:
    """None for the file of one sample, which is read together with its fellows."""
    if is_anndata(path):
        return read_anndata(path, request.layer, backed=request.backed)
    if request.backed:
        raise TsbridgeError(f"backed=True is for .h5ad and zarr, and {path.name} is neither.")
    if rds.is_r_file(path):
        held = rds.read_r(path, request.layer, request.sheet)
        return held if isinstance(held, AnnData) else _read_table(frame_table(held, path.name), request)
    if request.layer is not None:
        raise TsbridgeError(f"layer= is for .h5ad, zarr and .rds, and {path.name} has no layers.")
    if path.suffix.lower() == ".parquet":
        try:
            return _read_table(frame_table(pd.read_parquet(path), path.name), request)
        except ArrowInvalid as error:
            raise TsbridgeError(f"{path.name} is cut short or damaged: {error}") from None
    with open_table(path, request.known, request.sheet) as text:
        text.name = text.name.replace(path.name, str(path)) if n_files > 1 else text.name
        start = "\n".join(text.peek(3)).lstrip()[:40]
        if re.match(r"#1\.[23]\b", start):
            return read_gct(text, request.decimal)
        if series_matrix.START.match(start):
            return series_matrix.read_series_matrix(text)
        if gds.START.match(start):
            request.has_subsets = True
            return gds.read_gds(text)
        table = find_table(text, request.known, request.decimal)
        if recognise(table, request, n_files):
            return None
        adata = _read_table(table, request)
        return (
            declare_source(adata, "featureCounts", "counts")
            if start.startswith("# Program:featureCounts")
            else adata
        )


def _read_table(table: Table, request: ReadRequest) -> AnnData:
    for module in (maxquant, diann, olink):
        if (adata := module.read(table, request)) is not None:
            return adata
    return read_table(table, request)
