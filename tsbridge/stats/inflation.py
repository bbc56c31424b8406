"""How many times a mean square exceeds the residual variance, learned across genes.

The ratio of the two is the inflation times an F variable. Its prior is a free distribution on a grid,
fitted by maximum likelihood, so it can hold both a spike at 1 and the long tail of real cohorts.
"""

from dataclasses import dataclass

import numpy as np

from tsbridge._blocks import take
from tsbridge._types import Floats
from tsbridge.inference.moderation import MIN_GENES_TO_POOL, Variances
from tsbridge.stats.projection import Squares

GRID = np.exp(np.concatenate([np.arange(0, 3, 0.25), np.arange(3, 7, 0.5), np.arange(7, 15, 1.0)]))
_FLAT = np.gradient(np.log(GRID)) / np.gradient(np.log(GRID)).sum()
ENDLESS_DF = 1e6
_MAX_STEPS = 200
_N_STRATA = 300
_SCEPTICISM = 0.25


@dataclass(frozen=True)
class Posterior:
    """Grid x genes: how likely each inflation is, and the residual variance if it is the true one."""

    weight: Floats
    variance: Floats
    df: Floats

    def pooled(self) -> Variances:
        """The one scaled inverse chi-squared whose precision has the mixture's mean and variance."""
        scale = self.variance[0]
        precision = scale / self.variance
        mean = np.einsum("jg,jg->g", self.weight, precision)
        square = np.einsum("jg,jg,jg->g", self.weight, precision, precision) * (1 + 2 / np.maximum(self.df, 1))
        return Variances(scale / mean, 2 / np.maximum(square / mean**2 - 1, 1e-12))


def learn_prior(squares: Squares, residual: Variances, evidence: Floats, *, sceptical: bool = False) -> Floats:
    """A column of log weights on the grid, each gene counting for its `evidence`; flat if too few do.

    A `sceptical` fit takes it that there is no inflation, unless there is more than sampling error explains.
    """
    ratio = squares.mean / residual.variance
    known = np.flatnonzero(np.isfinite(ratio) & (evidence > 0))
    if len(known) < MIN_GENES_TO_POOL:
        return np.log(_FLAT)[:, None]
    # Neighbours in rank say the same, so one gene stands for each stratum. Strata thin out at the ends.
    ranked = known[np.argsort(ratio[known])]
    running = np.cumsum(evidence[ranked])
    edges = running[-1] * np.sin(np.linspace(0, np.pi / 2, _N_STRATA + 1)) ** 2
    genes = ranked[np.searchsorted(running, (edges[:-1] + edges[1:]) / 2)]
    likelihood = update(np.zeros((1, 1)), take(squares, genes), take(residual, genes)).weight.T
    imagined = _FLAT.copy()  # one gene spread over the grid, so that no inflation is ruled out
    imagined[0] += sceptical * _SCEPTICISM * np.sqrt(running[-1])
    return np.log(_most_likely_mixture(likelihood, np.diff(edges), imagined))[:, None]


def update(log_prior: Floats, squares: Squares, residual: Variances) -> Posterior:
    """`log_prior` is a column over the grid, or one for each gene. Work is in place, since this is a hot path."""
    df = np.minimum(residual.df, ENDLESS_DF)
    total_df = df + squares.df
    variance = np.outer(1 / GRID, squares.sum / (df * residual.variance))
    variance += 1
    weight = np.log(variance)
    weight *= -total_df / 2
    weight -= np.outer(np.log(GRID), squares.df / 2)
    weight += log_prior
    weight -= weight.max(axis=0)
    np.exp(weight, out=weight)
    weight /= weight.sum(axis=0)
    variance *= residual.variance * df / total_df
    return Posterior(weight, variance, total_df)


def _most_likely_mixture(likelihood: Floats, counts: Floats, imagined: Floats) -> Floats:
    """The weights of greatest likelihood, with `imagined` genes added at each point of the grid.

    EM takes thousands of steps to empty the neighbours of a spike. The imagined genes are a log barrier on a
    concave problem, so primal-dual Newton steps reach the optimum to the last digits in about twenty.
    """
    total = counts.sum() + imagined.sum()
    weight, slack = np.full(len(GRID), 1 / len(GRID)), np.full(len(GRID), total)
    for _ in range(_MAX_STEPS):
        barrier = np.maximum(imagined, 0.2 * weight * slack)
        scaled = likelihood / (likelihood @ weight)[:, None]
        curvature = (scaled.T * counts) @ scaled + np.diag(slack / weight)
        step = np.linalg.solve(curvature, counts @ scaled + barrier / weight - total)
        slack_step = (barrier - slack * (weight + step)) / weight
        stride = 0.9 / max(0.9, -(step / weight).min(), -(slack_step / slack).min())
        weight, slack = weight + stride * step, slack + stride * slack_step
        if np.abs(step / weight).max() < 1e-9:
            break
    return weight / weight.sum()
