"""A linear model for blocks of genes: sequential effects, and the strata of its residual."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tsbridge._types import Floats, Ints
from tsbridge.stats.projection_kernels import ROUNDING, Work, fill_amplitudes, fill_effects, fill_strata

# Beyond this, no one subject sways the cohort, and their products would cost more than the fit.
MOST_SUBJECTS_COMPARED = 24


@dataclass(frozen=True)
class LinearModel:
    """Columns in the order of fitting, of about unit length, the first of them constant."""

    design: Floats
    """Columns x samples, with the samples in `order`."""
    order: Ints | None
    starts: Ints
    """Where each series begins, and the last ends. Without subjects all samples are one series."""
    subject: Ints

    @classmethod
    def of(cls, columns: Floats, series: Ints | None = None, subject: Ints | None = None) -> Self:
        """A series has a random intercept. It is a subject, unless `subject` says that one has several."""
        series = np.zeros(len(columns), dtype=np.intp) if series is None else series
        subject = series if subject is None else subject
        order = np.lexsort((series, subject))
        starts = np.flatnonzero(np.diff(series[order], prepend=-1, append=-1))
        in_order = (np.diff(order) > 0).all()
        return cls(np.ascontiguousarray(columns[order].T), None if in_order else order, starts, subject[order])

    @property
    def n_series(self) -> int:
        return len(self.starts) - 1

    @property
    def is_orthonormal(self) -> bool:
        return np.abs(self.design @ self.design.T - np.eye(len(self.design))).max() < 1e-13


@dataclass(frozen=True)
class Squares:
    """Each gene's sum of squares and its degrees of freedom."""

    sum: Floats
    df: Floats

    @property
    def mean(self) -> Floats:
        return self.sum / np.where(self.df > 0, self.df, np.nan)

    def __add__(self, other: "Squares") -> "Squares":
        return Squares(self.sum + other.sum, self.df + other.df)

    def __sub__(self, other: "Squares") -> "Squares":
        return Squares(np.maximum(self.sum - other.sum, 0), self.df - other.df)


@dataclass(frozen=True)
class Projection:
    effects: Floats
    """Genes x columns, each with the residual's variance. NaN for a column that is aliased in that gene."""
    loadings: Floats
    """Genes (or one for all) x contrasts x columns. A contrast's estimate is its loadings times the effects."""
    residual: Squares

    def squares(self, columns: slice) -> Squares:
        """What these columns add to those before them."""
        effects = self.effects[:, columns]
        known = ~np.isnan(effects)
        effects = np.where(known, effects, 0)
        return Squares(np.einsum("gc,gc->g", effects, effects), known @ np.ones(known.shape[1]))

    def estimates(self) -> Floats:
        """Genes x contrasts."""
        effects = self.effects[:, : self.loadings.shape[2]]
        effects = np.where(np.isnan(effects), 0, effects)
        if len(self.loadings) == 1:
            return effects @ self.loadings[0].T
        return np.einsum("gcj,gj->gc", self.loadings, effects)


@dataclass(frozen=True)
class Strata:
    within: Squares
    between: Squares
    series_weight: Floats
    """The mean square between series is the residual's times 1 + series_weight x the intercept's ratio."""


@dataclass(frozen=True)
class Amplitudes:
    direction: Floats
    squares: Squares
    leverage: Floats
    """How much more a variance between amplitudes adds to the curve's estimate than to the mean square."""
    concentration: Floats
    """The share of the squares that one subject accounts for."""
    products: Floats
    """One entry for each block: the lower triangles of subjects x subjects, as seen and as expected."""


def project(
    values: Floats,
    weights: Floats | None,
    model: LinearModel,
    ratio: Floats | None = None,
    contrasts: Floats | None = None,
) -> Projection:
    """Generalised least squares at each gene's ratio of intercept variance to residual variance.

    `contrasts` are rows of weights on the coefficients of a model of the first columns.
    """
    n_genes, n_columns = values.shape[1], len(model.design)
    contrasts = np.empty((0, 0)) if contrasts is None else contrasts
    if weights is None and ratio is None and model.is_orthonormal and not np.isnan(values).any():
        return _project_complete(values, model, contrasts)
    ratio = np.zeros(n_genes) if ratio is None else ratio
    lengths = np.maximum(np.linalg.norm(contrasts, axis=1), 1e-300)[:, None]
    effects, residual = np.empty((n_genes, n_columns)), np.empty((n_genes, 2))
    loadings = np.empty((n_genes, *contrasts.shape))
    unit = np.ascontiguousarray((contrasts / lengths).T)
    fill_effects(*_arguments(values, weights, model), ratio, unit, effects, loadings, residual)
    loadings *= lengths
    return Projection(effects, loadings, Squares(*residual.T))


def _project_complete(values: Floats, model: LinearModel, contrasts: Floats) -> Projection:
    """Orthonormal columns are their own decomposition, and one matrix product serves every gene."""
    values = (values if model.order is None else values[model.order]) - gene_level(values)
    effects = model.design @ values
    values -= model.design.T @ effects
    df = np.full(values.shape[1], float(len(values) - len(effects)))
    rss = np.maximum(np.einsum("sg,sg->g", values, values), ROUNDING * np.einsum("cg,cg->g", effects, effects))
    return Projection(effects.T, contrasts[None], Squares(rss, df))


def split_strata(values: Floats, weights: Floats | None, model: LinearModel) -> Strata:
    out = np.empty((5, values.shape[1]))
    fill_strata(*_arguments(values, weights, model), out)
    return Strata(Squares(out[0], out[1]), Squares(out[2], out[3]), out[4])


def own_amplitudes(
    values: Floats, weights: Floats | None, model: LinearModel, ratio: Floats, direction: Floats
) -> Amplitudes:
    """How much subjects differ along each gene's `direction`, a unit vector of its first effects."""
    out = np.empty((4, values.shape[1]))
    size = model.subject[-1] + 1 if model.subject[-1] < MOST_SUBJECTS_COMPARED else 0
    products = np.zeros((2, size, size))
    fill_amplitudes(*_arguments(values, weights, model), ratio, model.subject, direction, out, products)
    return Amplitudes(direction, Squares(out[0], out[1]), out[2], out[3], products[None])


def gene_level(values: Floats) -> Floats:
    """What is taken off each gene before it is fitted, so that a large mean costs no precision."""
    return np.fmin.reduce(values, axis=0)


def _arguments(
    values: Floats, weights: Floats | None, model: LinearModel
) -> tuple[Floats, Floats, Floats, Ints, Work]:
    if model.order is not None:
        values, weights = values[model.order], None if weights is None else weights[model.order]
    n_rows, n_samples = len(model.design) + 1, len(values)
    work = (
        np.empty((n_rows, n_samples)),
        np.empty((n_rows, model.n_series)),
        np.empty((n_rows, n_rows)),
        np.empty(n_rows),
        np.empty(model.n_series),
        np.full(n_samples, -1.0),
    )
    values = np.subtract(values, gene_level(values), order="C")
    weights = np.empty((0, 0)) if weights is None else np.ascontiguousarray(weights)
    return values, weights, model.design, model.starts, work
