"""STAR's `ReadsPerGene.out.tab`, and the Genomic Data Commons' version of it, which has a header."""

from collections.abc import Mapping

from tsbridge._errors import TsbridgeError
from tsbridge._types import Floats
from tsbridge.io.tables.table import Table

from .quantified import Quantified

STRANDS = ("unstranded", "forward", "reverse")


def recognise(table: Table) -> Quantified | None:
    named = [at for at in map(table.find, ("unstranded", "stranded_first", "stranded_second")) if at is not None]
    if len(named) == 3:
        return Quantified("STAR", table, 0, named, notes=range(1, min(named)))
    if table.find("N_unmapped") == 0 and sum(map(bool, table.header)) == 4:
        return Quantified("STAR", table.without_header(), 0, [1, 2, 3])
    return None


def forward_share(counts: Floats) -> float | None:
    """Of the reads that the two stranded columns count."""
    return counts[1].sum() / counts[1:].sum() if counts[1:].any() else None


def strand_of(share: float) -> str | None:
    return (
        "forward" if share >= 0.8 else "reverse" if share <= 0.2 else "unstranded" if 0.4 <= share <= 0.6 else None
    )


def require_one_strand(shares: Mapping[str, float]) -> None:
    strands = set(map(strand_of, shares.values()))
    if None in strands or len(strands) > 1:
        ends = dict.fromkeys(pick(shares, key=shares.__getitem__) for pick in (min, max))
        raise TsbridgeError(
            "STAR's counts do not show one kind of library. The share of reads on the forward strand is "
            f"{' and '.join(f'{shares[name]:.0%} in {name}' for name in ends)}. Name it with strand= (--strand): "
            "'forward', 'reverse' or, also for a mixture, 'unstranded'."
        )
