from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, special

from tsbridge._blocks import GeneBlocks
from tsbridge._errors import TsbridgeError
from tsbridge._types import Bools, Floats, Ints, Matrix

from .backend import Backend, load_backend
from .fits import Fits
from .problem import Problem, has_full_rank, standardise
from .rank import estimable
from .selection import fit_models

MAX_RANDOM_EFFECTS = 8


@dataclass(frozen=True)
class Fit:
    """One mixed model for each gene. A gene that cannot be fitted is NaN, and has not converged."""

    beta: Floats
    """The fixed effects, genes x coefficients."""
    se: Floats
    """Their standard errors."""
    cov: Floats
    """Their covariance, genes x coefficients x coefficients."""
    df: Floats
    """Their Satterthwaite degrees of freedom."""
    loglik: Floats
    """The log-likelihood, restricted under REML, with the constants of lme4's ``logLik``."""
    sigma2: Floats
    """The residual variance of a value of weight 1."""
    cov_re: Floats
    """The covariance of the random effects on the data's scale, genes x effects x effects."""
    converged: Bools
    """Whether the optimum was reached. A singular fit has converged."""
    singular: Bools
    """Whether some combination of the random effects has no variance."""

    @property
    def pval(self) -> Floats:
        """The two-sided t test of each fixed effect, as lmerTest gives it."""
        return 2 * special.stdtr(self.df, -np.abs(self.beta / self.se))


def fit(
    Y: Matrix,
    X: ArrayLike,
    groups: ArrayLike,
    Z: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    reml: bool = True,
    backend: str = "batched",
    *,
    n_jobs: int | None = None,
) -> Fit:
    """Fit one linear mixed model to each column of `Y`.

    For group i, ``y_i = X_i beta + Z_i u_i + e_i``, with ``u_i ~ N(0, cov_re)`` and
    ``e_i ~ N(0, sigma2 / weights)`` (Laird and Ware 1982, Biometrics 38:963).

    Parameters
    ----------
    Y
        Samples x genes. NaN marks a missing value.
    X
        Samples x fixed effects, with its own intercept column.
    groups
        Each sample's group, such as its subject.
    Z
        Samples x random effects, with its own intercept column; they get an unstructured covariance.
        By default, a random intercept.
    weights
        Precision weights: one for each sample, or samples x genes. A weight of 0 leaves the value out.
    reml
        Restricted maximum likelihood, or else maximum likelihood.
    backend
        ``"batched"``, ``"lme4"`` or ``"statsmodels"``.
    n_jobs
        Workers; by default, all cores.

    Returns
    -------
    The estimates, with genes on the first axis. Rows of the arguments are matched by position.

    Notes
    -----
    ``Z`` may have up to 8 columns. A gene that is constant, or does not determine every coefficient, is NaN and
    not ``converged``. The t tests are lmerTest's. Expect these differences from lme4:

    - The likelihood is sometimes higher, where ``lmer`` stops early or at a local optimum. With random slopes our
      search can also miss the global one.
    - Degrees of freedom come from exact derivatives. lmerTest's drift when ``Z`` is nearly collinear or the
      variance ratio is huge.
    - ``singular`` is lme4's rule, a relative SD under 1e-4, but does not depend on the scale of ``Z`` or the
      weights.
    - A joint test combines sequential contrasts. lmerTest uses eigenvectors, which depend on the unit of time.
    """
    values = Y if sparse.issparse(Y) or hasattr(Y, "chunks") else _matrix("Y", Y)
    n_samples = values.shape[0]
    codes = _group_codes(groups, n_samples)
    order = np.argsort(codes, kind="stable")
    fixed, to_beta = _design("X", X, order)
    effects, to_effects = (None, np.eye(1)) if Z is None else _design("Z", Z, order)
    if n_samples <= fixed.shape[1]:
        raise TsbridgeError(f"X has {fixed.shape[1]} columns, so it needs more than {n_samples} samples.")
    if len(to_effects) > MAX_RANDOM_EFFECTS:
        raise TsbridgeError(f"Z has {len(to_effects)} columns, and the limit is {MAX_RANDOM_EFFECTS}.")
    problem = Problem(codes[order], fixed, np.empty((1, n_samples, 0)), None if effects is None else effects[None])
    genes = GeneBlocks.of(values, None if weights is None else _weights(weights, values.shape), n_jobs=n_jobs)
    engine = load_backend(backend, weighted=weights is not None)
    return replace(genes, rows=order).map(
        _fit_block,
        problem,
        to_beta,
        to_effects,
        engine,
        bool(reml),
        label="mixed models",
        block_size=engine.block_size([problem]),
        processes=engine.processes,
    )


def _fit_block(
    values: Floats,
    weights: Floats | None,
    problem: Problem,
    to_beta: Floats,
    to_effects: Floats,
    backend: Backend,
    reml: bool,
) -> Fit:
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isinf([lowest, highest]).any():
        raise TsbridgeError("Y has infinite values. Mark missing values as NaN.")
    block = Fits.of(problem, values, weights, compiled=backend.batched)
    fits = block.where(estimable(block) & (highest > lowest))
    optimum, found = fit_models(fits, to_beta[None], len(to_beta), reml, backend)
    # The restricted likelihood depends on the scale of X.
    rescaling = np.linalg.slogdet(to_beta).logabsdet if reml else 0
    # Row by row, F C F' is the Kronecker square of F times C.
    cov_re = optimum.relative_cov.reshape(-1, to_effects.size) @ np.kron(to_effects, to_effects).T
    fields = {
        "beta": found.value,
        "se": found.se,
        "cov": found.cov,
        "df": found.df,
        "loglik": optimum.loglik + rescaling,
        "sigma2": found.sigma2,
        "cov_re": (cov_re * found.sigma2[:, None]).reshape(optimum.relative_cov.shape),
        "converged": optimum.converged,
        "singular": found.singular,
    }
    return Fit(**{name: _for_all(own, fits.gene, values.shape[1]) for name, own in fields.items()})


def _for_all(found: np.ndarray, genes: Ints, n_genes: int) -> np.ndarray:
    """NaN or False for the genes that were not fitted."""
    if len(genes) == n_genes:
        return found
    every = np.full((n_genes, *found.shape[1:]), False if found.dtype == bool else np.nan)
    every[genes] = found
    return every


def _matrix(name: str, given: ArrayLike, n_samples: int | None = None) -> Floats:
    """A vector is one column."""
    try:
        matrix = np.asarray(given)
        matrix = matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TsbridgeError(f"{name} must hold numbers: {error}.") from None
    if matrix.ndim not in (1, 2):
        raise TsbridgeError(
            f"{name} must be a matrix with a row for each sample, and its shape is {matrix.shape}."
        )
    if n_samples is not None and len(matrix) != n_samples:
        raise TsbridgeError(
            f"{name} has {len(matrix):,} rows, and Y, which is samples x genes, has {n_samples:,}."
        )
    return matrix[:, None] if matrix.ndim == 1 else matrix


def _group_codes(groups: ArrayLike, n_samples: int) -> np.ndarray:
    labels = np.asarray(groups)
    if labels.shape != (n_samples,):
        raise TsbridgeError(
            f"groups must have one label for each of the {n_samples:,} rows of Y (samples x genes)."
        )
    codes, names = pd.factorize(labels)
    if (codes < 0).any():
        raise TsbridgeError(f"groups has no label in row {np.argmin(codes)}.")
    if not 1 < len(names) < n_samples:
        raise TsbridgeError("A mixed model needs two or more groups, and a group with more than one sample.")
    return codes


def _design(name: str, given: ArrayLike, order: np.ndarray) -> tuple[Floats, Floats]:
    matrix = _matrix(name, given, len(order)).astype(np.float64)[order]
    if not matrix.size or not np.isfinite(matrix).all():
        raise TsbridgeError(f"{name} needs at least one column, and no missing or infinite values.")
    if matrix.shape[1] > len(matrix) or not has_full_rank(matrix):
        raise TsbridgeError(f"A column of {name} is a combination of the others. Leave it out.")
    return standardise(matrix)


def _weights(given: ArrayLike, shape: tuple[int, int]) -> Floats:
    weights = _matrix("weights", given, shape[0])
    if weights.shape[1] not in (1, shape[1]):
        raise TsbridgeError(f"weights must be one for each sample or have Y's shape {shape}, not {weights.shape}.")
    if np.isinf(weights).any() or (weights < 0).any():
        raise TsbridgeError("Weights must be finite and not negative.")
    return np.broadcast_to(weights, shape)
