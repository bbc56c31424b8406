"""Whether a gene's free course departs from a curve that was chosen for that gene."""

import numpy as np

from tsbridge._blocks import PerGene
from tsbridge._types import Floats, Ints
from tsbridge.linear.block_fits import map_fits
from tsbridge.linear.least_squares import Fit, squares, typical_fit

from .pooled_fit import PooledFit
from .subject_scores import by_subject
from .tails import f_tail


@np.errstate(divide="ignore", invalid="ignore")
def lack_of_fit(fitted: PooledFit, columns: slice, curves: Floats, chosen: Ints) -> Floats:
    """`curves` is candidates x terms x samples, with zeros for an absent term, and `chosen` picks each gene's.

    With subjects, the departure is compared with theirs by an F test with Huynh and Feldt's correction.
    """
    model = fitted.model
    expected = None
    if fitted.compares_subjects:
        axes = typical_fit(model).axes[0]
        taken = np.vstack([axes[:, own] @ axes[columns, own].T for own in model.subjects])
        expected = np.eye(taken.shape[1]) - taken.T @ taken
    total, d, variance, df, epsilon = map_fits(
        fitted.genes, model, _departure, columns, curves @ model.basis.T, PerGene(chosen), expected
    )
    if expected is None:
        residual = fitted.pooling.squeeze(variance, df)
        variance, df = residual.variance, residual.df
    return np.where((d > 0) & (df > 0), f_tail(total / d / variance, d * epsilon, df * epsilon), np.nan)


@np.errstate(divide="ignore", invalid="ignore")
def _departure(
    fit: Fit, columns: slice, curves: Floats, chosen: Ints, expected: Floats | None
) -> tuple[Floats, ...]:
    """Its sum of squares and df, the variance to compare it with and that one's df, and epsilon."""
    present = ~fit.aliased[:, None, columns]
    to_effects = np.linalg.inv(fit.steps)[..., columns] * present
    terms = (curves @ to_effects[0])[chosen] if len(to_effects) == 1 else curves[chosen] @ to_effects
    outside = np.broadcast_to(present * np.eye(terms.shape[2]), (len(terms), *[terms.shape[2]] * 2)).copy()
    for term in terms.transpose(1, 0, 2):
        new = np.einsum("gkl,gl->gk", outside, term)
        new *= np.where(squares(new) > 1e-16 * squares(term), squares(new) ** -0.5, 0)[:, None]
        outside -= new[:, :, None] * new[:, None, :]
    effects, d = fit.effects[:, columns], np.einsum("gkk->g", outside).round()
    total = np.einsum("gk,gk->g", np.einsum("gkl,gl->gk", outside, effects), effects)
    if expected is None:
        return total, d, fit.variance, fit.df, np.ones(len(d))
    scores = by_subject(fit.model, fit.axes[:, columns], fit.residuals)
    scatter = scores.mT @ scores @ outside
    seen, share = np.einsum("gkk->g", scatter), np.tensordot(outside, expected) / d
    n_df = share / (1 - share)
    spread = seen**2 / np.einsum("gkl,glk->g", scatter, scatter)
    corrected = np.where(n_df > spread + 1e-6, ((n_df + 1) * spread - 2) / (n_df - spread), 1)
    return total, d, seen / share / d, d * n_df, np.clip(corrected / d, 1 / d, 1)
