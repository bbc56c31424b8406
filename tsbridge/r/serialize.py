"""Objects to the bytes that R's `unserialize` and `readRDS` take."""

import struct
from collections.abc import Iterator

import numpy as np

from tsbridge._errors import TsbridgeError

from .objects import (
    DTYPES,
    HAS_ATTRIBUTES,
    HAS_TAG,
    IS_OBJECT,
    IS_S4,
    NA_BITS,
    NULL_CODE,
    NULL_SLOT,
    QUIET_NA_BITS,
    UTF8,
    Kind,
    RObject,
)

_VALUES_PER_PIECE = 1 << 20
_int, _two_ints = struct.Struct(">i").pack, struct.Struct(">ii").pack


def serialize(obj: RObject | None) -> Iterator[bytes]:
    """Format 2, which every R since 2.3.0 reads, in pieces of bounded size."""
    yield b"X\n" + struct.pack(">iii", 2, 0x040200, 0x020300)
    yield from _item(obj)


def _item(obj: RObject | None) -> Iterator[bytes]:
    if obj is None:
        yield _int(NULL_CODE)
        return
    flags = obj.kind | HAS_ATTRIBUTES * bool(obj.attributes) | IS_OBJECT * bool(obj.classes)
    if obj.kind == Kind.S4:
        yield _int(flags | IS_S4)
    elif len(obj.value) >= 2**31:
        raise TsbridgeError(f"A matrix of {len(obj.value):,} values is too large for R. Keep it as .h5ad.")
    else:
        yield _two_ints(flags, len(obj.value))
        yield from _elements(obj)
    for name, value in obj.attributes.items():
        yield _int(Kind.PAIRLIST | HAS_TAG) + _symbol(name)
        yield from [_symbol(NULL_SLOT)] if value is None else _item(value)
    if obj.attributes:
        yield _int(NULL_CODE)


def _elements(obj: RObject) -> Iterator[bytes]:
    if obj.kind == Kind.CHARACTER:
        yield b"".join(map(_string, obj.value))
    elif obj.kind == Kind.LIST:
        for item in obj.value:
            yield from _item(item)
    else:
        for start in range(0, len(obj.value), _VALUES_PER_PIECE):
            piece = obj.value[start : start + _VALUES_PER_PIECE].astype(DTYPES[obj.kind])
            if obj.kind == Kind.DOUBLE:
                bits = piece.view(np.uint64)
                bits[bits == QUIET_NA_BITS] = NA_BITS
            yield piece.astype(piece.dtype.newbyteorder(">")).tobytes()


def _symbol(name: str) -> bytes:
    return _int(Kind.SYMBOL) + _string(name)


def _string(text: str | None) -> bytes:
    if text is None:
        return _two_ints(Kind.STRING, -1)
    if "\0" in text:
        raise TsbridgeError(f"R cannot hold the text {text!r}, which has a NUL character.")
    encoded = text.encode(errors="backslashreplace")
    return _two_ints(Kind.STRING | UTF8, len(encoded)) + encoded
