"""The logarithms that normalisation takes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tsbridge._types import Floats

PRIOR_COUNT = 2


@dataclass(frozen=True)
class LogScale:
    """log2((max(x, floor) + offset) / unit), with an offset and a unit for each sample or for all."""

    offset: Floats | float = 0.0
    unit: Floats | float = 1.0
    floor: float = 0.0

    @classmethod
    def cpm(cls, libraries: Floats, typical: float) -> Self:
        """edgeR's log-CPM: the prior count grows with the library, so that zeros agree between samples."""
        prior = PRIOR_COUNT * libraries[:, None] / typical
        return cls(prior, (libraries[:, None] + 2 * prior) / 1e6)

    @classmethod
    def voom(cls, libraries: Floats) -> Self:
        return cls(0.5, (libraries[:, None] + 1) / 1e6)

    def __call__(self, values: Floats) -> Floats:
        shifted = np.maximum(values, self.floor)
        shifted += self.offset
        shifted /= self.unit
        return np.log2(shifted, out=shifted)
