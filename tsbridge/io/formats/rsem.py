"""RSEM's `.genes.results` and `.isoforms.results`."""

from tsbridge.io.tables.table import Table

from .quantified import Quantified


def recognise(table: Table) -> Quantified | None:
    feature = "gene_id" if table.find("transcript_id") is None else "transcript_id"
    return Quantified.by_name("RSEM", table, feature, "expected_count", "effective_length", "TPM")
