"""Type names used across the package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | None
Matrix: TypeAlias = Any
"""Anything that an AnnData holds in X: NumPy, SciPy sparse, HDF5, zarr or Dask."""
