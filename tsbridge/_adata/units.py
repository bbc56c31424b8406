"""What the values and their differences are called, on axes and beside numbers."""

from dataclasses import dataclass
from typing import Self

from anndata import AnnData

from .record import read_record

_FOLD = "log2 fold change"


@dataclass(frozen=True)
class Units:
    value: str
    """Such as "log2 CPM"."""
    change: str
    """Of a difference between two values, such as "log2 fold change"."""
    rows: str = "genes"

    @classmethod
    def of(cls, adata: AnnData, layer: str | None = None) -> Self:
        """Values that were not logged here may be on any scale, and their name claims none."""
        record = read_record(adata, "scale")
        scale, offset = record.get("scale"), record.get("offset", 0)
        source = read_record(adata, "source").get("format", "")
        if holds_set_scores(adata):
            return cls("set score", "change in set score", "gene sets")
        if layer is not None:
            return cls(f"expression ({layer})", f"change in expression ({layer})")
        if scale == "counts":
            return cls("log2 CPM", _FOLD)
        if scale == "linear":
            what = "intensity" if source == "DIA-NN" or "intensity" in source.lower() else "expression"
            what = "per million" if str(record.get("summary")).startswith("values per million") else what
            return cls(f"log2({what} + {offset:g})" if offset else f"log2 {what}", _FOLD)
        if scale == "ct":
            return cls("-Ct", "change in -Ct")
        if source == "Olink":
            return cls("NPX", "change in NPX")
        return cls("expression (input scale)", "change (input scale)")

    @property
    def is_log2(self) -> bool:
        """Whether a change of 1 is known to be twofold."""
        return self.change == _FOLD

    @property
    def difference(self) -> str:
        """As `change`, between groups."""
        return self.change if self.is_log2 else self.change.replace("change", "difference", 1)


def holds_set_scores(adata: AnnData) -> bool:
    return bool(read_record(adata, "scale").get("set_scores"))
