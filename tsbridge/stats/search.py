"""The best of many candidate curves, and what the best of them achieves in noise.

Under the null a gene's k effects point in a uniformly random direction u, whatever their length. The best
candidate keeps a share M(u) of their sum of squares, and the distribution of M depends on the design alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from tsbridge._types import Floats

from .tails import f_tail

N_DIRECTIONS = 16_384
BALANCE_LEVEL = 1e-3


@dataclass(frozen=True)
class Search:
    """Families of candidates in a space of effects. A family is candidates x dimensions x k, orthonormal."""

    families: Sequence[Floats]
    handicaps: Floats
    """What each family's sum of squares is multiplied by, so that each wins equally often in noise."""
    shares: Floats
    chances: Floats

    @classmethod
    def of(cls, families: Sequence[Floats]) -> Self:
        k = families[0].shape[2]
        # The seed fixes a table of the design, as the nodes of a quadrature would.
        directions = np.random.default_rng(0).standard_normal((N_DIRECTIONS, k))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        kept = np.array([_kept_squares(family, directions).max(axis=0) for family in families])
        cuts = np.array([_critical_value(*_bin(shares), k) for shares in kept])
        handicaps = cuts.max() / cuts
        return cls(families, handicaps, *_bin((handicaps[:, None] * kept).max(axis=0)))

    def best(self, effects: Floats) -> tuple[Floats, Floats]:
        """Each gene's largest handicapped sum of squares, and the winner's fitted effects."""
        statistic, fitted = np.full(len(effects), -1.0), np.zeros_like(effects)
        for family, handicap in zip(self.families, self.handicaps, strict=True):
            squares = _kept_squares(family, effects)
            top = handicap * squares.max(axis=0)
            wins = top > statistic
            axes = family[squares.argmax(axis=0)[wins]]
            statistic[wins] = top[wins]
            fitted[wins] = np.einsum("gd,gdk->gk", np.einsum("gdk,gk->gd", axes, effects[wins]), axes)
        return statistic, fitted

    def tail(self, statistic: Floats, df: float) -> Floats:
        """P(the winner's statistic over a variance on `df` degrees of freedom exceeds this)."""
        k = self.families[0].shape[2]
        return f_tail(statistic[:, None] / (k * self.shares), k, df) @ self.chances


def _kept_squares(family: Floats, effects: Floats) -> Floats:
    """Candidates x genes."""
    return sum(np.square(family[:, axis] @ effects.T) for axis in range(family.shape[1]))


def _bin(shares: Floats) -> tuple[Floats, Floats]:
    """A short list of values and their chances. Bins narrow towards the top, which decides the far tail."""
    falling = np.sort(shares)[::-1]
    edges = np.unique(np.round(len(shares) * np.linspace(0, 1, 33) ** 2.5).astype(int))
    counts = np.diff(edges)
    return np.add.reduceat(falling, edges[:-1]) / counts, counts / len(shares)


def _critical_value(shares: Floats, chances: Floats, k: int) -> float:
    cuts = special.chdtri(k, BALANCE_LEVEL) * np.linspace(1.05, 0.1, 40)
    tails = special.chdtrc(k, cuts[:, None] / shares) @ chances
    return float(np.interp(np.log(BALANCE_LEVEL), np.log(tails), cuts))
