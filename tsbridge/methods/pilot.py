"""What a pilot study says about noise and about the changes to expect."""

from dataclasses import dataclass

import numpy as np

from tsbridge import lmm
from tsbridge._blocks import GeneBlocks
from tsbridge._types import Floats
from tsbridge.inference.fdr import benjamini_hochberg
from tsbridge.inference.moderation import Pooling
from tsbridge.linear.layout import Layout
from tsbridge.stats.pooled_model import PooledModel
from tsbridge.stats.projection import LinearModel, project
from tsbridge.stats.term_test import stack_terms

from .simulation import Noise

MAX_GENES = 20_000
MAX_WAVES = 11
PILOT_FDR = 0.2


@dataclass(frozen=True)
class Pilot:
    noise: Noise
    times: Floats
    profiles: Floats
    """Genes x times: each gene's likely course in units of its own residual SD, 0 if it seems not to change."""


def learn_from_pilot(genes: GeneBlocks, layout: Layout) -> Pilot:
    genes = genes.select(slice(None, None, -(-genes.n_genes // MAX_GENES)))
    n_waves = len(layout.times) - 1 if layout.has_common_times else min(MAX_WAVES, layout.n_samples // 4)
    columns, (_, time) = stack_terms(layout.nuisance, layout.time_waves(max(n_waves, 1)))
    fitted = PooledModel.fit(genes, LinearModel.of(columns, layout.series), Pooling(moderate=True))
    residual, test = fitted.residual(), fitted.test(time, subjects_differ=True)
    sd = float(np.nanmean(1 / residual.variance[residual.variance > 0]) ** -0.5)
    values, _ = genes.read()
    left, subject, slope = _subject_sds(values, columns, layout, fitted.strata.within.mean)
    sd *= left
    noise = Noise(sd, sd * subject, sd * slope, max(residual.prior_df or Noise.prior_df, 1))

    at_times = np.zeros((len(layout.times), columns.shape[1]))
    at_times[:, time] = columns[np.unique(layout.time, return_index=True)[1], time]
    courses = project(values, None, fitted.model, fitted.ratio, at_times).estimates()
    # The genes that stand out were partly lucky: 1 - 1 / F of their sum of squares is signal.
    changes = benjamini_hochberg(test.pval) <= PILOT_FDR
    scale = np.where(changes, np.sqrt(np.maximum(1 - 1 / np.maximum(test.stat, 1), 0) / residual.variance), 0)
    return Pilot(noise, layout.times, np.nan_to_num(courses * scale[:, None]))


def _subject_sds(values: Floats, columns: Floats, layout: Layout, variance: Floats) -> tuple[float, float, float]:
    """In the median gene: how much of the residual SD slopes leave, and the SDs of levels and slopes over that."""
    series = layout.series
    if series is None or layout.n_subjects < 3:
        return 1.0, 0.0, 0.0
    stage = (layout.time - layout.times.mean()) / np.ptp(layout.times)
    effects = np.column_stack([np.ones(len(stage)), stage])[:, : 1 + (layout.n_samples >= 3 * layout.n_subjects)]
    some = slice(None, None, -(-len(variance) // 2000))
    fit = lmm.fit(values[:, some], columns, series, effects)
    own = np.diagonal(fit.cov_re, axis1=1, axis2=2) / fit.sigma2[:, None]
    left, level, *slope = np.nanmedian(np.column_stack([fit.sigma2 / variance[some], own]), axis=0) ** 0.5
    return float(left), float(level), float(sum(slope))
