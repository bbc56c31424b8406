"""The EDGE test: a natural cubic spline against no change (Storey et al. 2005, doi:10.1073/pnas.0504609102)."""

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Floats
from tsbridge.inference.moderation import Pooling
from tsbridge.inference.null_bootstrap import bootstrap_pvalues
from tsbridge.linear.layout import Layout
from tsbridge.stats.pooled_model import ChangeTest, PooledModel
from tsbridge.stats.projection import LinearModel, split_strata
from tsbridge.stats.term_test import nested_squares, stack_terms


def spline_test(
    genes: GeneBlocks, layout: Layout, spline: Floats, pooling: Pooling, *, n_boot: int, rng: np.random.Generator
) -> ChangeTest:
    """`stat` is (RSS0 - RSS1) / RSS1, where both models give each subject an intercept.

    A handful of subjects is too few to resample, so with subjects the p-value is the calibrated test's.
    """
    columns, (null, tested) = stack_terms(layout.nuisance, spline)
    model = LinearModel.of(columns, layout.series)
    if model.n_series == 1:
        squares = genes.map(nested_squares, model, tested)
        pval, info = bootstrap_pvalues(genes, columns, tested, n_boot=n_boot, rng=rng), {}
        gained, left = squares.tested.sum, squares.residual.sum
    else:
        fitted = PooledModel.fit(genes, model, pooling)
        test = fitted.test(tested, subjects_differ=True)
        pval, info, left = test.pval, test.info, fitted.strata.within.sum
        gained = genes.map(split_strata, LinearModel.of(columns[:, null], layout.series)).within.sum - left
    with np.errstate(divide="ignore", invalid="ignore"):
        return ChangeTest(pval, gained / left, info)
