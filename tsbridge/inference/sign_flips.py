"""A null distribution from flipping whole subjects, pooled over genes.

If a gene does not change, a subject's course about its own mean is as likely upside down, whatever the
covariance of its visits. With other terms in the model, it is the subject's score that is flipped, and then
standardised (Hemerik, Goeman and Finos 2020, doi:10.1111/rssb.12369).
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from tsbridge._types import Floats, Ints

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
LEAST_CHANCES, MOST_CHANCES = 0.7, 2
"""How far the straight line of `_chances` is followed."""


@dataclass(frozen=True)
class NullPool:
    draws: Floats
    """Rising."""
    weight: float
    """Of the pool's p-value, in its geometric mean with the parametric one."""
    chances: float = 1
    """How much likelier a small p-value is in this study than in the average flip of it."""

    @classmethod
    def of(cls, seen: Floats, flipped: Floats, parametric: Floats) -> Self:
        """`flipped` is genes x flips. A gene that responds keeps part of its response when flipped, and leaves.

        The `parametric` p-values make the first guess at which those are, and the pool's own the next.
        """
        quiet = benjamini_hochberg(parametric) > RESPONDS
        for _ in range(3):
            draws = flipped[quiet].ravel()
            weight = min(np.interp(quiet.sum(), [LEAST_POOL, FULL_GENES], [0, 1]), len(draws) / FULL_DRAWS)
            draws.sort()  # NaN goes last
            pool = cls(draws[: np.searchsorted(draws, draws.dtype.type(np.nan))], float(weight))
            earlier, quiet = quiet, benjamini_hochberg(pool.pvalues(seen, parametric)) > RESPONDS
            if (quiet == earlier).all():
                break
        return replace(
            pool, chances=_chances(seen[quiet], flipped[quiet], pool.draws, int(np.isfinite(seen).sum()))
        )

    def pvalues(self, seen: Floats, parametric: Floats | None = None) -> Floats:
        """`seen` is on the scale of -log p, so that the tail falls no faster than exp(-seen)."""
        n, tail = len(self.draws), min(TAIL, len(self.draws) // 4)
        if not tail:
            return np.where(np.isnan(seen), np.nan, 1.0) if parametric is None else parametric
        ranks, edge = _ranks(n), float(self.draws[-tail - 1])
        pval, beyond = np.interp(seen, self.draws[-ranks], ranks / (n + 1)), seen > edge
        slope = max(self.draws[-tail:].mean(dtype=np.float64) - edge, 1)
        pval[beyond] = (tail + 1) / (n + 1) * np.exp((edge - seen[beyond]) / slope)
        pval = np.maximum(pval if self.chances == 1 else -np.expm1(self.chances * np.log1p(-pval)), 1e-300)
        return pval if parametric is None else pval**self.weight * parametric ** (1 - self.weight)


@lru_cache(16)
def _ranks(n_draws: int) -> Ints:
    """Every draw in the tail, and fewer and fewer below it."""
    return np.unique(np.geomspace(1, n_draws, _N_NODES).astype(np.intp))[::-1]


def _chances(seen: Floats, flipped: Floats, draws: Floats, n_tested: int) -> float:
    """Real genes move together, so a flip that lifts the bulk of the quiet genes has a heavy tail too.

    The tail is regressed on the bulk over the flips, and read at the study's own bulk (as in Efron 2007,
    doi:10.1198/016214506000001211). Responses lift the bulk as well, so the reading stops at the widest flip, and
    a rise is offset by the share of genes that respond, by which Benjamini-Hochberg is already too cautious.
    """
    if len(seen) < FULL_GENES or len(draws) < FULL_DRAWS:
        return 1
    middle, edge = draws[len(draws) // 2], draws[-len(draws) // 100]
    bulk, tail = (flipped > middle).mean(axis=0), (flipped >= edge).mean(axis=0)
    own, bulk = (seen > middle).mean() - bulk.mean(), bulk - bulk.mean()
    slope = max(bulk @ tail / tail.mean() / (bulk @ bulk + 1e-12), 0)
    chances = float(np.clip(1 + slope * min(own, bulk.max()), LEAST_CHANCES, MOST_CHANCES))
    return min(chances, max(chances * len(seen) / n_tested, 1))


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
