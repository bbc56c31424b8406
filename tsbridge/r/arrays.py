"""NumPy and SciPy arrays to R's vectors and matrices, and back. Element [i, j] stays element [i, j]."""

from typing import Any

import numpy as np
from scipy import sparse

from .objects import NA_INTEGER, NA_REAL, Kind, NoPlaceError, RObject, characters, integers, s4

_PLAIN_CLASSES = {"AsIs", "matrix", "array", "table"}
_SPARSE = ("dgCMatrix", "lgCMatrix", "dgRMatrix", "dgTMatrix")


def array_to_r(values: Any) -> RObject:
    """Only an array of one dimension and one element needs a `dim` to tell it from a scalar."""
    if sparse.issparse(values):
        return _sparse_to_r(values)
    values = np.asarray(values)
    flat = values.ravel(order="F")
    if flat.dtype.kind in "UOT":
        strings = flat.tolist()
        if not all(text is None or isinstance(text, str) for text in strings):
            raise NoPlaceError("Python objects")
        vector = characters(strings)
    else:
        vector = RObject(_number_kind(flat), flat)
    if values.ndim > 1 or values.shape == (1,):
        vector.attributes["dim"] = integers(values.shape)
    return vector


def array_from_r(obj: RObject) -> Any:
    """Integers and logicals become floats if they hold an NA."""
    if obj.type_name in _SPARSE:
        return _sparse_from_r(obj)
    if obj.type_name == "dgeMatrix":
        values = obj["x"].value
    elif not set(obj.classes) <= _PLAIN_CLASSES:
        raise NoPlaceError(obj.type_name)
    elif obj.kind == Kind.CHARACTER:
        values = np.array(obj.value, dtype=object)
    elif obj.kind == Kind.DOUBLE:
        values = obj.value
    elif obj.kind in (Kind.INTEGER, Kind.LOGICAL):
        missing = obj.value == NA_INTEGER
        values = obj.value.astype(bool) if obj.kind == Kind.LOGICAL else obj.value
        values = np.where(missing, NA_REAL, values) if missing.any() else values
    else:
        raise NoPlaceError(obj.type_name)
    return values.reshape(obj.shape or -1, order="F")


def _number_kind(values: np.ndarray) -> Kind:
    if values.dtype.kind in "bf":
        return Kind.LOGICAL if values.dtype.kind == "b" else Kind.DOUBLE
    if values.dtype.kind not in "iu":
        raise NoPlaceError(str(values.dtype))
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    if largest > 2**53:
        raise NoPlaceError("integers past 2^53")
    return Kind.INTEGER if largest < 2**31 else Kind.DOUBLE


def _sparse_to_r(values: Any) -> RObject:
    matrix = values.tocsc(copy=True)
    matrix.sum_duplicates()
    logical = matrix.dtype == bool
    return s4(
        "lgCMatrix" if logical else "dgCMatrix",
        "Matrix",
        i=integers(matrix.indices),
        p=integers(matrix.indptr),
        Dim=integers(matrix.shape),
        Dimnames=RObject(Kind.LIST, [None, None]),
        x=RObject(Kind.LOGICAL if logical else Kind.DOUBLE, matrix.data),
        factors=RObject(Kind.LIST, []),
    )


def _sparse_from_r(obj: RObject) -> Any:
    values = array_from_r(obj["x"])
    if obj["p"] is None:
        return sparse.coo_matrix((values, (obj["i"].value, obj["j"].value)), obj.shape).tocsc()
    layout, indices = (sparse.csr_matrix, obj["j"]) if obj["i"] is None else (sparse.csc_matrix, obj["i"])
    matrix = layout((values, indices.value, obj["p"].value), obj.shape)
    # SciPy's compiled code trusts the indices, which a damaged file has wrong.
    matrix.check_format(full_check=True)
    return matrix
