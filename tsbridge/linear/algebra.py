"""Bases of column spaces."""

import numpy as np
from scipy import sparse

from tsbridge._types import Bools, Floats, Ints


def orthonormal_basis(columns: Floats, outside: Floats | None = None, tolerance: float = 1e-8) -> Floats:
    """An orthonormal basis of what the columns add to `outside`, whatever their scales."""
    lengths = np.linalg.norm(columns, axis=0)
    columns = columns[:, lengths > 0] / lengths[lengths > 0]
    if outside is not None:
        known = orthonormal_basis(outside)
        columns = columns - known @ (known.T @ columns)
    basis, strength, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, strength > tolerance]


def sequential_basis(columns: Floats, outside: Floats) -> Floats:
    """Gram-Schmidt: for each column that adds something to `outside` and to those before, what it adds."""
    return _gram_schmidt(columns, outside)[0]


def independent_columns(columns: Floats, outside: Floats) -> Ints:
    """Positions of the columns that add something to `outside` and to the columns before them."""
    return _gram_schmidt(columns, outside)[1]


def membership(codes: Ints, among: Bools | None = None) -> sparse.csr_array:
    """Codes x rows: what sums the rows of each code, or only those `among` them."""
    counted = np.ones(len(codes)) if among is None else among.astype(np.float64)
    return sparse.csr_array((counted, (codes, np.arange(len(codes)))))


def centre_within(columns: Floats, series: Ints) -> Floats:
    """Each row less the mean of the rows of its series."""
    return columns - (membership(series) @ columns)[series] / np.bincount(series)[series, None]


def rank_within(columns: Floats, series: Ints) -> int:
    """How many dimensions the columns add to an intercept for each series."""
    strength = np.linalg.svd(centre_within(orthonormal_basis(columns), series), compute_uv=False)
    return int(np.count_nonzero(strength > 1e-8))


def residual_df(columns: Floats, series: Ints | None) -> int:
    """What these columns and an intercept for each series leave. Without series there is one intercept."""
    series = np.zeros(len(columns), dtype=np.intp) if series is None else series
    return len(columns) - int(series.max()) - 1 - rank_within(columns, series)


def _gram_schmidt(columns: Floats, outside: Floats) -> tuple[Floats, Ints]:
    known, kept = orthonormal_basis(outside), []
    n_outside = known.shape[1]
    for position, column in enumerate(columns.T):
        left = column - known @ (column @ known)
        left -= known @ (left @ known)  # twice, since once loses orthogonality when little is left
        length = np.linalg.norm(left)
        if length > 1e-8 * np.linalg.norm(column):
            known = np.column_stack([known, left / length])
            kept.append(position)
    return known[:, n_outside:], np.array(kept, dtype=np.intp)
