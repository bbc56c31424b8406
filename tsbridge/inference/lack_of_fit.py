"""Whether a gene's free course departs from a curve that was chosen for that gene."""

from functools import partial

import numpy as np

from tsbridge._blocks import PerGene
from tsbridge._types import Floats, Ints
from tsbridge.linear.least_squares import LinearFit, typical_fit

from .moderation import Variances
from .pooled_fit import PooledFit, Question
from .subject_scores import by_subject
from .tails import f_tail


def lack_of_fit(fitted: PooledFit, columns: slice, curves: Floats, chosen: Ints) -> Question[Floats]:
    """`curves` is candidates x terms x samples, with zeros for an absent term, and `chosen` picks each gene's.

    With subjects, the departure is compared with theirs by an F test with Huynh and Feldt's correction.
    """
    model = fitted.model
    expected = None
    if fitted.compares_subjects:
        axes = typical_fit(model).axes[0]
        taken = np.vstack([axes[:, own] @ axes[columns, own].T for own in model.subjects])
        expected = np.eye(taken.shape[1]) - taken.T @ taken

    def conclude(said: tuple[Floats, ...], residual: Variances, _: Floats) -> Floats:
        within = (residual.variance, residual.df) if expected is None else ()
        return fitted.genes.map_summaries(_tail, *map(PerGene, (*said, *within)))

    return Question(fitted, partial(_departure, columns, curves @ model.basis.T, expected), chosen, conclude)


@np.errstate(divide="ignore", invalid="ignore")
def _tail(total: Floats, d: Floats, variance: Floats, df: Floats, epsilon: Floats | float = 1) -> Floats:
    return np.where((d > 0) & (df > 0), f_tail(total / d / variance, d * epsilon, df * epsilon), np.nan)


@np.errstate(divide="ignore", invalid="ignore")
def _departure(
    columns: slice, curves: Floats, expected: Floats | None, fit: LinearFit, chosen: Ints
) -> tuple[Floats, ...]:
    """Its sum of squares and df. With subjects, also the variance between them, its df, and epsilon."""
    present = ~fit.aliased[:, columns]
    to_effects = np.linalg.inv(fit.steps)[..., columns] * present[:, None]
    terms = (curves @ to_effects[0])[chosen] if len(to_effects) == 1 else curves[chosen] @ to_effects
    # From here genes are last, and the terms become orthonormal axes of the effects.
    axes, left, d = terms.transpose(1, 2, 0).copy(), fit.effects[:, columns].T.copy(), fit.rank(columns)
    for term, axis in enumerate(axes):
        whole = _dot(axis, axis)
        for earlier in axes[:term]:
            axis -= earlier * _dot(earlier, axis)
        new = _dot(axis, axis)
        axis *= np.where(new > 1e-16 * whole, 1 / np.sqrt(new), 0)
        left -= axis * _dot(axis, left)
        d = d - (new > 1e-16 * whole)
    if expected is None:
        return _dot(left, left), d
    scores = np.ascontiguousarray(by_subject(fit.model, fit.axes[:, columns], fit.residuals).transpose(1, 2, 0))
    scatter, share = np.einsum("skg,slg->klg", scores, scores), np.diagonal(expected) @ present.T
    for axis in axes:
        scatter -= np.einsum("klg,lg->kg", scatter, axis)[:, None] * axis
        share = share - _dot(axis, expected @ axis)
    seen, share = np.trace(scatter), share / d
    n_df = share / (1 - share)
    spread = seen**2 / np.einsum("klg,lkg->g", scatter, scatter)
    corrected = np.where(n_df > spread + 1e-6, ((n_df + 1) * spread - 2) / (n_df - spread), 1)
    return _dot(left, left), d, seen / share / d, d * n_df, np.clip(corrected / d, 1 / d, 1)


def _dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("kg,kg->g", left, right)
