"""R's objects as inert data. NULL is None."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from tsbridge._errors import TsbridgeError

NA_INTEGER = -(2**31)
NA_BITS, QUIET_NA_BITS = 0x7FF00000000007A2, 0x7FF80000000007A2
"""R's NA is a signalling NaN, on which NumPy's arithmetic warns. In Python it is held as its quiet twin."""
NA_REAL = np.uint64(QUIET_NA_BITS).view(np.float64)
NULL_SLOT = "\x01NULL\x01"
"""The symbol that stands for NULL in an S4 slot."""


class Kind(IntEnum):
    """Type codes of R's serialisation, from the section "SEXPTYPEs" of R Internals."""

    SYMBOL = 1
    PAIRLIST = 2
    FUNCTION = 3
    ENVIRONMENT = 4
    PROMISE = 5
    CALL = 6
    SPECIAL = 7
    BUILTIN = 8
    STRING = 9
    LOGICAL = 10
    INTEGER = 13
    DOUBLE = 14
    COMPLEX = 15
    CHARACTER = 16
    DOTS = 17
    LIST = 19
    EXPRESSION = 20
    BYTECODE = 21
    POINTER = 22
    WEAK_REFERENCE = 23
    RAW = 24
    S4 = 25
    OPAQUE = 238
    """An ALTREP vector that only its own package can unpack. Its value is that package's name."""


NULL_CODE = 254
IS_OBJECT, HAS_ATTRIBUTES, HAS_TAG = 1 << 8, 1 << 9, 1 << 10
LATIN1, UTF8, IS_S4 = 1 << 14, 1 << 15, 1 << 16
DTYPES = {Kind.LOGICAL: "i4", Kind.INTEGER: "i4", Kind.DOUBLE: "f8", Kind.COMPLEX: "c16", Kind.RAW: "u1"}


class NoPlaceError(Exception):
    """A value that the other side cannot hold. The message says what it is."""


class OpaqueTextError(NoPlaceError, TsbridgeError):
    """Where the text is the names of genes or samples, nothing can be read."""


@dataclass(eq=False, repr=False)
class RObject:
    kind: Kind
    value: Any = None
    """A flat array of numbers, a list of strings or objects, an environment's dict, or None for code."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """S4 slots are attributes too."""

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes.get(attribute)

    @property
    def classes(self) -> list[str]:
        return texts(self["class"])

    @property
    def type_name(self) -> str:
        return next((name for name in self.classes if name != "AsIs"), self.kind.name.lower())

    @property
    def shape(self) -> tuple[int, ...]:
        """Empty unless it is a matrix or an array."""
        dim = self["dim"] or self["Dim"]
        return () if dim is None else tuple(map(int, dim.value))

    def items(self, unnamed: str = "") -> dict[str, Any]:
        """The elements of a list, a Bioconductor List or an environment, by names that are made unique."""
        if self.kind == Kind.ENVIRONMENT:
            return dict(sorted(self.value.items()))
        if self["listData"] is not None:
            return self["listData"].items(unnamed)
        items: dict[str, Any] = {}
        for number, item in enumerate(self.value, 1):
            name = (self["names"] and texts(self["names"])[number - 1]) or f"{unnamed}{number}"
            items[name if name not in items else f"{name}.{number}"] = item
        return items


def texts(vector: RObject | None) -> list[Any]:
    """The strings of a character vector, and none of anything else."""
    if vector is not None and vector.kind == Kind.OPAQUE:
        raise OpaqueTextError(
            f"Its names are in a form that only R's package {vector.value} can read. In R, make them plain "
            "text, as with rownames(x) <- paste0(rownames(x)), and save it again."
        )
    return vector.value if vector is not None and vector.kind == Kind.CHARACTER else []


def characters(strings: Iterable[str | None], **attributes: Any) -> RObject:
    return RObject(Kind.CHARACTER, list(strings), attributes)


def integers(values: Any) -> RObject:
    return RObject(Kind.INTEGER, np.asarray(values, dtype=np.int32).ravel())


def named_list(items: Mapping[str, RObject | None]) -> RObject:
    return RObject(Kind.LIST, list(items.values()), {"names": characters(items)})


def s4(name: str, package: str, **slots: RObject | None) -> RObject:
    return RObject(Kind.S4, None, {**slots, "class": characters([name], package=characters([package]))})
