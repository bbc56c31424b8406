"""Columns out of whatever holds the matrix: memory, HDF5, zarr or Dask."""

import sys

import numpy as np
from scipy import sparse

from tsbridge._types import Floats, Ints, Matrix

VALUES_PER_READ = 4_000_000


def is_in_memory(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray) or sparse.issparse(matrix)


def is_dask(matrix: Matrix) -> bool:
    return hasattr(matrix, "__dask_graph__")


def is_on_cluster(matrix: Matrix) -> bool:
    """Persisted there, so that only its workers can read it."""
    distributed = sys.modules.get("distributed")
    return distributed is not None and is_dask(matrix) and bool(distributed.futures_of(matrix))


def by_columns(matrix: Matrix) -> Matrix:
    """The matrix in a form whose columns are cheap to slice."""
    if getattr(matrix, "format", None) == "csr" and hasattr(matrix, "to_memory"):
        matrix = matrix.to_memory()  # on disk, each slice of columns would read every row
    return matrix.tocsc() if sparse.issparse(matrix) else matrix


def cut_columns(matrix: Matrix, columns: Ints) -> Matrix:
    """Rising `columns`. A Dask array stays lazy, and a file is read in stretches of bounded size."""
    start, stop = (int(columns[0]), int(columns[-1]) + 1) if len(columns) else (0, 0)
    if stop - start == len(columns):
        return matrix[:, start:stop]
    width = max(VALUES_PER_READ // matrix.shape[0], 1)
    if is_in_memory(matrix) or is_dask(matrix) or stop - start <= width:
        return matrix[:, start:stop][:, columns - start]
    stretches = np.split(columns, np.flatnonzero(np.diff((columns - start) // width)) + 1)
    return np.hstack([_dense(cut_columns(matrix, stretch)) for stretch in stretches])


def in_memory(matrix: Matrix) -> Matrix:
    # The pipeline already has a job on every core, or on every worker.
    return by_columns(matrix.compute(scheduler="synchronous")) if is_dask(matrix) else matrix


def read_block(matrix: Matrix, rows: Ints | None, columns: Ints) -> Floats:
    """Rising `columns` of the matrix as a C-ordered float64 array that the caller owns."""
    block = _dense(in_memory(cut_columns(matrix, columns)))
    if rows is None:
        return np.array(block, dtype=np.float64, order="C")
    return np.ascontiguousarray(block[rows], dtype=np.float64)


def _dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
