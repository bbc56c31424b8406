"""Each subject's part in a fitted effect, and how much subjects differ in it.

For a direction x of the whitened design, of unit length, and residuals r with the tested effect left in,

    a_i = x_i' r_i      subject i's score
    h_i = x_i' x_i      its share of the information
    q = (sum a_i)^2     the sum of squares of the effect
    R = sum a_i^2 / h_i - q

R is the sum of squares of the subject x effect interaction. A direction of d dimensions, as when several groups
are compared, sums over them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tsbridge._compile import kernel
from tsbridge._types import Floats, Ints
from tsbridge.linear.algebra import orthonormal_rows
from tsbridge.linear.least_squares import LinearFit, product, squares, typical_fit
from tsbridge.linear.model import LinearModel

LEAST_SHARE = 0.2
"""A subject with less than this of the usual information counts for less than a whole subject."""


@dataclass(frozen=True)
class Directions:
    """Candidates for one effect among the columns `tested` or, without those, contrasts that each stand alone."""

    rows: Floats
    """Directions x dimensions x columns: orthonormal weights on the tested effects, or a contrast."""
    tested: slice | None
    ranks: Floats
    """Subjects x directions: how many of the dimensions a subject can show."""
    free: Floats
    """Subjects x directions: the share of a score that fitting the other terms leaves."""

    @classmethod
    def of(cls, model: LinearModel, rows: Floats, tested: slice | None) -> Self:
        fit = typical_fit(model)
        curves = np.nan_to_num(_curves(fit, rows, tested)[0][0].T).reshape(*rows.shape[:2], -1)
        other_axes = _other_axes(fit, tested)[0]
        ranks, free = np.empty((2, len(model.subjects), len(rows)))
        for subject, own in enumerate(model.subjects):
            overlap = curves[..., own].mT @ curves[..., own]
            share, square = (
                np.einsum("css->c", overlap) + 1e-100,
                np.einsum("cst,cst->c", overlap, overlap) + 1e-200,
            )
            ranks[subject] = np.maximum(share**2 / square, 1)
            others = other_axes[:, own]
            fitted = np.einsum("cst,st->c", overlap, others.T @ others) - (square if tested is None else 0)
            free[subject] = np.clip(1 - fitted / share, 0, 1)
        return cls(rows, tested, ranks, free)

    def has_other_terms(self, model: LinearModel) -> bool:
        """Beside the intercept."""
        return self.tested is None or self.tested.start > 1 or self.tested.stop < len(model.basis)

    def flipped_variance(self, fit: LinearFit, signs: Floats) -> tuple[Floats, Floats]:
        """Flips x genes x directions: what the other terms leave of a flipped one, and how much is itself."""
        curves, d = np.nan_to_num(_curves(fit, self.rows, self.tested)[0]), self.rows.shape[1]

        def flipped(parts: Floats) -> Floats:
            order = _memory_order(parts)
            sums = np.tensordot(signs, parts.transpose(order), 1)
            return np.square(sums, out=sums).transpose(np.argsort(order)).swapaxes(0, 1)

        shares = _shares(fit.model, curves)
        size, itself = np.maximum(over_dimensions(shares.sum(axis=1), d), 1e-100), flipped(shares)
        fitted = -itself if self.tested is None else np.zeros_like(itself)
        for axis in _other_axes(fit, self.tested).transpose(1, 0, 2):
            fitted += flipped(by_subject(fit.model, curves.mT, axis))
        return 1 - over_dimensions(fitted, d) / size, over_dimensions(itself, d) / size

    def carried(self, model: LinearModel, scatter: Sequence[Floats]) -> Floats:
        """How much of the residual sum of squares goes with each unit of R: 1, unless subjects differ.

        `scatter` is the mean outer product of each subject's residuals. There is one for each contrast, or one for
        all that is tested, whose dimensions count by their squared variances, as they do in what a flip changes.
        """
        if not self.has_other_terms(model):  # what a flip takes from the effect is all that the residual gains
            return np.ones(1)
        fit = typical_fit(model)
        if self.tested is None:
            curves = np.nan_to_num(_curves(fit, self.rows, None)[0][0]).T[:, None]
        else:
            curves = fit.axes[:, self.tested]
        with_it, along = np.zeros((2, len(curves)))
        for own, products in zip(model.subjects, scatter, strict=True):
            part, axes = curves[..., own], orthonormal_rows(curves[..., own])
            variance, linked = np.einsum("cds,cds->c", part @ products, part), axes @ products
            with_it += variance * squares(linked).sum(axis=1) / (squares(linked @ axes.mT).sum(axis=1) + 1e-100)
            along += variance
        return np.maximum(with_it / (along + 1e-100), 1)


@dataclass(frozen=True)
class Scores:
    """Genes x directions, in the unit of the data. What all genes share has one row."""

    effect: Floats
    """q."""
    total: Floats
    """R + `counted` x q, which no flip of a subject changes."""
    counted: Floats
    """The share of the information that belongs to subjects who count in full."""
    df: Floats
    """Of R."""
    unevenness: Floats
    """1 / Greenhouse and Geisser's epsilon, for a subject who shows several dimensions."""


def subject_scores(fit: LinearFit, directions: Directions) -> Scores:
    (n_directions, d), tested, model = directions.rows.shape[:2], directions.tested, fit.model
    curves, effects = _curves(fit, directions.rows, tested)
    residuals = fit.residuals if tested is None else with_effects(fit, tested)
    shares = over_dimensions(_shares(model, curves), d)
    size = np.einsum("gsc->gc", shares) + 1e-100
    least = LEAST_SHARE * _over_subjects(shares, shares) / size + 1e-100
    weights = np.where(size > 1e-9, 1.0, 0.0)[:, None] / np.maximum(shares, least[:, None])
    present = shares * weights
    counted = _over_subjects(present, shares) / size
    df = _over_subjects(present, (directions.ranks * directions.free)[None]) - counted * d
    effect = over_dimensions(np.square(effects), d) * np.where(size > 1e-9, d / size, 0)
    weights *= directions.ranks
    # With one dimension, what is squared is each subject's departure from the common effect.
    common = effects / size if d == 1 and tested is not None else None
    each = weights if d == 1 else weights.repeat(d, axis=2)
    total = over_dimensions(_weighted_squares(model, curves, residuals, each, shares, common), d)
    if d == 1:
        total += counted * effect
    unevenness = np.ones((1, 1))
    if directions.ranks.mean() > 1.5:
        scores = by_subject(model, curves.mT, residuals)
        unevenness = _unevenness(scores.reshape(*scores.shape[:2], n_directions, d))
    return Scores(*map(np.asfortranarray, (effect, total, counted, np.maximum(df, 0), unevenness)))


def flippable_scores(fit: LinearFit, directions: Directions) -> Floats:
    """Genes x subjects x the tested effects, or x the contrasts: what sums to each over the subjects."""
    if directions.tested is not None:
        return by_subject(fit.model, fit.axes[:, directions.tested], with_effects(fit, directions.tested))
    curves, effects = _curves(fit, directions.rows, None)
    return by_subject(fit.model, curves.mT, fit.residuals) + _shares(fit.model, curves) * effects[:, None]


def score_scatter(fit: LinearFit, columns: slice, residuals: Floats) -> Floats:
    """The sum, over genes and subjects, of the outer products of the scores for these columns."""
    axes = fit.axes[:, columns]
    if len(axes) == 1:
        return np.sum(
            [axes[0, :, s] @ (residuals[:, s].T @ residuals[:, s]) @ axes[0, :, s].T for s in fit.model.subjects],
            axis=0,
        )
    scores = by_subject(fit.model, axes, residuals)
    return np.tensordot(scores, scores, ((0, 1), (0, 1)))


def with_effects(fit: LinearFit, columns: slice) -> Floats:
    """The residuals of the model that lacks these columns."""
    residuals = product(fit.axes[:, columns].mT, fit.effects[:, columns])
    residuals += fit.residuals
    return residuals


def by_subject(model: LinearModel, curves: Floats, residuals: Floats) -> Floats:
    """Genes x subjects x curves: each subject's part of the products of curves and residuals."""
    if len(curves) == 1:
        scores = np.empty((len(model.subjects), curves.shape[1], len(residuals)))
        for own, part in zip(model.subjects, scores, strict=True):
            np.matmul(curves[0, :, own], residuals.T[own], out=part)
        return scores.transpose(2, 0, 1)
    return _subject_products(model, curves.mT, residuals[..., None])


def _shares(model: LinearModel, curves: Floats) -> Floats:
    """Genes x subjects x curves: h."""
    return _subject_products(model, curves, curves)


def _subject_products(model: LinearModel, first: Floats, second: Floats) -> Floats:
    """From genes x samples x curves to genes x subjects x curves. `second` may have one curve for all."""
    order = _memory_order(first)
    first, second = (np.ascontiguousarray(own.transpose(order)) for own in (first, second))
    sums = np.zeros((len(model.subjects), *first.shape[1:]))
    _add_products(first, second, model.intercepts[-1], sums)
    return sums.transpose(np.argsort(order))


@kernel
def _add_products(first: Floats, second: Floats, subject: Ints, sums: Floats) -> None:
    for sample in range(len(first)):
        for row in range(first.shape[1]):
            left, right = first[sample, row], second[sample, min(row, second.shape[1] - 1)]
            own = sums[subject[sample], row]
            if len(right) == 1:
                factor = right[0]
                for at in range(len(own)):
                    own[at] += left[at] * factor
            else:
                for at in range(len(own)):
                    own[at] += left[at] * right[at]


def _weighted_squares(
    model: LinearModel, curves: Floats, residuals: Floats, weights: Floats, shares: Floats, common: Floats | None
) -> Floats:
    """Genes x curves: the sum over subjects of weight x (score - share x `common`)^2."""
    if len(curves) > 1:
        scores = by_subject(model, curves.mT, residuals)
        if common is not None:
            scores -= shares * np.asfortranarray(common)[:, None]
        return _over_subjects(np.square(scores, out=scores), weights)
    # Shared curves need one subject's scores at a time, if the square is multiplied out.
    scaled = (curves[0] * np.sqrt(weights[0])[model.subject]).T
    total, part = np.zeros((2, len(scaled), len(residuals)))
    for own in model.subjects:
        total += np.square(np.matmul(scaled[:, own], residuals.T[own], out=part), out=part)
    if common is None:
        return total.T
    crossed = product((curves * (weights * shares)[:, model.subject]).mT, residuals)
    return total.T + common * (common * _over_subjects(weights * shares, shares) - 2 * crossed)


def over_dimensions(values: Floats, d: int) -> Floats:
    """From each dimension of each direction, on the last axis, to each direction."""
    return sum((values[..., dimension::d] for dimension in range(1, d)), values[..., ::d])


def _curves(fit: LinearFit, rows: Floats, tested: slice | None) -> tuple[Floats, Floats]:
    """Genes x samples x each dimension of each direction, whitened; and the effects along them."""
    flat = rows.reshape(-1, rows.shape[2])
    if tested is not None:
        return _combined(flat, fit.axes[:, tested]), product(flat[None], fit.effects[:, tested])
    loadings, size = fit.loadings(flat), flat.shape[1]
    scale = np.maximum(squares(loadings), 1e-300) ** -0.5
    curves = _combined(flat, fit.steps[:, :size, :size].mT @ fit.axes[:, :size])
    curves *= np.asarray(scale, order="F" if len(scale) >= len(flat) else "C")[:, None]
    return curves, np.asfortranarray(fit.estimate(loadings) * scale)


def _combined(rows: Floats, axes: Floats) -> Floats:
    """Genes x samples x rows, in `_memory_order`."""
    if len(axes) >= len(rows):
        return (rows @ np.ascontiguousarray(axes.T)).transpose(2, 0, 1)
    return np.matmul(axes.mT, rows.T, out=np.empty((axes.shape[2], len(axes), len(rows))).transpose(1, 0, 2))


def _memory_order(curves: Floats) -> tuple[int, int, int]:
    """Samples first, and last the longer of genes and curves: a model of many groups fits few genes at a time."""
    return (1, 2, 0) if len(curves) >= curves.shape[2] else (1, 0, 2)


def _over_subjects(first: Floats, second: Floats) -> Floats:
    return np.einsum("gsc,gsc->gc", *np.broadcast_arrays(first, second))


def _other_axes(fit: LinearFit, tested: slice | None) -> Floats:
    return fit.axes if tested is None else np.delete(fit.axes, tested, axis=1)


def _unevenness(scores: Floats) -> Floats:
    """From products of different subjects, which are unbiased however few the subjects."""
    stacked, d, lengths = scores.transpose(0, 2, 1, 3).copy(), scores.shape[3], squares(scores)
    gram = stacked @ stacked.mT if scores.shape[1] < d else stacked.mT @ stacked
    own = (lengths**2).sum(axis=1)
    across = np.einsum("gcij,gcij->gc", gram, gram) - own
    return np.clip(d * across / np.maximum(lengths.sum(axis=1) ** 2 - own, 1e-300), 1, d)
