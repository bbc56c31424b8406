"""Where a fitted curve can be believed, and a band that covers there."""

from dataclasses import replace

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Bools, Floats
from tsbridge.inference.pooled_fit import PooledFit
from tsbridge.inference.pooling import Pooling
from tsbridge.linear.layout import Layout
from tsbridge.linear.model import LinearModel

LACKS_FIT = 0.01
"""The p-value of lack of fit below which a curve is taken to miss the means."""
MOST_ERROR = 2
"""The data hold a curve while its standard error is within this many times the largest at a sampled time."""
MOST_OVERSHOOT = 0.25
"""And, between those times, while it leaves the range of its values at them by at most this share of it."""
_SUBJECT_RATIO = 4.0
"""Any value gives a valid band. One for all genes makes a gene's band the same whichever are asked for."""


def is_held(mean: Floats, se: Floats, sampled_mean: Floats, sampled_se: Floats, between: Bools) -> Bools:
    """Genes x times, from the curve at those times and at the sampled ones."""
    low, high, error = (
        x[:, None] for x in (sampled_mean.min(axis=1), sampled_mean.max(axis=1), sampled_se.max(axis=1))
    )
    slack = np.maximum(MOST_OVERSHOOT * (high - low), error)
    return (se <= MOST_ERROR * error) & (~between | ((low - slack <= mean) & (mean <= high + slack)))


def subject_margin(genes: GeneBlocks, layout: Layout, sampled: Floats, wanted: Floats, level: float) -> Floats:
    """Genes x times: half the band of one family of curves, from how much the subjects' own curves differ.

    `sampled` and `wanted` are an intercept and the terms, at each sample and at the times of the band.
    """
    model = LinearModel.of({"nuisance": layout.nuisance, "time": sampled[:, 1:]}, layout.series)
    rows = np.column_stack([wanted[:, 0], np.zeros((len(wanted), layout.covariates.shape[1])), wanted[:, 1:]])
    fitted = PooledFit(genes, replace(model, ratios=(_SUBJECT_RATIO,)), Pooling(False, np.arange(0)), genes, None)
    return fitted.estimates(model.contrasts(rows)).margin(level)
