"""Olink's long table of NPX values."""

import re
from dataclasses import replace

import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing, warn
from tsbridge.io.assemble import declare_source
from tsbridge.io.design_arguments import design_columns
from tsbridge.io.request import ReadRequest
from tsbridge.io.specimens import LongRows
from tsbridge.io.tables.cells import MISSING, fold
from tsbridge.io.tables.table import Table

from .long import pivot

_CONTROL_ASSAY = re.compile(r"\b(?:inc|det|ext|amp)\w* (?:ctrl|control)\b", re.I)
_CONTROL_WELL = re.compile(r"control[\W_]*sample|(?:sample|plate|neg\w*)[\W_]*(?:control|ctrl)|ipc(?![a-z])", re.I)
_PERHAPS_CONTROL = re.compile(r"control|ctrl|neg|blank|^[snp]c(?![a-z])", re.I)


def read(table: Table, request: ReadRequest) -> AnnData | None:
    places = [at for at in map(table.find, ("SampleID", "OlinkID", "Assay", "NPX")) if at is not None]
    if len(places) < 4:
        return None
    sample, assay, gene = (table.header[at] for at in (*places[:2], table.chosen(request.gene, "gene", places[2])))
    value = table.chosen(request.value, "value", places[3])
    decimal = table.decimal or ("," if "," in "".join(table.preview[value]) else ".")  # no NPX reaches 1,000
    body, used = replace(table, decimal=decimal).read([value]), design_columns(request.design)
    labels = table.named(body.labels[[at for at in body.labels if table.header[at]]], used)
    wells = _control_wells(labels, sample, request)
    assays = labels[_control_assays(labels, table.header[places[2]])][assay].unique()
    kept = ~(labels[sample].isin(wells) | labels[assay].isin(assays)).to_numpy()
    if not kept.any():
        raise TsbridgeError(f"{table.name} holds nothing but controls.")
    if wells:
        warn(f"{table.name}: left out control wells ({len(wells):,}): {listing(wells)}.")
    if len(assays):
        warn(f"{table.name}: left out control assays ({len(assays):,}).")
    if request.samples:
        request.samples = request.samples.without(wells, labels[sample].unique())
    known = [name for name in labels if name == sample or fold(name) in map(fold, used)]
    rows = LongRows(labels[kept].reset_index(drop=True), table.name, known, request.design, sample, gene)
    adata = pivot(body.values[0][kept], rows.named_by(assay))
    return declare_source(adata, "Olink", "as_is" if value == places[3] else None)


def _control_assays(labels: pd.DataFrame, assay: str) -> pd.Series:
    names = labels[assay]
    by_name = names.isin(list(filter(_CONTROL_ASSAY.match, names.unique())))
    return by_name | _column(labels, "AssayType").str.contains("ctrl", case=False)


def _control_wells(labels: pd.DataFrame, sample: str, request: ReadRequest) -> list[str]:
    """A name such as Control_1 may be a patient's, so it counts only if the sample has no time."""
    wells = labels.drop_duplicates(sample).set_index(sample)
    names, time = wells.index, str(request.design.get("time", "time"))
    timed = ~_column(wells, time).isin(MISSING).to_numpy()
    if request.samples and fold(time) not in map(fold, wells):
        sheet = request.samples.table
        blank = sheet.isna() | sheet.isin(MISSING)
        described = ~_column(blank, time) if fold(time) in map(fold, map(str, sheet)) else (~blank).sum(axis=1) > 1
        timed = replace(request.samples, table=sheet[described]).lists(names)
    kinds = _column(wells, "SampleType").map(fold)
    pattern = _PERHAPS_CONTROL if request.samples or timed.any() else _CONTROL_WELL
    suspect = names.str.contains(pattern) | names.str.match(_CONTROL_WELL) | (kinds == "control")
    return list(names[(suspect & ~timed) | kinds.str.match(".+control")])


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    """Empty if there is none."""
    return next((table[own] for own in table if fold(str(own)) == fold(name)), pd.Series("", table.index))
