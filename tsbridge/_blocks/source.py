"""Dense blocks out of whatever holds the matrix."""

import numpy as np
from scipy import sparse

from tsbridge._types import Floats, Ints, Matrix


def by_columns(matrix: Matrix) -> Matrix:
    """The matrix in a form whose columns are cheap to slice."""
    return matrix.tocsc() if sparse.issparse(matrix) else matrix


def read_block(matrix: Matrix, rows: Ints | None, columns: Ints) -> Floats:
    """Rising `columns` of the matrix as a C-ordered float64 array that the caller owns."""
    start, stop = (columns[0], columns[-1] + 1) if len(columns) else (0, 0)
    span = matrix[:, start:stop]
    if stop - start > len(columns):
        span = span[:, columns - start]
    span = span.toarray() if sparse.issparse(span) else np.asarray(span)
    if rows is None:
        return np.array(span, dtype=np.float64, order="C")
    return np.ascontiguousarray(span[rows], dtype=np.float64)
