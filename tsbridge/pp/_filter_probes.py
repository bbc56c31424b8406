import logging

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.expression import get_matrix
from tsbridge._adata.options import copy_of
from tsbridge._adata.record import update_record
from tsbridge._errors import TsbridgeError, listing, warn
from tsbridge._types import Bools
from tsbridge.io.tables.cells import MISSING
from tsbridge.io.tables.columns import named_column, usual_column

# Affymetrix, the ERCC spike-ins, Agilent, and GEO's mark in a data set.
_CONTROL = r"AFFX[-_]|ERCC-\d{5}|DarkCorner|GE_BrightCorner|NegativeControl|\([-+]\)(?:E1A|3xSLv|eQC)|--Control"
_EST = r"(?:\S*\d\S*\s+)?(?:ESTs?(?:$|[\s,;])|(?i:expressed sequence tag|transcribed (?:locus|sequence)))"
_GENBANK = r"(?:[A-Z]\d{5}|[A-Z]{2}\d{6})$"
_SYMBOL = ("genesymbol", "symbol", "genesymbols", "prgenesymbol", "identifier")
_DESCRIPTION = ("genetitle", "description", "genedescription", "definition")


@each_cell_type
def filter_probes(
    adata: AnnData,
    *,
    controls: bool = True,
    unannotated: bool = True,
    calls: str | pd.DataFrame | None = None,
    symbol: str | None = None,
    description: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Remove the probes of an array that cannot be discoveries, as Liu et al. (2005) do.

    None of these filters looks at time, so they do not bias later tests.

    Parameters
    ----------
    adata
        Samples x probes.
    controls
        Remove Affymetrix, Agilent and ERCC control probes.
    unannotated
        Remove ESTs, and probes whose gene symbol is empty or only a GenBank accession.
    calls
        Detection calls, to remove probes that are absent on every array: ``"P"``, ``"M"`` and ``"A"``, or
        True for present. Either the name of a layer, or a table of probes x samples, matched by name.
    symbol, description
        The columns of ``.var`` with gene symbols and descriptions, if their names are unusual.
    copy
        Return a filtered copy and leave ``adata`` as it is.

    Returns
    -------
    Subsets ``adata``, and writes the number removed by each filter to ``.uns["tsbridge"]["filter"]``.
    """
    symbols = _annotation(adata.var, symbol, "symbol", _SYMBOL)
    descriptions = _annotation(adata.var, description, "description", _DESCRIPTION)
    marks = {}
    if controls:
        marks["control"] = _controls(adata.var)
    if unannotated:
        marks["unannotated"] = _unannotated(adata.n_vars, symbols, descriptions)
    if calls is not None:
        marks["absent"] = _absent(adata, calls)
    removed, counts = np.zeros(adata.n_vars, dtype=bool), {}
    for reason, marked in marks.items():
        counts[reason] = int(np.count_nonzero(marked & ~removed))
        removed |= marked
    summary = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
    if removed.all():
        raise TsbridgeError(f"The filters would remove every probe ({summary}).")
    if copy:
        adata = copy_of(adata[:, ~removed])
    elif adata.isbacked:
        raise TsbridgeError("A backed AnnData cannot lose probes. Open it with tsb.read(path, backed=True).")
    else:
        adata._inplace_subset_var(~removed)  # what scanpy's filters use
    update_record(adata, "filter", counts)
    logging.getLogger("tsbridge").info("filter_probes: removed %s; %s left", summary, f"{adata.n_vars:,}")
    return adata if copy else None


def _annotation(var: pd.DataFrame, name: str | None, option: str, usual: tuple[str, ...]) -> pd.Series | None:
    header = list(map(str, var.columns))
    at = usual_column(header, usual) if name is None else named_column(header, name, option, ".var")
    return None if at is None else _text(var.iloc[:, at])


def _text(column: pd.Series) -> pd.Series:
    return column.astype(str).str.strip().where(column.notna(), "")


def _controls(var: pd.DataFrame) -> Bools:
    control = np.array(var.index.str.match(_CONTROL), dtype=bool)
    if "IDENTIFIER" in var:
        control |= _text(var["IDENTIFIER"]).str.match(_CONTROL).to_numpy(dtype=bool)
    if (at := usual_column(list(map(str, var.columns)), ["controltype"])) is not None:
        control |= _text(var.iloc[:, at]).isin(["1", "-1", "1.0", "-1.0", "pos", "neg"]).to_numpy()
    return control


def _unannotated(n_probes: int, symbols: pd.Series | None, descriptions: pd.Series | None) -> Bools:
    marked = np.zeros(n_probes, dtype=bool)
    if symbols is not None:
        nameless = symbols.isin([*MISSING, "---", "-"]) | symbols.str.match(f"{_GENBANK}|{_EST}")
        marked |= nameless.to_numpy(dtype=bool)
    if descriptions is not None:
        marked |= descriptions.str.match(_EST).to_numpy(dtype=bool)
    if symbols is None and descriptions is None:
        warn("filter_probes: .var has no gene symbols or descriptions, so no probe is removed for lacking a gene.")
    return marked


def _absent(adata: AnnData, calls: str | pd.DataFrame) -> Bools:
    if isinstance(calls, pd.DataFrame):
        calls = calls.rename(index=str, columns=str)
        if calls.index.has_duplicates or calls.columns.has_duplicates:
            raise TsbridgeError("The table of calls repeats the name of a probe or a sample.")
        if lacking := [*adata.var_names.difference(calls.index), *adata.obs_names.difference(calls.columns)]:
            raise TsbridgeError(f"The table of calls, probes x samples, lacks {listing(lacking)}.")
        values = calls.loc[adata.var_names, adata.obs_names].to_numpy().T
    else:
        values = np.asarray(get_matrix(adata, calls))
    codes, labels = pd.factorize(values.ravel())
    meanings = {"A": True, "ABSENT": True, "FALSE": True, "0": True, "0.0": True}
    meanings |= dict.fromkeys(["P", "PRESENT", "M", "MARGINAL", "TRUE", "1", "1.0"], False)
    words = [str(label).strip().upper() for label in labels]
    if strange := [word for word in words if word not in meanings]:
        raise TsbridgeError(f"Detection calls are P, M and A, or True and False, and not {listing(strange)}.")
    # A missing call, code -1, is no evidence of presence.
    return np.array([*(meanings[word] for word in words), True])[codes].reshape(values.shape).all(axis=0)
