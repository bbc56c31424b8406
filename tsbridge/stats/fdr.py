"""False discovery rates."""

import numpy as np

from tsbridge._types import Floats


def benjamini_hochberg(pval: Floats, n_tests: int = 0) -> Floats:
    """Adjusted p-values. NaN stays NaN and is not counted; tests up to `n_tests` that are absent count as 1."""
    order = np.argsort(pval)[: np.count_nonzero(~np.isnan(pval))]
    scaled = pval[order] * max(n_tests, len(order)) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(pval), np.nan)
    adjusted[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1)
    return adjusted
