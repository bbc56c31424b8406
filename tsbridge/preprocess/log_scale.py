"""The logarithms that normalisation takes."""

from dataclasses import dataclass

import numpy as np

from tsbridge._types import Bools, Floats

PRIOR_COUNT = 2


def log_cpm(counts: Floats, libraries: Floats, typical: float) -> Floats:
    """edgeR's log-CPM: the prior count grows with the library, so that zeros agree between samples."""
    prior = PRIOR_COUNT * libraries / typical
    return _log_ratio(counts + prior, (libraries + 2 * prior) / 1e6)


def voom_log_cpm(counts: Floats, libraries: Floats) -> Floats:
    return _log_ratio(counts + 0.5, (libraries + 1) / 1e6)


def _log_ratio(values: Floats, unit: Floats) -> Floats:
    values /= unit
    return np.log2(values, out=values)


@dataclass(frozen=True)
class LogScale:
    """From the input to X, for all samples of some genes."""

    scale: str
    factors: Floats
    """What each sample is divided by, as a column. For counts it is the effective library size."""
    missing: Floats
    offset: float = 0.0
    floor: float = -np.inf
    """Values this low say only "too low to measure", so no factor moves them."""
    mean_library: float | None = None
    """For edgeR's log-CPM. Without it, counts get voom's."""
    blank: Bools | None = None
    """Samples whose zeros mean that nothing was measured."""

    def __call__(self, values: Floats, gene_factors: Floats | None = None) -> Floats:
        if len(self.missing):
            values = np.where(np.isin(values, self.missing), np.nan, values)
        if self.blank is not None:
            values = np.where(self.blank[:, None], np.nan, values)
        if self.scale == "counts":
            libraries = self.factors if gene_factors is None else self.factors * gene_factors
            if self.mean_library is None:
                return voom_log_cpm(values, libraries)
            return log_cpm(values, libraries, self.mean_library)
        logs = self._logs(values)
        return logs if gene_factors is None else logs - np.log2(gene_factors)

    def _logs(self, values: Floats) -> Floats:
        if self.scale == "linear":
            return np.log2(np.where(values <= self.floor, self.floor, values / self.factors) + self.offset)
        if self.scale == "ct":
            return -values - np.log2(self.factors)
        if self.floor == -np.inf:
            return values - np.log2(self.factors)
        return self.floor + np.log2((np.exp2(values - self.floor) - 1) / self.factors + 1)
