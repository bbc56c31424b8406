"""The one least-squares fit: whiten for weights and random intercepts, then project on orthonormal axes.

Arrays have genes first. Those that depend on the design alone have a first axis of length 1 when all genes
share them, as complete genes without weights of their own do. The effects and residuals of such genes are in
Fortran order.
"""

from dataclasses import dataclass, replace

import numpy as np

from tsbridge._blocks import take
from tsbridge._compile import kernel
from tsbridge._types import Bools, Floats, Ints

from .model import LinearModel

ALIASED = 1e-12
"""A column adds nothing to those before it when this share of its squared length is left."""
_ROWS_AT_ONCE = 24


@dataclass(frozen=True)
class LinearFit:
    model: LinearModel
    axes: Floats
    """Genes x columns x samples: the whitened columns, made orthonormal in order. An aliased one is 0."""
    steps: Floats
    """Genes x columns x columns: each axis as a combination of the model's basis."""
    aliased: Bools
    root_weights: Floats
    effects: Floats
    """Genes x columns: the data along each axis. Their squares are the sequential sums of squares."""
    residuals: Floats
    """Genes x samples, whitened. 0 where a value is missing."""
    df: Floats
    rss: Floats
    """Kept above rounding error, so that an exact fit has a variance."""

    @property
    def variance(self) -> Floats:
        return self.rss / np.where(self.df > 0, self.df, np.nan)

    @property
    def leverage(self) -> Floats:
        return np.einsum("gps,gps->gs", self.axes, self.axes)

    def of_genes(self, genes: Bools) -> "LinearFit":
        each = {name: take(own, genes) for name, own in vars(self).items() if np.shape(own)[:1] == genes.shape}
        return replace(self, **each)

    def rank(self, columns: slice) -> Floats:
        return np.broadcast_to((~self.aliased[:, columns]).sum(axis=1), self.df.shape).astype(np.float64)

    def loadings(self, contrasts: Floats) -> Floats:
        """Genes x contrasts x columns: an estimate is its loadings times the effects. NaN if not estimable.

        Contrasts of the first few columns are those of the smaller model.
        """
        size = contrasts.shape[1]
        loadings = contrasts @ self.steps[:, :size, :size].mT
        if self.aliased.any():
            aliased = self.aliased[:, None, :size]
            loadings[squares(loadings * aliased) > ALIASED * squares(contrasts)] = np.nan
            loadings *= ~aliased
        return loadings

    def estimate(self, loadings: Floats) -> Floats:
        return product(loadings, self.effects[:, : loadings.shape[2]])


def least_squares(
    values: Floats, weights: Floats | None, model: LinearModel, ratios: Floats | None = None
) -> LinearFit:
    """Fit samples x genes, in which NaN is a missing value. `ratios` are each gene's, in place of the model's."""
    missing = np.isnan(values)
    if (weights is None and ratios is None and not missing.any()) or not missing.size:
        root = np.sqrt(model.weights)[None]
        axes, steps, aliased = model.remember("axes", lambda: _axes(root, model))
        response = _whiten_shared(values, model).T
    else:
        root = np.sqrt(np.where(missing.T, 0, model.weights * (1.0 if weights is None else weights.T)), order="C")
        axes, steps, aliased = _axes(root, model, ratios)
        response = _whiten(np.where(missing, 0, values).T[:, None], root, model, ratios)[:, 0]
    effects = product(axes, response)
    response -= product(axes.mT, effects)
    df = np.count_nonzero(root, axis=1) - (~aliased).sum(axis=1)
    if np.inf in model.ratios:
        df -= np.count_nonzero(model.members[model.ratios.index(np.inf)] @ root.T, axis=0)
    rss = np.maximum(squares(response), 1e-28 * squares(effects) + 1e-200)
    return LinearFit(model, axes, steps, aliased, root, effects, response, df + np.zeros(len(effects)), rss)


def typical_fit(model: LinearModel) -> LinearFit:
    """That of a complete gene of zeros, for what depends on the design alone."""
    return model.remember("typical", lambda: least_squares(np.zeros((model.n_samples, 1)), None, model))


def product(matrices: Floats, vectors: Floats) -> Floats:
    """Each gene's matrix, or the one that all share, times its vector."""
    if len(matrices) == 1:
        return (matrices[0] @ vectors.T).T
    return np.einsum("gij,gj->gi", matrices, vectors)


def squares(vectors: Floats) -> Floats:
    """Sums of squares along the last axis."""
    return np.einsum("...i,...i->...", vectors, vectors)


def _axes(root: Floats, model: LinearModel, ratios: Floats | None = None) -> tuple[Floats, Floats, Bools]:
    axes = _whiten(model.basis[None], root, model, ratios)
    steps = np.zeros((len(axes), len(model.basis), len(model.basis)))
    aliased = np.zeros(axes.shape[:2], dtype=bool)
    for start in range(0, len(model.basis), _ROWS_AT_ONCE):
        rows = slice(start, min(start + _ROWS_AT_ONCE, len(model.basis)))
        removed = np.zeros((len(axes), rows.stop - start))
        if start:  # matrix products take the earlier axes off these rows several times as fast
            along = axes[:, rows] @ axes[:, :start].mT
            axes[:, rows] -= along @ axes[:, :start]
            steps[:, rows, :start], removed = -along @ steps[:, :start, :start], squares(along)
        _orthonormalise(axes, steps, aliased, start, removed)
    return axes, steps, aliased


def _whiten(rows: Floats, root: Floats, model: LinearModel, ratios: Floats | None = None) -> Floats:
    """Genes x rows x samples, times the inverse root of the covariance 1 / weights + sum of ratio x Z Z'."""
    rows = np.multiply(rows, root[:, None], order="C")
    ones = np.ascontiguousarray(root)
    # For each kind of intercept in turn, that takes share x ones x sum(ones x row) off each unit's rows.
    for level, (codes, members) in enumerate(zip(model.intercepts, model.members, strict=True)):
        ratio = model.ratios[level] if ratios is None else ratios[:, level, None]
        if np.any(ratio):
            size = np.add((members @ np.square(ones.T, order="C")).T, 1e-300, order="C")
            left = 1 / np.sqrt(1 + ratio * size)
            _shrink_means(rows, codes.astype(np.uintp), ones, (1 - left) / size, np.empty(size.shape[1]))
            ones = np.multiply(ones, left[:, codes], order="C") if level + 1 < len(model.intercepts) else ones
    return rows


def _whiten_shared(values: Floats, model: LinearModel) -> Floats:
    """The same of samples x genes that have the model's own covariance: one small matrix for each subject."""

    def matrices() -> list[Floats]:
        visit = np.concatenate([np.arange(own.stop - own.start) for own in model.subjects])
        columns = _whiten(np.eye(visit.max() + 1)[None, :, visit], root[None], model)[0]
        return [columns[: own.stop - own.start, own].T.copy() for own in model.subjects]

    root = np.sqrt(model.weights)
    if not any(model.ratios):
        return np.multiply(values, root[:, None], order="C")
    whitened = np.empty(values.shape)
    for own, matrix in zip(model.subjects, model.remember("whitening", matrices), strict=True):
        np.matmul(matrix, values[own], out=whitened[own])
    return whitened


@kernel
def _shrink_means(rows: Floats, codes: Ints, ones: Floats, share: Floats, totals: Floats) -> None:
    """One step of `_whiten`, in place. `totals` is working memory."""
    n_genes, n_rows, n_samples = rows.shape
    for gene in range(n_genes):
        for row in range(n_rows):
            own, one, run = rows[gene, row], ones[gene], 0.0
            for unit in range(len(totals)):
                totals[unit] = 0.0
            for sample in range(n_samples):
                run += one[sample] * own[sample]
                if sample + 1 == n_samples or codes[sample + 1] != codes[sample]:
                    totals[codes[sample]] += run * share[gene, codes[sample]]
                    run = 0.0
            for sample in range(n_samples):
                own[sample] -= totals[codes[sample]] * one[sample]


@kernel
def _orthonormalise(axes: Floats, steps: Floats, aliased: Bools, start: int, lost: Floats) -> None:
    """Modified Gram-Schmidt on some of each gene's rows, with the same steps taken on an identity matrix.

    They have `lost` these squared lengths to the rows before `start`.
    """
    n_genes, _, n_samples = axes.shape
    for gene in range(n_genes):
        own, taken = axes[gene], steps[gene]
        for row in range(start, start + lost.shape[1]):
            taken[row, row], removed = 1.0, lost[gene, row - start]
            for earlier in range(start, row):
                along = 0.0
                for sample in range(n_samples):
                    along += own[row, sample] * own[earlier, sample]
                for sample in range(n_samples):
                    own[row, sample] -= along * own[earlier, sample]
                for column in range(earlier + 1):
                    taken[row, column] -= along * taken[earlier, column]
                removed += along * along
            left = 0.0
            for sample in range(n_samples):
                left += own[row, sample] ** 2
            aliased[gene, row] = left <= ALIASED * removed + 1e-22
            scale = 0.0 if aliased[gene, row] else 1 / np.sqrt(left)
            for sample in range(n_samples):
                own[row, sample] *= scale
            for column in range(row + 1):
                taken[row, column] *= 1.0 if aliased[gene, row] else scale
