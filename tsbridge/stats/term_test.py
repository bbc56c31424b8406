"""The test of some columns of a linear model, with or without subjects."""

from dataclasses import dataclass

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Floats
from tsbridge.inference.moderation import Pooling
from tsbridge.inference.tails import f_tail
from tsbridge.linear.algebra import orthonormal_basis, sequential_basis
from tsbridge.linear.layout import Layout
from tsbridge.stats.pooled_model import ChangeTest, PooledModel
from tsbridge.stats.projection import LinearModel, Squares, project


@dataclass(frozen=True)
class NestedSquares:
    tested: Squares
    residual: Squares


def stack_terms(*terms: Floats) -> tuple[Floats, list[slice]]:
    """Orthonormal columns for what each term adds to those before it, and where each term's are."""
    columns, places = orthonormal_basis(terms[0]), []
    places.append(slice(0, columns.shape[1]))
    for term in terms[1:]:
        columns = np.column_stack([columns, sequential_basis(term, columns)])
        places.append(slice(places[-1].stop, columns.shape[1]))
    return columns, places


def nested_squares(values: Floats, weights: Floats | None, model: LinearModel, tested: slice) -> NestedSquares:
    fit = project(values, weights, model)
    return NestedSquares(fit.squares(tested), fit.residual)


def term_test(
    genes: GeneBlocks, model: LinearModel, tested: slice, pooling: Pooling, *, subjects_differ: bool = True
) -> ChangeTest:
    """An F test for independent samples, and the calibrated test for subjects."""
    if model.n_series > 1:
        return PooledModel.fit(genes, model, pooling).test(tested, subjects_differ=subjects_differ)
    squares = genes.map(nested_squares, model, tested, label="testing")
    residual = pooling.squeeze(squares.residual.mean, squares.residual.df)
    with np.errstate(divide="ignore", invalid="ignore"):
        stat = squares.tested.mean / residual.variance
    return ChangeTest(f_tail(stat, squares.tested.df, residual.df), stat, {"prior_df": residual.prior_df})


def anova(genes: GeneBlocks, layout: Layout, pooling: Pooling, *, subjects_differ: bool = True) -> ChangeTest:
    """Time as a factor, after the covariates."""
    columns, (_, time) = stack_terms(layout.nuisance, layout.time_indicators)
    return term_test(genes, LinearModel.of(columns, layout.series), time, pooling, subjects_differ=subjects_differ)
