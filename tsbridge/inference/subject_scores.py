"""Each subject's part in a fitted effect, and how much subjects differ in it.

For a direction x of the whitened design, of unit length, and residuals r with the tested effect left in,

    a_i = x_i' r_i      subject i's score
    h_i = x_i' x_i      its share of the information
    q = (sum a_i)^2     the sum of squares of the effect
    R = sum a_i^2 / h_i - q

R is the sum of squares of the subject x effect interaction. A direction of d dimensions, as when several groups
are compared, sums over them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tsbridge._types import Floats
from tsbridge.linear.least_squares import Fit, product, squares, typical_fit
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
        curves = np.nan_to_num(_curves(fit, rows, tested)[0][0]).reshape(*rows.shape[:2], -1)
        ranks, free = np.empty((2, len(model.subjects), len(rows)))
        for subject, own in enumerate(model.subjects):
            overlap = curves[..., own].mT @ curves[..., own]
            share, square = (
                np.einsum("css->c", overlap) + 1e-100,
                np.einsum("cst,cst->c", overlap, overlap) + 1e-200,
            )
            ranks[subject] = np.maximum(share**2 / square, 1)
            others = _other_axes(fit, tested)[:, own]
            fitted = np.einsum("cst,st->c", overlap, others.T @ others) - (square if tested is None else 0)
            free[subject] = np.clip(1 - fitted / share, 0, 1)
        return cls(rows, tested, ranks, free)

    def flipped_variance(self, model: LinearModel, signs: Floats) -> tuple[Floats, Floats]:
        """Flips x directions: how much of a flipped direction the other terms leave, and how much is itself."""
        fit = typical_fit(model)
        curves, others = np.nan_to_num(_curves(fit, self.rows, self.tested)[0][0]), _other_axes(fit, self.tested)
        by_sample, shape = signs[:, model.subject], (len(signs), *self.rows.shape[:2])
        size = np.maximum(squares(curves).reshape(shape[1:]).sum(axis=1), 1e-100)
        fitted = np.array([squares((curves * own) @ others.T) for own in by_sample]).reshape(shape).sum(axis=2)
        itself = ((by_sample @ (curves**2).T) ** 2).reshape(shape).sum(axis=2)
        return 1 - (fitted - (itself if self.tested is None else 0)) / size, itself / size


@dataclass(frozen=True)
class Scores:
    """Genes x directions, in the unit of the data."""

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


def subject_scores(fit: Fit, directions: Directions) -> tuple[Scores, Floats]:
    """Also returns the scores themselves, as subjects x genes x directions x dimensions."""
    (n_directions, d), subjects = directions.rows.shape[:2], fit.model.subjects
    curves, effects = _curves(fit, directions.rows, directions.tested)
    residuals = fit.residuals if directions.tested is None else with_effects(fit, directions.tested)
    scores = by_subject(fit.model, curves, residuals).reshape(len(subjects), len(residuals), n_directions, d)
    shares = np.array([squares(curves[..., own]) for own in subjects]).reshape(len(subjects), -1, n_directions, d)
    shares = shares.sum(axis=3) + 1e-100
    if directions.tested is None:
        scores += (shares * effects)[..., None]
    size = shares.sum(axis=0)
    floored = np.maximum(shares, LEAST_SHARE * (shares**2).sum(axis=0) / size)
    present, ranks = np.where(size > 1e-9, shares / floored, 0), directions.ranks[:, None]
    counted = (present * shares).sum(axis=0) / size
    df = (ranks * directions.free[:, None] * present).sum(axis=0) - counted * d
    lengths = scores[..., 0] ** 2 if d == 1 else squares(scores)
    total = np.einsum("sgc,sgc->gc", lengths, np.broadcast_to(ranks / floored, lengths.shape))
    rescaling = np.where(size > 1e-9, d / size, 0)
    effect = squares(effects.reshape(-1, n_directions, d)) * rescaling
    if (np.abs(rescaling - 1) > 1e-9).any():
        scores *= np.sqrt(rescaling)[..., None]
    unevenness = _unevenness(scores, lengths * rescaling) if directions.ranks.mean() > 1.5 else np.ones(1)
    return Scores(*np.broadcast_arrays(effect, total, counted, np.maximum(df, 0), unevenness)), scores


def with_effects(fit: Fit, columns: slice) -> Floats:
    """The residuals of the model that lacks these columns."""
    return fit.residuals + product(fit.axes[:, columns].mT, fit.effects[:, columns])


def by_subject(model: LinearModel, curves: Floats, residuals: Floats) -> Floats:
    """Subjects x genes x curves: each subject's part of the products of curves and residuals."""
    scores = np.empty((len(model.subjects), len(residuals), curves.shape[1]))
    for subject, own in enumerate(model.subjects):
        scores[subject] = product(curves[..., own], residuals[:, own])
    return scores


def _curves(fit: Fit, rows: Floats, tested: slice | None) -> tuple[Floats, Floats]:
    """Each dimension of each direction as whitened samples, and the effect along it."""
    flat = rows.reshape(-1, rows.shape[2])
    if tested is not None:
        return flat @ fit.axes[:, tested], fit.effects[:, tested] @ flat.T
    loadings = fit.loadings(flat)
    loadings /= np.sqrt(np.maximum(squares(loadings), 1e-300))[..., None]
    return loadings @ fit.axes[:, : flat.shape[1]], fit.estimate(loadings)


def _other_axes(fit: Fit, tested: slice | None) -> Floats:
    return (
        fit.axes[0]
        if tested is None
        else fit.model.remember(str(tested), lambda: np.delete(fit.axes[0], tested, 0))
    )


def _unevenness(scores: Floats, lengths: Floats) -> Floats:
    """From products of different subjects, which are unbiased however few the subjects."""
    stacked, d = scores.transpose(1, 2, 0, 3), scores.shape[3]
    gram = stacked @ stacked.mT if len(scores) < d else stacked.mT @ stacked
    own = (lengths**2).sum(axis=0)
    across = np.einsum("gcij,gcij->gc", gram, gram) - own
    return np.clip(d * across / np.maximum(lengths.sum(axis=0) ** 2 - own, 1e-300), 1, d)
