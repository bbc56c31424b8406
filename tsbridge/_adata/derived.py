"""A new matrix from an old one, block by block: at once in memory, and lazily on disk."""

from collections.abc import Callable
from functools import partial

import numpy as np
from anndata import AnnData
from scipy import sparse

from tsbridge._blocks import GeneBlocks
from tsbridge._errors import TsbridgeError
from tsbridge._types import Floats, Matrix

VALUES_PER_CHUNK = 1_000_000


def in_memory(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray) or sparse.issparse(matrix)


def derive(matrix: Matrix, function: Callable[[Floats], Floats], n_jobs: int | None) -> Matrix:
    """`function` sees all samples of some genes, and returns an array of that shape."""
    if in_memory(matrix):
        return GeneBlocks.of(matrix, n_jobs=n_jobs).map(_by_gene, function).T
    require_dask()
    import dask.array

    lazy = matrix if isinstance(matrix, dask.array.Array) else dask.array.from_array(matrix, chunks=-1)
    if lazy.numblocks[0] > 1 or lazy.numblocks[1] == 1:
        lazy = lazy.rechunk(gene_chunks(matrix.shape))
    return lazy.map_blocks(partial(_on_chunk, function), meta=np.empty((0, 0)))


def gene_chunks(shape: tuple[int, int]) -> tuple[int, int]:
    """Dask chunks of whole genes."""
    return max(shape[0], 1), max(min(VALUES_PER_CHUNK // max(shape[0], 1), shape[1]), 1)


def lazy_element(element: Matrix) -> Matrix:
    """An HDF5 or zarr matrix as a Dask array, which opens the file anew wherever it is computed."""
    require_dask()
    from anndata.experimental import read_elem_lazy

    encoding = element.attrs.get("encoding-type")
    if encoding == "csr_matrix":
        return read_elem_lazy(element)
    shape = tuple(map(int, element.attrs["shape"])) if encoding == "csc_matrix" else element.shape
    return read_elem_lazy(element, chunks=gene_chunks(shape))


def release_file(adata: AnnData, lazy_x: Matrix) -> None:
    """Leave anndata's backed mode, in which a new X would be written over the file's."""
    adata.file.close()
    adata.file.filename = None
    adata.X = lazy_x


def require_dask() -> None:
    try:
        import dask.array  # noqa: F401
    except ImportError:
        raise TsbridgeError("Matrices that stay on disk need Dask: pip install 'tsbridge[dask]'.") from None


def _by_gene(values: Floats, _: None, function: Callable[[Floats], Floats]) -> Floats:
    return function(values).T


def _on_chunk(function: Callable[[Floats], Floats], chunk: Matrix) -> Floats:
    return function(GeneBlocks.of(chunk).read()[0])
