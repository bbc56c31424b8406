"""A null distribution from flipping whole subjects, pooled over genes.

If a gene does not change, a subject's course about its own mean is as likely upside down, whatever the
covariance of its visits. With other terms in the model, it is the subject's score that is flipped, and then
standardised (Hemerik, Goeman and Finos 2020, doi:10.1111/rssb.12369).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tsbridge._types import Floats

from .fdr import benjamini_hochberg
from .moderation import LEAST_POOL

LEAST_FLIPS = 31
TAIL = 50
"""Beyond this many of the largest draws, the tail is exponential."""
FULL_GENES, FULL_DRAWS = 200, 1000
"""A pool serves alone from this many genes and draws. A smaller one is blended with a parametric p-value."""
_N_NODES = 1000
RESPONDS = 0.05
"""The false discovery rate at which a gene is taken to respond."""
MOST_CLUMPING = 1.25
"""The allowance for genes that move together stops here. The wildest flip is often not the study's own pattern."""


@dataclass(frozen=True)
class NullPool:
    draws: Floats
    """Rising."""
    trust: float
    clumping: float = 1
    """Each gene is charged for this many chances."""

    @classmethod
    def of(cls, seen: Floats, flipped: Floats, parametric: Floats) -> Self:
        """`flipped` is genes x flips. A gene that responds keeps part of its response when flipped, and leaves.

        The `parametric` p-values make the first guess at which those are, and the pool's own the next.
        """
        quiet = benjamini_hochberg(parametric) > RESPONDS
        for _ in range(3):
            draws = flipped[quiet].ravel()
            trust = min(np.interp(quiet.sum(), [LEAST_POOL, FULL_GENES], [0, 1]), len(draws) / FULL_DRAWS)
            pool = cls(np.sort(draws[~np.isnan(draws)]), float(trust))
            earlier, quiet = quiet, benjamini_hochberg(pool.pvalues(seen, parametric)) > RESPONDS
            if (quiet == earlier).all():
                break
        return replace(pool, clumping=_clumping(flipped[quiet], pool.draws))

    def pvalues(self, seen: Floats, parametric: Floats | None = None) -> Floats:
        """`seen` is on the scale of -log p, so that the tail falls no faster than exp(-seen)."""
        n, tail = len(self.draws), min(TAIL, len(self.draws) // 4)
        if not tail:
            return np.where(np.isnan(seen), np.nan, 1.0) if parametric is None else parametric
        edge = self.draws[-tail - 1]
        # Every draw in the tail, and fewer and fewer below it.
        ranks = np.unique(np.geomspace(1, n, _N_NODES).astype(np.intp))[::-1]
        inside = np.interp(seen, self.draws[-ranks], ranks / (n + 1))
        slope = max(self.draws[-tail:].mean() - edge, 1)
        pval = np.where(seen > edge, (tail + 1) / (n + 1) * np.exp(-np.maximum(seen - edge, 0) / slope), inside)
        pval = np.maximum(-np.expm1(self.clumping * np.log1p(-pval)), 1e-300)
        return pval if parametric is None else pval**self.trust * parametric ** (1 - self.trust)


def _clumping(flipped: Floats, draws: Floats) -> float:
    """How many more of the top 1% of draws share a flip with one of them than independent genes would give.

    Real genes move together, so false discoveries come in runs, and a run lowers the bar of Benjamini-Hochberg.
    """
    if len(draws) < FULL_DRAWS:
        return 1
    counts = np.count_nonzero(flipped >= draws[-len(draws) // 100], axis=0)
    return float(np.clip(np.mean(counts * (counts - 1)) / counts.mean() ** 2, 1, MOST_CLUMPING))


def sign_patterns(sizes: Floats, count: int) -> Floats:
    """Patterns x subjects: all that differ by more than one sign for everyone or, of many, a fixed `count`.

    Subjects take their signs in order of their `sizes`, so that their names cannot matter.
    """
    n, rng = len(sizes), np.random.default_rng(0)
    if n <= 12:
        flipped = rng.permutation(np.arange(1, 2 ** (n - 1)))[:count, None] >> np.arange(n) & 1
    else:
        flipped = rng.integers(2, size=(count, n))
    return (1.0 - 2 * flipped)[:, np.argsort(np.argsort(sizes, kind="stable"))]
