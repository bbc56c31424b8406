"""Westfall and Young's step-down control of the family-wise error rate.

Its resampling is there to learn how the genes' p-values move together under the null. Here the design is
rotated at random among the residuals, which is a permutation that also serves covariates, weights,
subjects and missing values (Langsrud 2005, doi:10.1007/s11222-005-4789-5).
"""

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._compile import kernel
from tsbridge._types import Floats, Ints
from tsbridge.linear.algebra import centre_within, orthonormal_basis
from tsbridge.linear.layout import Layout

VALUES_AT_ONCE = 4_000_000


def westfall_young(
    pval: Floats, genes: GeneBlocks, layout: Layout, *, n_draws: int, n_absent: int, rng: np.random.Generator
) -> Floats:
    """Adjust the p-values of a test on 2 degrees of freedom. Absent genes are paid for by Bonferroni's rule."""
    known = ~np.isnan(pval)
    series = layout.series_codes
    nuisance = orthonormal_basis(centre_within(layout.covariates, series))
    falling = np.argsort(pval[known])[::-1]
    observed = pval[known][falling]
    # A random plane leaves a share of a gene's residual whose power (df - 2) / 2 is uniform.
    unexplained = observed ** (2 / (layout.within_df(layout.nuisance) - 2))
    beaten = np.zeros(len(observed))
    step = max(VALUES_AT_ONCE // max(len(observed), layout.n_samples), 1)
    for start in range(0, n_draws, step):
        draws = rng.standard_normal((layout.n_samples, 2 * min(step, n_draws - start)))
        planes = np.linalg.qr(_residuals(draws, series, nuisance).reshape(len(draws), -1, 2).swapaxes(0, 1))[0]
        null = genes.select(known).map(_explained, series, nuisance, planes, label="resampling")
        _count_beaten(null, falling, 1 - unexplained, beaten)
    stepwise = np.maximum((beaten + 1) / (n_draws + 1), observed)
    adjusted = np.full(len(pval), np.nan)
    adjusted[np.flatnonzero(known)[falling]] = np.maximum.accumulate(stepwise[::-1])[::-1] + n_absent * observed
    return np.minimum(adjusted, 1)


def _residuals(values: Floats, series: Ints, nuisance: Floats) -> Floats:
    centred = centre_within(values, series)
    return centred - nuisance @ (nuisance.T @ centred)


def _explained(values: Floats, weights: Floats | None, series: Ints, nuisance: Floats, planes: Floats) -> Floats:
    deviations = np.nan_to_num(
        (values - np.nanmean(values, axis=0)) * (1 if weights is None else np.sqrt(weights))
    )
    residuals = _residuals(deviations, series, nuisance)
    residuals /= np.maximum(np.linalg.norm(residuals, axis=0), 1e-300)
    unit = residuals.T.astype(np.float32)
    first, second = (unit @ planes[:, :, axis].T.astype(np.float32) for axis in range(2))
    return np.add(np.square(first, out=first), np.square(second, out=second), out=first)


@kernel
def _count_beaten(null: np.ndarray, falling: Ints, observed: Floats, beaten: Floats) -> None:
    """Going from the weakest gene to the strongest, count the draws in which any gene so far does as well."""
    best = np.zeros(null.shape[1], dtype=np.float32)
    for rank in range(len(falling)):
        row, count = null[falling[rank]], 0
        for draw in range(len(best)):
            best[draw] = row[draw] if row[draw] > best[draw] else best[draw]
            count += best[draw] >= observed[rank]
        beaten[rank] += count
