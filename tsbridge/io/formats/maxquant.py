"""MaxQuant's `proteinGroups.txt`."""

import re

from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing
from tsbridge.io.request import ReadRequest
from tsbridge.io.tables.cells import fold
from tsbridge.io.tables.table import Table

from .mass_spec import as_intensities
from .wide import read_matrix

# In order of preference. Each has a column for each sample, and the last three also one for their total.
_QUANTITIES = ("LFQ intensity", "Reporter intensity corrected", "Ratio H/L normalized", "Intensity", "iBAQ")
_IDS = ("Protein IDs", "Majority protein IDs")
_NOTES = (*_IDS, "Protein names", "Gene names", "Peptides", "Razor + unique peptides", "Unique peptides")
_FLAGS = {
    "decoys": (("Reverse", "Decoy"), "REV__"),
    "contaminants": (("Potential contaminant", "Contaminant"), "CON__"),
    "proteins identified only by a modified site": (("Only identified by site",), ()),
}


def read(table: Table, request: ReadRequest) -> AnnData | None:
    if (ids := table.find(*_IDS)) is None:
        return None
    found = {name: columns for name in _QUANTITIES if (columns := _samples(table, name))}
    if not found:
        return None
    quantity = _choose(table, found, request)
    places = list(found[quantity])
    names = request.listed([list(found[quantity].values()), [table.header[at] for at in places]], table.name)
    flags = {kind: at for kind, (columns, _) in _FLAGS.items() if (at := table.find(*columns)) is not None}
    notes = {at for at in map(table.find, _NOTES) if at is not None}.union(flags.values())
    gene = table.chosen(request.gene, "gene", ids)
    adata = read_matrix(table, [places[at] for at in names], gene, list(names.values()), notes)
    unwanted = {kind: adata.var_names.str.startswith(prefix) for kind, (_, prefix) in _FLAGS.items()}
    unwanted |= {kind: (adata.var.pop(table.header[at]) == "+").to_numpy() for kind, at in flags.items()}
    return as_intensities(adata, f"MaxQuant {quantity}", table.name, unwanted)


def _samples(table: Table, quantity: str) -> dict[int, str]:
    """R writes the spaces as full stops. A reporter channel may have a total, besides one column an experiment."""
    pattern = re.compile(re.sub(r"\W", r"[\\W_]", quantity) + r"[ ._](?!peptides$)(.+)", re.I)
    names = {at: match[1] for at, name in enumerate(table.header) if (match := pattern.fullmatch(name))}
    known = set(names.values())  # SILAC has each label's share of a sample beside the total
    names = {at: name for at, name in names.items() if not (re.match(r"[LMH][ .]", name) and name[2:] in known)}
    by_experiment = {at: name for at, name in names.items() if not name.isdigit()}
    return by_experiment if by_experiment and quantity.startswith("Reporter") else names


def _choose(table: Table, found: dict[str, dict[int, str]], request: ReadRequest) -> str:
    """The quantity that is asked for, or whose columns the table of samples names in full, or else the best."""
    if request.value is not None:
        for quantity in found:
            if fold(quantity) == fold(request.value):
                return quantity
        raise TsbridgeError(f"{table.name} has no quantity {request.value!r}, only {listing(found)}.")
    listed = request.samples.lists(table.header) if request.samples else None
    return max(found, key=lambda quantity: 0 if listed is None else listed[list(found[quantity])].sum())
