"""Genes that are wholly missing at some times and present at the others.

Given that a gene misses m of n samples, chance puts k particular samples among them with probability
C(n - k, m - k) / C(n, m). That is multiplied by the number of patterns that would have been as striking, and
adjusted among the genes that miss as many values, since only those could have shown the same pattern.
"""

import numpy as np
from scipy.special import gammaln

from tsbridge._types import Floats, Ints
from tsbridge.linear.layout import Layout

from .fdr import benjamini_hochberg

SWITCHES = ("on", "off", "on_off", "off_on")
FALSE_DISCOVERY_RATE = 0.05
LONE_SAMPLES = 4


def absent_times(values: Floats, _: Floats | None, layout: Layout) -> np.ndarray:
    """Genes x times: whether every value is missing."""
    return (~np.isnan(values)).T @ layout.time_indicators == 0


def find_switches(absent: np.ndarray, n_obs: Ints, layout: Layout) -> Ints:
    """For genes with some values, each one's position in `SWITCHES`, or -1."""
    n, m, k = layout.n_samples, layout.n_samples - n_obs, absent @ np.bincount(layout.time_index)
    once = np.count_nonzero(np.diff(absent, axis=1), axis=1) == 1
    patterns = np.where(once, np.log(2), _log_choose(absent.shape[1], absent.sum(axis=1)))
    pval = np.exp(np.minimum(patterns + _log_choose(n - k, m - k) - _log_choose(n, m), 0))
    found = np.zeros(len(absent), dtype=bool)
    for count in np.unique(m[k > 1]):
        found[m == count] = benjamini_hochberg(pval[m == count], np.sum(m == count)) <= FALSE_DISCOVERY_RATE
    # A few lone samples that failed together show nothing about their times.
    found &= (k > absent.sum(axis=1)) | (k >= LONE_SAMPLES)
    first, last = absent[:, 0], absent[:, -1]
    return np.where(found, np.select([first & ~last, last & ~first, first], [0, 1, 2], 3), -1)


def _log_choose(n: Ints | int, k: Ints) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
