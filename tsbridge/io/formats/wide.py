"""A table with genes in rows and samples in columns."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing, warn
from tsbridge.io.assemble import assemble
from tsbridge.io.request import ReadRequest
from tsbridge.io.sample_table import SampleTable, bam_name
from tsbridge.io.tables.cells import could_be_values, fold, mostly_numbers, resembles_number, typed
from tsbridge.io.tables.columns import COUNTERS, GENE, VALUE, describes_genes
from tsbridge.io.tables.table import Body, Table

from .long import read_by_rows

_MOST_UNLISTED_KEPT = 50


def read_table(table: Table, request: ReadRequest) -> AnnData:
    """Unless it turns out to have its samples down the side."""
    header, preview = table.header, table.preview
    samples, design, gene = request.samples, request.design, request.gene
    listed = set(np.flatnonzero(samples.lists(header)).tolist()) if samples else set()
    listed -= {at for at in listed if not header[at]}
    if not listed and (request.value or request.sample_column or _has_samples_in_rows(table, samples, design)):
        return read_by_rows(table, request)
    if not listed and lacks_header(table, range(1, len(header))) and gene is None:
        raise TsbridgeError(
            f"{table.name} seems to have no header: its first row is {listing(header, 3)}. Add a row of "
            "sample names or, if that is one, call its first column 'gene'."
        )
    named = table.chosen(gene, "gene", None)
    if named is None and not listed and fold(header[-1]) in GENE and not _names_genes(header[0]):
        named = len(header) - 1
    numeric = [
        at
        for at, name in enumerate(header)
        if at in listed or (at != (named or 0) and _is_sample(name, preview[at], all_listed=bool(listed)))
    ]
    if named is None:
        named = _gene_column(table, sorted(set(range(len(header))).difference(numeric)))
    if gene is None and not listed:
        _require_gene_names(table, named)
    _refuse_design_rows(table, named, design)
    names, notes = _short([header[at] for at in numeric]), set(range(len(header))).difference(numeric)
    if samples and listed:
        names = pd.Index(samples.likeliest([names, [header[at] for at in numeric]]))
        kept = samples.select(names, table.name)
        unlisted = set(np.compress(~kept, numeric).tolist())
        notes |= unlisted if len(unlisted) <= _MOST_UNLISTED_KEPT else set()  # a few may well be annotation
        numeric, names = np.compress(kept, numeric).tolist(), names[kept]
    return _without_counters(read_matrix(table, numeric, named, names, notes), table.name)


def read_matrix(
    table: Table,
    numeric: Sequence[int],
    gene: int = 0,
    names: Sequence[str] | None = None,
    notes: Collection[int] | None = None,
) -> AnnData:
    """The columns at `notes` go to `.var`: by default, all that are neither `numeric` nor the genes' names."""
    body = table.read(numeric, None if notes is None else [gene, *sorted(set(notes) - {gene})])
    obs = pd.DataFrame(index=_short([table.header[at] for at in numeric]) if names is None else names)
    return assemble(body.values, obs, gene_table(table, body, gene), table.name)


def gene_table(table: Table, body: Body, gene: int) -> pd.DataFrame:
    notes = table.named(body.labels[[at for at in body.labels if at != gene and table.header[at]]])
    return typed(notes, gaps=False).set_axis(pd.Index(body.labels[gene]))


def lacks_header(table: Table, numeric: Sequence[int]) -> bool:
    return all(resembles_number(table.header[at]) for at in numeric) and not _names_genes(table.header[0])


def _short(names: Sequence[str]) -> pd.Index:
    short = pd.Index(list(map(bam_name, names)))
    return short if short.is_unique else pd.Index(names)


def _is_sample(name: str, cells: Sequence[str], *, all_listed: bool) -> bool:
    """A column of numbers that the sample table lacks counts too, so that it is reported and not lost."""
    if describes_genes(name):
        return False
    return mostly_numbers(cells) or (bool(name) and not all_listed and could_be_values(cells))


def _has_samples_in_rows(table: Table, samples: SampleTable | None, design: Mapping[str, Any]) -> bool:
    if table.find(*VALUE, "time", str(design.get("time", "time"))) is not None:
        return True
    sides = (*table.preview[:3], table.preview[-1])
    return bool(samples and fold(table.header[0]) not in GENE and any(samples.are_in_rows([], x) for x in sides))


def _names_genes(column: str) -> bool:
    return describes_genes(column) or fold(column) in ("name", "") or fold(column).endswith("id")


def _are_row_numbers(cells: Sequence[str]) -> bool:
    """Whether a column only numbers the rows."""
    return any(cells == [str(row + first) for row in range(len(cells))] for first in (0, 1))


def _are_fractions(cells: Sequence[str]) -> bool:
    return all(map(resembles_number, cells)) and not all(map(str.isdigit, cells))


def _gene_column(table: Table, labelled: Sequence[int]) -> int:
    preview = table.preview
    if not labelled:
        raise TsbridgeError(f"{table.name} has no column of gene names.")
    usual = table.find(*GENE, taken=set(range(len(table.header))) - set(labelled))
    measured = usual and not _names_genes(table.header[0]) and _are_fractions(preview[0])  # m/z, say
    if (
        labelled[0] == 0
        and any(preview[0])
        and (table.header[0] or not _are_row_numbers(preview[0]))
        and not measured
    ):
        return 0
    return next((at for at in labelled if any(preview[at])), labelled[0]) if usual is None else usual


def _require_gene_names(table: Table, gene: int) -> None:
    """In a table of numbers alone, the first sample would be lost as names."""
    name, cells = table.header[gene], table.preview[gene]
    if not _names_genes(name) and _are_fractions(cells):
        raise TsbridgeError(
            f"{table.name} seems to have no gene names: column {name!r} holds {listing(cells[:3])}. "
            f"Add a column of names or, if these are names, pass gene={name!r}."
        )


def _refuse_design_rows(table: Table, gene: int, design: Mapping[str, Any]) -> None:
    """A second header of times would be tested as a gene, and found to change."""
    for cell in table.preview[gene][:5]:
        if fold(cell) in ("time", "timepoint", fold(str(design.get("time", "time")))):
            raise TsbridgeError(
                f"{table.name} has a row {cell!r} among its genes. Remove it, and give the times in a "
                "table of samples (samples=, --samples)."
            )


def _without_counters(adata: AnnData, where: str) -> AnnData:
    """Rows that are no genes would distort library sizes."""
    counter = adata.var_names.isin(COUNTERS)
    if not counter.any():
        return adata
    warn(f"{where}: left out rows that are not genes: {listing(adata.var_names[counter])}.")
    return adata[:, ~counter].copy()
