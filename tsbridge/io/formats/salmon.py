"""salmon's `quant.sf` and `quant.genes.sf`."""

from tsbridge.io.tables.table import Table

from .quantified import Quantified


def recognise(table: Table) -> Quantified | None:
    return Quantified.by_name("salmon", table, "Name", "NumReads", "EffectiveLength", "TPM")
