"""What a pilot study says about noise and about the changes to expect."""

from dataclasses import dataclass

import numpy as np

from tsbridge import lmm
from tsbridge._blocks import GeneBlocks
from tsbridge._types import Floats
from tsbridge.inference.fdr import benjamini_hochberg
from tsbridge.inference.pooled_fit import Hypothesis, PooledFit
from tsbridge.inference.pooling import Pooling
from tsbridge.linear.layout import Layout
from tsbridge.linear.least_squares import least_squares
from tsbridge.linear.time_course import TimeCourse

from .simulation import Noise
from .time_means import time_means

MAX_GENES = 20_000
PILOT_FDR = 0.2


@dataclass(frozen=True)
class Pilot:
    noise: Noise
    times: Floats
    profiles: Floats
    """Genes x times: each gene's likely course in units of its own residual SD, 0 if it seems not to change."""


def learn_from_pilot(genes: GeneBlocks, layout: Layout) -> Pilot:
    genes = genes.select(slice(None, None, -(-genes.n_genes // MAX_GENES)))
    course, pooling, values = TimeCourse.of(layout), Pooling(True, np.arange(genes.n_genes)), genes.read()[0]
    (test,) = PooledFit.of(genes, course.model, pooling, layout.time).test(Hypothesis(course.model.span("time")))
    within = least_squares(values, None, course.model.within())
    residual = pooling.squeeze(within.variance, within.df)
    sd = float(np.nanmean(1 / residual.variance[residual.variance > 0]) ** -0.5)
    left, subject, slope = _subject_sds(values, course.model.basis.T, layout, within.variance)
    sd *= left
    noise = Noise(sd, sd * subject, sd * slope, max(residual.prior_df or Noise.prior_df, 1))

    courses = time_means(values, None, course)
    courses -= courses[:, :1]
    # The genes that stand out were partly lucky: 1 - 1 / F of their sum of squares is signal.
    changes = benjamini_hochberg(test.pval) <= PILOT_FDR
    scale = np.where(changes, np.sqrt(np.maximum(1 - 1 / np.maximum(test.stat, 1), 0) / residual.variance), 0)
    return Pilot(noise, course.basis.grid, np.nan_to_num(courses * scale[:, None]))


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
