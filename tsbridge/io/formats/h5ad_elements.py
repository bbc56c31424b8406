"""Arrays, tables and mappings in AnnData's encoding for HDF5.

A study of many groups or cell types has thousands of columns, and anndata spends 2 ms on each, so the plain kinds
are written here. Every other kind goes through anndata.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata.io import write_elem
from isal import isal_zlib

FEWEST_COMPRESSED, MOST_COMPRESSED = 1000, 10_000_000
"""Values in an array. A larger matrix would cost seconds to write, and again at each pass from disk."""
OF_GENES = ("var", "varm")
_PROBED_BYTES = 32_768
_CHUNK_VALUES = 65_536
_MOST_NAMES_IN_HEADER = 4000
"""An attribute holds 64 kB, at 16 bytes a name, unless its group tracks the order of creation."""
_TEXT = h5py.string_dtype()


@dataclass(frozen=True)
class Columns:
    """A table, with its index as the first column."""

    arrays: Mapping[str, Any]


class ElementWriter:
    """Each table of genes repeats their names, and `.var` repeats columns of `.varm`.

    A repeat is a hard link, which every reader of HDF5 takes for an ordinary dataset.
    """

    def __init__(self) -> None:
        self._written: dict[tuple[Any, ...], list[tuple[np.ndarray, str]]] = {}
        self._text, self._scalar = h5py.h5t.py_create(_TEXT, logical=True), h5py.h5s.create(h5py.h5s.SCALAR)

    def group(self, parent: h5py.Group, name: str) -> h5py.Group:
        """An empty mapping."""
        return self._marked(parent.create_group(name), "dict", "0.1.0")

    def write(self, parent: h5py.Group, name: str, value: Any, *, of_genes: bool = False) -> None:
        if isinstance(value, Mapping):
            group = self.group(parent, name)
            for key, item in value.items():
                self.write(group, key, item, of_genes=of_genes or key in OF_GENES)
        elif isinstance(value, Columns):
            index, *names = value.arrays
            group = parent.create_group(name, track_order=len(names) > _MOST_NAMES_IN_HEADER)
            self._marked(group, "dataframe").attrs.update({"_index": index, "column-order": names})
            for key, item in value.arrays.items():
                self.write(group, key, item, of_genes=of_genes)
        elif isinstance(value, pd.Categorical):
            group = self._marked(parent.create_group(name), "categorical")
            group.attrs["ordered"] = np.int8(bool(value.ordered))  # older rhdf5 cannot read a boolean attribute
            self.write(group, "codes", value.codes, of_genes=of_genes)
            self.write(group, "categories", value.categories.to_numpy())
        elif type(value) is str:
            self._dataset(parent, name, np.array(value, dtype=object), "string")
        elif isinstance(value, int | float | np.bool_ | np.integer | np.floating):
            self._dataset(parent, name, np.array(value), "numeric-scalar")
        elif type(value) is np.ndarray and value.ndim and value.dtype.kind in "fiubO":
            self._array(parent, name, value, of_genes)
        else:
            write_elem(parent, name, value)

    def _array(self, parent: h5py.Group, name: str, values: np.ndarray, of_genes: bool) -> None:
        if of_genes and values.ndim == 1 and len(values) >= FEWEST_COMPRESSED:
            bits = values.view(np.uint64) if values.dtype == np.float64 else values  # NaN != NaN
            alike = self._written.setdefault((values.dtype, len(bits), *bits[:: len(bits) // 16].tolist()), [])
            for other, path in alike:
                if other is bits or np.array_equal(bits, other):
                    parent[name] = parent[path]
                    return
            alike.append((bits, f"{parent.name}/{name}"))
        self._dataset(parent, name, values, "string-array" if values.dtype == object else "array")

    def _dataset(self, parent: h5py.Group, name: str, values: np.ndarray, encoding: str) -> None:
        dtype = _TEXT if values.dtype == object else values.dtype
        try:
            if _is_compressible(values):
                self._marked(_compressed(parent, name, values), encoding)
            else:
                self._marked(parent.create_dataset(name, data=values, dtype=dtype), encoding)
        except (TypeError, ValueError) as error:
            error.add_note(f"It is {name!r} in {parent.name}.")
            raise

    def _marked(self, element: Any, encoding: str, version: str = "0.2.0") -> Any:
        """`element.attrs` takes six times as long."""
        for name, text in ((b"encoding-type", encoding), (b"encoding-version", version)):
            h5py.h5a.create(element.id, name, self._text, self._scalar).write(np.array(text, dtype=_TEXT))
        return element


def _is_compressible(values: np.ndarray) -> bool:
    """Only where values repeat: estimates in double precision would shrink by only a tenth."""
    if values.dtype == object or not FEWEST_COMPRESSED <= values.size <= MOST_COMPRESSED:
        return False
    probe = values.flat[: _PROBED_BYTES // values.itemsize].tobytes()
    return len(isal_zlib.compress(probe)) <= 0.7 * len(probe)


def _compressed(parent: h5py.Group, name: str, values: np.ndarray) -> h5py.Dataset:
    """HDF5's own gzip takes four times as long."""
    chunks = (min(values.size, _CHUNK_VALUES),) if values.ndim == 1 else True
    dataset = parent.create_dataset(name, values.shape, values.dtype, chunks=chunks, compression="gzip")
    for part in dataset.iter_chunks():
        own, chunk = values[part], np.zeros(dataset.chunks, values.dtype)  # those at the edges are padded
        chunk[tuple(map(slice, own.shape))] = own
        dataset.id.write_direct_chunk([span.start for span in part], isal_zlib.compress(chunk.tobytes()))
    return dataset
