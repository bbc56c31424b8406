"""Bases of column spaces."""

import numpy as np
from scipy import sparse

from tsbridge._types import Floats, Ints


def orthonormal_basis(columns: Floats, outside: Floats | None = None, tolerance: float = 1e-8) -> Floats:
    """An orthonormal basis of what the columns add to `outside`, whatever their scales."""
    lengths = np.linalg.norm(columns, axis=0)
    columns = columns[:, lengths > 0] / lengths[lengths > 0]
    if outside is not None:
        known = orthonormal_basis(outside)
        columns = columns - known @ (known.T @ columns)
    basis, strength, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, strength > tolerance]


def sequential_basis(columns: Floats) -> tuple[Floats, Ints]:
    """Gram-Schmidt: as rows, what each column adds to those before it, and which columns add anything."""
    basis = np.empty(columns.T.shape)
    kept: list[int] = []
    for position, column in enumerate(np.ascontiguousarray(columns.T)):
        known = basis[: len(kept)]
        left = column - (known @ column) @ known
        left -= (known @ left) @ known  # twice, since once loses orthogonality when little is left
        length = np.linalg.norm(left)
        if length > 1e-8 * np.linalg.norm(column):
            basis[len(kept)] = left / length
            kept.append(position)
    return basis[: len(kept)], np.array(kept, dtype=np.intp)


def independent_columns(columns: Floats, outside: Floats) -> Ints:
    """Positions of the columns that add something to `outside` and to the columns before them."""
    kept = sequential_basis(np.column_stack([outside, columns]))[1] - outside.shape[1]
    return kept[kept >= 0]


def membership(codes: Ints) -> sparse.csr_array:
    """Codes x rows: what sums the rows of each code."""
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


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


def orthonormal_rows(rows: Floats) -> Floats:
    """For a stack of matrices. What a matrix lacks in rank becomes rows of zeros."""
    _, strength, axes = np.linalg.svd(rows, full_matrices=False)
    return axes * (strength > 1e-7 * strength.max(initial=0))[..., None]
