"""kallisto's `abundance.tsv`."""

from tsbridge.io.tables.table import Table

from .quantified import Quantified


def recognise(table: Table) -> Quantified | None:
    return Quantified.by_name("kallisto", table, "target_id", "est_counts", "eff_length", "tpm")
