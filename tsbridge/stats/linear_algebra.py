"""Bases of column spaces."""

import numpy as np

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


def independent_columns(columns: Floats, outside: Floats) -> Ints:
    """Positions of the columns that add something to `outside` and to the columns before them."""
    known, kept = orthonormal_basis(outside), []
    for position in range(columns.shape[1]):
        added = orthonormal_basis(columns[:, [position]], known)
        if added.size:
            known = np.column_stack([known, added])
            kept.append(position)
    return np.array(kept, dtype=np.intp)
