"""How many times a mean square exceeds the residual variance, learned across genes.

The ratio of the two is the inflation times an F variable. Its prior is a free distribution on a grid,
fitted by maximum likelihood, so it can hold both a spike at 1 and the long tail of real cohorts.
"""

from dataclasses import dataclass

import numpy as np

from tsbridge._blocks import take
from tsbridge._types import Floats

from .moderation import MIN_GENES_TO_POOL, Variances
from .projection import Squares

GRID = np.exp(np.concatenate([np.arange(0, 3, 0.25), np.arange(3, 7, 0.5), np.arange(7, 15, 1.0)]))
_FLAT = np.gradient(np.log(GRID)) / np.gradient(np.log(GRID)).sum()
_EM_STEPS = 100
_N_STRATA = 300
_SCEPTICISM = 0.25


@dataclass(frozen=True)
class Posterior:
    """Genes x grid: how likely each inflation is, and the residual variance if it is the true one."""

    weight: Floats
    variance: Floats
    df: Floats

    def pooled(self) -> Variances:
        """The one scaled inverse chi-squared whose precision has the mixture's mean and variance."""
        precision = self.weight / self.variance
        mean = precision.sum(axis=1)
        square = (precision / self.variance).sum(axis=1) * (1 + 2 / self.df)
        return Variances(1 / mean, 2 / np.maximum(square / mean**2 - 1, 1e-12))


def learn_prior(squares: Squares, residual: Variances, evidence: Floats, *, sceptical: bool = False) -> Floats:
    """Weights on the grid, each gene counting for its `evidence`. With too little, they are flat in the log.

    A `sceptical` fit takes it that there is no inflation, unless there is more than sampling error explains.
    """
    ratio = squares.mean / residual.variance
    known = np.flatnonzero(np.isfinite(ratio) & (evidence > 0))
    if len(known) < MIN_GENES_TO_POOL:
        return _FLAT
    # Neighbours in rank say the same, so one gene stands for each stratum. Strata thin out at the ends.
    ranked = known[np.argsort(ratio[known])]
    running = np.cumsum(evidence[ranked])
    edges = running[-1] * np.sin(np.linspace(0, np.pi / 2, _N_STRATA + 1)) ** 2
    genes = ranked[np.searchsorted(running, (edges[:-1] + edges[1:]) / 2)]
    likelihood = update(_FLAT, take(squares, genes), take(residual, genes)).weight / _FLAT
    imagined = _FLAT.copy()  # one gene spread over the grid, so that no inflation is ruled out
    imagined[0] += sceptical * _SCEPTICISM * np.sqrt(running[-1])
    return _most_likely_mixture(likelihood, np.diff(edges), imagined)


def update(prior: Floats, squares: Squares, residual: Variances) -> Posterior:
    """`prior` is one row of weights, or one for each gene."""
    df = np.minimum(residual.df, 1e8)
    relative = (squares.sum / (df * residual.variance))[:, None] / GRID
    total_df = df + squares.df
    log_weight = (
        np.log(prior) - squares.df[:, None] / 2 * np.log(GRID) - total_df[:, None] / 2 * np.log1p(relative)
    )
    weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
    weight /= weight.sum(axis=1, keepdims=True)
    return Posterior(weight, (residual.variance * df / total_df)[:, None] * (1 + relative), total_df)


def _most_likely_mixture(likelihood: Floats, counts: Floats, imagined: Floats) -> Floats:
    """EM, with `imagined` genes added at each point of the grid.

    Plain EM takes thousands of steps to empty the neighbours of a spike, so pairs of steps are
    extrapolated (Varadhan and Roland 2008), on the log scale.
    """

    total = counts.sum() + imagined.sum()

    def step(log_weight: Floats) -> Floats:
        weight = np.exp(log_weight - log_weight.max())
        return np.log((weight * ((counts / (likelihood @ weight)) @ likelihood) + imagined) / total)

    current = np.log(_FLAT)
    for _ in range(_EM_STEPS):
        once = step(current)
        change, bend = once - current, step(once) - 2 * once + current
        stride = np.clip(np.sqrt((change @ change) / max(bend @ bend, 1e-300)), 1, 64)
        current = step(current + 2 * stride * change + stride**2 * bend)
    return np.exp(current)
