"""Courses shrunk towards what the other genes' courses look like.

With its noise whitened, a gene's course is x = theta + N(0, I). The prior on theta is a mixture of Gaussians of
mean 0, learned from all genes by EM, and the estimate is the posterior mean (as in Urbut et al. 2019,
doi:10.1038/s41588-018-0268-8).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from tsbridge._blocks import PerGene
from tsbridge._types import Floats
from tsbridge.linear.block_fits import sum_fits
from tsbridge.linear.least_squares import LinearFit, squares, typical_fit

from .estimates import Estimates
from .pooled_fit import PooledFit
from .subject_scores import score_scatter
from .subject_test import blended

FULL_GENES = 300
"""Fewer genes than this are shrunk in proportion less."""
OWN_CHANCE = 1e-4
"""That a gene is like no other, and so keeps its own course."""
N_ROUNDS = 3
"""Of EM. Genes move together, so further rounds learn more of the noise than of the courses."""
MOST_MOVE = 0.95
"""No estimate leaves its interval of this level: a gene with untypical noise can look weaker than it is."""
_EXACT = 1e12
"""Past this a gene has next to no noise."""
_N_SIZES, _MOST_GENES = 2, 3000


@dataclass(frozen=True)
class Mixture:
    log_chances: Floats
    variances: Floats
    """Parts x dimensions: of x, along `axes`."""
    axes: Floats

    @classmethod
    def fit(cls, x: Floats) -> Self:
        """It starts from the genes' sizes and their side of the two main axes, so no seed is needed."""
        main = x @ np.linalg.eigh(x.T @ x)[1][:, -2:]
        size = np.argsort(np.argsort(squares(x))) * _N_SIZES // len(x)
        start = 2 * size + (main[:, 0] * main[:, -1] > 0)
        shares = 0.9 * (start == np.arange(2 * _N_SIZES)[:, None]) + 0.05 / _N_SIZES
        for _ in range(N_ROUNDS):
            counts = shares.sum(axis=1) + 1e-9
            seen, axes = np.linalg.eigh((x.T * shares[:, None]) @ x / counts[:, None, None])
            # Noise alone reaches the edge of the Marchenko-Pastur law.
            edge = (1 + np.sqrt(x.shape[1] / (counts[:, None] + 10))) ** 2
            mixture = cls(np.log(counts / counts.sum()), np.maximum(seen - edge, 0) + 1, axes)
            shares = special.softmax(mixture._log_densities(axes.mT @ x.T), axis=0)
        return mixture

    def steps(self, x: Floats) -> Floats:
        """From each gene's x to its posterior mean."""
        along, size = self.axes.mT @ x.T, squares(x)
        own = np.maximum(size / x.shape[1], 1)
        alone = np.log(OWN_CHANCE) - x.shape[1] / 2 * np.log(own) - size / own / 2
        shares = special.softmax(np.vstack([self._log_densities(along), alone]), axis=0)
        along *= shares[:-1, None]
        noise = np.hstack([*self.axes / self.variances[:, None]]) @ along.reshape(self.variances.size, -1)
        return -(noise + shares[-1] / own * x.T).T

    def _log_densities(self, along: Floats) -> Floats:
        """`along` is parts x dimensions x genes."""
        distance = (1 / self.variances[:, None] @ np.square(along))[:, 0]
        return (self.log_chances - np.log(self.variances).sum(axis=1) / 2)[:, None] - distance / 2


def shrink(fitted: PooledFit, courses: Sequence[Floats], found: Sequence[Estimates]) -> list[Floats]:
    """For each set of contrasts that are 0 for a gene that does nothing, genes x contrasts.

    A gene that lacks one of a set is not shrunk in that set.
    """
    if not fitted.pooling.moderate:
        return [own.value for own in found]
    fit, scatter = typical_fit(fitted.model), None
    if fitted.compares_subjects:
        scatter = sum_fits(fitted.sample_fits, fitted.model, _scatter)
    return [_shrunk(fitted, fit.loadings(rows)[0], own, scatter) for rows, own in zip(courses, found, strict=True)]


def _shrunk(fitted: PooledFit, loadings: Floats, found: Estimates, scatter: Floats | None) -> Floats:
    known, shrunk = squares(loadings) > 0, found.value.copy(order="F")
    if not known.any():
        return shrunk
    root = _noise_root(loadings[known], scatter)
    scale = np.sqrt(found.residual_variance * (found.unscaled[:, known] / squares(loadings[known])).mean(axis=1))
    x = (np.linalg.pinv(root) @ found.value.T[known] / scale).T
    whole = squares(x) < _EXACT
    learning = fitted.pooling.order[whole[fitted.pooling.order]][:_MOST_GENES]
    if len(learning):
        mixture = Mixture.fit(x[np.sort(learning)])
        share = min(len(learning) / FULL_GENES, 1)
        steps = fitted.genes.map_summaries(mixture.steps, PerGene(np.where(whole[:, None], x, 0)))
        shrunk[:, known] += (root @ steps.T * np.where(whole, share * scale, 0)).T
    reach = found.margin(MOST_MOVE)
    return np.fmin(np.fmax(shrunk, found.value - reach), found.value + reach)


def _noise_root(loadings: Floats, scatter: Floats | None) -> Floats:
    """Contrasts x dimensions: a square root of their covariance in a typical gene, up to its scale."""
    left, strength, right = np.linalg.svd(loadings, full_matrices=False)
    real = strength > 1e-8 * strength[0]
    root = (left * strength)[:, real]
    return root if scatter is None else root @ np.linalg.cholesky(blended(right[real] @ scatter @ right[real].T))


def _scatter(fit: LinearFit) -> Floats:
    return score_scatter(fit, slice(None), fit.residuals / np.sqrt(fit.rss)[:, None])
