"""What a file of one sample holds: salmon's, kallisto's, RSEM's, HTSeq's and STAR's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tsbridge.io.tables.table import Table


@dataclass(frozen=True)
class Quantified:
    """Columns by position."""

    format: str
    table: Table
    gene: int
    counts: Sequence[int]
    """One column or, from STAR, one for each way to count the strands."""
    weights: Sequence[int] = ()
    """The effective length and the abundance, if the format has them."""
    notes: Sequence[int] = ()
    scale: str | None = "counts"

    @classmethod
    def by_name(cls, name: str, table: Table, gene: str, count: str, length: str, abundance: str) -> Self | None:
        """A file from which one of the last two columns was removed is still known."""
        gene_at, count_at, *others = map(table.find, (gene, count, length, abundance))
        weights = [at for at in others if at is not None]
        if gene_at is None or count_at is None or not weights:
            return None
        return cls(name, table, gene_at, [count_at], weights if len(weights) == 2 else ())
