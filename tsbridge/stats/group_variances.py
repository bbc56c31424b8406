"""Weights for groups that are noisier than others across all genes."""

from dataclasses import replace

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Bools, Floats, Ints
from tsbridge.inference.moderation import MIN_GENES_TO_POOL, log_variances
from tsbridge.linear.algebra import orthonormal_basis
from tsbridge.stats.projection import LinearModel, split_strata

NOTABLE_RATIO = 1.2


def weigh_groups(genes: GeneBlocks, columns: Floats, series: Ints | None, group: Ints) -> GeneBlocks:
    """One pooled variance misleads only if the groups differ in both size and noise, so others stay as they are.

    Samples of a negative `group` belong to none.
    """
    sizes = np.bincount(group[group >= 0])
    if sizes.max() <= NOTABLE_RATIO * sizes.min() or sizes.min() < 2:
        return genes
    logs = np.column_stack([_own_noise(genes, columns, series, group == code) for code in range(len(sizes))])
    logs = logs[np.isfinite(logs).all(axis=1)]
    if len(logs) < MIN_GENES_TO_POOL:
        return genes
    logs -= logs.mean(axis=1, keepdims=True)
    typical, error = logs.mean(axis=0), logs.std(axis=0).max() / np.sqrt(len(logs))
    if np.ptp(typical) < max(np.log(NOTABLE_RATIO), 6 * error):
        return genes
    return replace(genes, sample_weights=np.where(group >= 0, np.exp(-typical)[group], 1))


def _own_noise(genes: GeneBlocks, columns: Floats, series: Ints | None, own: Bools) -> Floats:
    model = LinearModel.of(orthonormal_basis(columns[own]), None if series is None else series[own])
    within = genes.samples(own).map(split_strata, model).within
    return log_variances(within.mean, np.maximum(within.df, 1).astype(np.intp))
