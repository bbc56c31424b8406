"""Reading AnnData's own formats: `.h5ad` and zarr."""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import anndata
from anndata import AnnData
from anndata.io import read_elem, sparse_dataset

from tsbridge._adata.derived import lazy_element
from tsbridge._adata.expression import get_matrix
from tsbridge._adata.on_disk import open_store
from tsbridge._errors import TsbridgeError
from tsbridge.io.assemble import require_sample_names, unique_genes
from tsbridge.io.tables.cells import numbered
from tsbridge.io.tables.limits import require_within_limits

MAPPINGS = ("layers", "obsm", "varm", "obsp", "varp", "uns")


def is_zarr(folder: Path) -> bool:
    return folder.suffix == ".zarr" or any((folder / name).exists() for name in ("zarr.json", ".zgroup"))


def is_anndata(path: Path) -> bool:
    return is_zarr(path) if path.is_dir() else path.suffix.lower() == ".h5ad"


def read_anndata(path: Path, layer: str | None, *, backed: bool) -> AnnData:
    with _opened(path) as store, _blaming_file(path):
        adata = _read_lazily(store, path) if backed else _read_whole(store, path)
    require_sample_names(adata.obs_names, path.name)
    # Also gives every table of genes one index, which AnnData then need not compare at each access.
    adata.var_names = (
        unique_genes(adata.var_names, path.name) if adata.var_names.has_duplicates else adata.var_names
    )
    if layer is not None:
        adata.X, replaced = get_matrix(adata, layer).copy(), adata.X
        if replaced is not None:
            adata.layers[numbered([*filter(None, adata.layers), "X"])[-1]] = replaced
        for section in ("scale", "source"):  # they describe the X that was replaced
            adata.uns.get("tsbridge", {}).pop(section, None)
    return adata


@contextmanager
def open_cells(path: Path) -> Iterator[AnnData]:
    """Only what summing cells needs, with the matrices left in the file. Dask is not needed to read them once."""

    def matrix(element: Any) -> Any:
        return element if hasattr(element, "shape") else sparse_dataset(element)

    with _opened(path) as store:
        with _blaming_file(path):
            raw = store["raw"] if "raw/X" in store else None
            cells = AnnData(
                matrix(store["X"]) if "X" in store else None,
                read_elem(store["obs"]),
                read_elem(store["var"]),
                uns={"tsbridge": read_elem(store["uns/tsbridge"])} if "uns/tsbridge" in store else {},
                layers={name: matrix(store["layers"][name]) for name in store.get("layers", ())},
                raw=None if raw is None else {"X": matrix(raw["X"]), "var": read_elem(raw["var"])},
            )
        with _blaming_file(path, OSError):  # a bad chunk shows only when it is summed
            yield cells


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")
        with _blaming_file(path):
            store = open_store(path) if path.is_dir() else stack.enter_context(open_store(path))
            if not all(name in store for name in ("obs", "var")):
                raise TsbridgeError(f"{path.name} holds no AnnData: it lacks obs or var.")
        yield store


@contextmanager
def _blaming_file(path: Path, damage: type[Exception] = Exception) -> Iterator[None]:
    """h5py, zarr and anndata each have errors of their own for a damaged store."""
    try:
        yield
    except (TsbridgeError, MemoryError, PermissionError):
        raise
    except damage as error:
        kind = "a zarr store" if path.is_dir() else "an .h5ad file"
        raise TsbridgeError(f"{path.name} is cut short or damaged, or is not {kind}: {error}") from error


def _read_whole(store: Any, path: Path) -> AnnData:
    if hasattr(store.get("X"), "shape"):  # a sparse matrix is a group, and has none
        require_within_limits(path.name, *store["X"].shape[::-1])
    return anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)


def _read_lazily(store: Any, path: Path) -> AnnData:
    small = {
        name: read_elem(store[name]) for name in ("obs", "var", *MAPPINGS) if name in store and name != "layers"
    }
    layers = {name: lazy_element(path, f"layers/{name}") for name in store.get("layers", ())}
    adata = AnnData(lazy_element(path, "X") if "X" in store else None, layers=layers, **small)
    if path.is_dir():
        adata.write_zarr = partial(_write_zarr_elsewhere, adata, path.resolve())
    return adata


def _write_zarr_elsewhere(adata: AnnData, source: Path, store: Any, *args: Any, **options: Any) -> None:
    """anndata empties a store before it reads the values that are to go in it."""
    if isinstance(store, str | os.PathLike) and source.is_relative_to(Path(store).resolve()):
        raise TsbridgeError(f"The values of this study are still in {source}. Write it under another name.")
    AnnData.write_zarr(adata, store, *args, **options)
