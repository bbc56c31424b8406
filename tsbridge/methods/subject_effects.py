"""Best linear unbiased predictions of how each subject departs from a fitted mean curve."""

import numpy as np

from tsbridge._types import Floats, Ints
from tsbridge.lmm.problem import beside

VALUES_PER_PASS = 100_000


def subject_coefficients(
    residuals: Floats,
    weights: Floats | None,
    subject: Ints,
    covariates: Floats,
    basis: Floats,
    relative_cov: Floats,
) -> Floats:
    """Genes x subjects x coefficients of `basis`, whose first column, of ones, also takes a subject's covariates.

    `residuals`, samples x genes, are from the curve at average covariates; samples are sorted by subject.
    `basis` is genes x samples x columns, and `relative_cov` the covariance of its random effects over sigma2.
    """
    starts = np.flatnonzero(np.diff(subject, prepend=-1))
    centred = covariates - covariates.mean(axis=0)
    usual = np.add.reduceat(centred, starts) / np.bincount(subject)[:, None]
    seen = ~np.isnan(residuals.T)
    root = np.sqrt(np.where(seen, 1 if weights is None else weights.T, 0))[..., None]
    own = np.empty((len(basis), len(starts), basis.shape[2]))
    size = max(VALUES_PER_PASS // len(subject), 1)
    for genes in (slice(start, start + size) for start in range(0, len(basis), size)):
        data = beside(centred, np.nan_to_num(residuals.T[genes])[..., None]) * root[genes]
        slopes, own[genes] = _solve(data, basis[genes] * root[genes], starts, relative_cov[genes, None])
        own[genes, :, 0] += slopes @ usual.T
    return own


def _solve(data: Floats, z: Floats, starts: Ints, prior: Floats) -> tuple[Floats, Floats]:
    """Henderson's equations for weighted [covariates, residual]: the covariates' coefficients, and the BLUPs."""
    zz, zdata = (np.add.reduceat(z[..., None] * x[..., None, :], starts, axis=1) for x in (z, data))
    shrunk = np.linalg.solve(np.eye(z.shape[2]) + prior @ zz, prior @ zdata)
    cross = data.mT @ data - (zdata.mT @ shrunk).sum(axis=1)
    slopes = np.linalg.pinv(cross[:, :-1, :-1], rtol=0) @ cross[:, :-1, -1:]
    return slopes[..., 0], shrunk[..., -1] - (shrunk[..., :-1] @ slopes[:, None])[..., 0]
