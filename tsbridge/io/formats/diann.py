"""DIA-NN's matrices of protein groups, genes and precursors."""

import re
from pathlib import PureWindowsPath

from anndata import AnnData

from tsbridge._errors import TsbridgeError
from tsbridge.io.request import ReadRequest
from tsbridge.io.tables.cells import could_be_values, fold
from tsbridge.io.tables.table import Table

from .mass_spec import as_intensities
from .wide import read_matrix

_NOTES = (
    *("proteingroup", "proteinids", "proteinnames", "genes", "firstproteindescription", "nsequences"),
    *("nproteotypicsequences", "proteotypic", "precursorcharge"),
)
_CONTAMINANT = "cRAP-|Cont_|CON__"
_RUN = re.compile(r"(\.(raw|d|mzml|wiff|dia))+$", re.I)


def read(table: Table, request: ReadRequest) -> AnnData | None:
    header, gene = table.header, table.find("Precursor.Id", "Protein.Group", "Genes")
    if None not in (table.find("Run"), table.find("Precursor.Id")) and request.value is None:
        raise TsbridgeError(f"{table.name} is DIA-NN's main report. Read the pg_matrix.tsv that is beside it.")
    if gene is None or table.find("Run", "File.Name", "sample") is not None:
        return None
    notes = {at for at, name in enumerate(header) if fold(name) in _NOTES or not name}
    runs = [at for at in range(len(header)) if at not in notes and could_be_values(table.preview[at])]
    files = [header[at] for at in runs]
    if not runs or (table.find("Protein.Group") is None and not all(map(_RUN.search, files))):
        return None
    stems = [_RUN.sub("", PureWindowsPath(file).name) for file in files]
    namings = [stems, files, [PureWindowsPath(file).name for file in files]]
    names = request.listed([naming for naming in namings if len(set(naming)) == len(files)] or [files], table.name)
    gene, others = table.chosen(request.gene, "gene", gene), set(range(len(header))) - set(runs)
    adata = read_matrix(table, [runs[at] for at in names], gene, list(names.values()), others)
    return as_intensities(adata, "DIA-NN", table.name, {"contaminants": adata.var_names.str.match(_CONTAMINANT)})
