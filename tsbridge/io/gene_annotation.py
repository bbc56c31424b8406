"""A table of gene annotation into `.var`."""

from pathlib import Path

from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing

from .formats import gds
from .tables.cells import typed
from .tables.header import find_table, open_table


def annotate_genes(adata: AnnData, path: Path) -> None:
    """The first column has the genes' names. A gene with several rows gets their values joined, as GEO does."""
    with open_table(path, ()) as text:
        is_soft = gds.START.match("".join(text.peek(1)))
        table = (gds.open_platform(text) if is_soft else find_table(text, ())).read_text()
    table = table.set_index(table.columns[0])
    if not table.index.isin(adata.var_names).any():
        raise TsbridgeError(
            f"No gene of the data is in the first column of {text.name}: the data has "
            f"{listing(adata.var_names[:3])}, and the table has {listing(table.index[:3])}."
        )
    table = table[table.index.isin(adata.var_names)]
    if table.index.has_duplicates:
        table = table.groupby(level=0).agg(lambda cells: "///".join(filter(None, dict.fromkeys(cells))))
    adata.var = adata.var.assign(**dict(typed(table.reindex(adata.var_names, fill_value=""), gaps=False).items()))
