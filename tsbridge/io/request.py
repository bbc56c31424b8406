"""What the caller of `read` asked for, as the formats see it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .design_arguments import design_columns
from .sample_table import SampleTable


@dataclass
class ReadRequest:
    """A format may say that it brings a design, and take its control wells off the list of samples."""

    samples: SampleTable | None
    design: Mapping[str, Any]
    sheet: str | None
    decimal: str | None
    gene: str | None
    value: str | None
    sample_column: str | None
    strand: str | None
    layer: str | None
    backed: bool
    has_subsets: bool = False

    @property
    def known(self) -> Collection[str]:
        """Names to expect in a header."""
        return self.samples.possible_names() if self.samples else design_columns(self.design)

    def listed(self, namings: Sequence[Sequence[str]], where: str) -> dict[int, str]:
        """The positions and names of the samples to read. Without a table of samples, the first naming counts."""
        if self.samples is None:
            return dict(enumerate(namings[0]))
        names = self.samples.likeliest(namings)
        return {at: names[at] for at, kept in enumerate(self.samples.select(names, where)) if kept}
