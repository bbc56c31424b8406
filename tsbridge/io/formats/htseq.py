"""htseq-count's output: no header, the gene first, the count last, and any other attributes between."""

from tsbridge.io.tables.cells import could_be_values
from tsbridge.io.tables.table import Table

from .quantified import Quantified
from .wide import lacks_header


def recognise(table: Table) -> Quantified | None:
    last = max(at for at, cell in enumerate(table.header) if cell or not at)
    if not last or not lacks_header(table, [last]):
        return None
    if any(table.header[at] and could_be_values(table.preview[at]) for at in range(1, last)):
        return None  # several samples, and nothing says which is which
    scale = "counts" if "".join(table.preview[last]).isdigit() else None  # other values come in this form too
    return Quantified("HTSeq", table.without_header(), 0, [last], notes=range(1, last), scale=scale)
