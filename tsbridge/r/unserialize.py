"""R's serialisation format to inert objects. Functions, promises and byte code are passed over, never run.

The package rdata reads this format too, but takes longer over the gene names of one array than R takes to
save the whole data set.
"""

import io
import struct
from typing import Any

import numpy as np

from tsbridge._errors import TsbridgeError, listing, warn

from .objects import (
    DTYPES,
    HAS_ATTRIBUTES,
    HAS_TAG,
    LATIN1,
    NA_BITS,
    NA_INTEGER,
    NULL_CODE,
    NULL_SLOT,
    QUIET_NA_BITS,
    UTF8,
    Kind,
    RObject,
)

MAX_SEQUENCE = 100_000_000
"""`1:n` takes a few bytes in a file, whatever n is."""

_ALTREP, _REFERENCE = 238, 255
_SINGLETONS = (241, 242, 250, 251, 252, 253)  # the global environment, the missing argument and the like
_NAMED_ENVIRONMENTS = (247, 248, 249)  # packages and namespaces
_CELLS = (Kind.PAIRLIST, Kind.FUNCTION, Kind.PROMISE, Kind.CALL, Kind.DOTS)
_CODE_CELLS_WITH_ATTRIBUTES, _CODE_REPEAT, _CODE_DEFINITION = (239, 240), 243, 244
_CODE_CELLS = (Kind.PAIRLIST, Kind.CALL, *_CODE_CELLS_WITH_ATTRIBUTES, _CODE_REPEAT, _CODE_DEFINITION)
_two_ints = struct.Struct(">ii").unpack


class Workspace(dict[str, Any]):
    """The objects of a file that `save()` made, by name."""


def unserialize(stream: io.BufferedIOBase) -> Any:
    """The one `RObject`, or None, or the `Workspace`, in an uncompressed stream."""
    start = stream.read(2)
    if is_workspace := start == b"RD":
        start = stream.read(5)[3:]
    if start != b"X\n":
        known = {b"A\n": "was saved as ASCII", b"(\xb5": "is compressed by zstd"}
        if start in known:
            raise TsbridgeError(f"It {known[start]}. In R, save the object again with saveRDS(x, file).")
        raise TsbridgeError("It is not an .rds or .RData file.")
    reader = _Reader(stream)
    obj = reader.item()
    # Reading to the end also makes a compressed stream verify its checksum.
    if stream.read(1):
        raise ValueError("data follows the object")
    if reader.undecoded:
        warn(
            f"Bytes that are not text in R's encoding are written as escapes: {listing(reader.undecoded, 3):.200}."
        )
    return Workspace(_tagged(obj)) if is_workspace else obj


class _Reader:
    def __init__(self, stream: io.BufferedIOBase) -> None:
        self.stream = stream
        self.references: list[RObject | None] = []
        self.undecoded: list[str] = []
        version, _, _ = struct.unpack(">iii", stream.read(12))
        native = stream.read(self.length()).decode() if version == 3 else "UTF-8"
        # In the C locale, R passes the bytes of UTF-8 text through unmarked.
        native = "UTF-8" if native in ("ANSI_X3.4-1968", "US-ASCII", "ASCII") else native
        self.encodings = {0: native, LATIN1: "cp1252", UTF8: "UTF-8"}

    def integer(self) -> int:
        return struct.unpack(">i", self.stream.read(4))[0]

    def length(self) -> int:
        length = self.integer()
        if length < 0:
            raise TsbridgeError("It holds a vector of more than 2.1 billion values, or is damaged.")
        return length

    def item(self, flags: int | None = None) -> Any:
        flags = self.integer() if flags is None else flags
        code = flags & 0xFF
        if code == NULL_CODE:
            return None
        if code == _REFERENCE:
            return self.references[(flags >> 8 or self.integer()) - 1]
        if code in _SINGLETONS:
            return RObject(Kind.ENVIRONMENT, {})
        if code in _NAMED_ENVIRONMENTS:
            self.integer()
            self.strings(self.length())
            return self.remember(RObject(Kind.ENVIRONMENT, {}))
        if code == _ALTREP:
            return self.compact_vector()
        kind = Kind(code)
        if kind in _CELLS:
            return self.cells(flags)
        if kind == Kind.SYMBOL:
            (name,) = self.strings(1)
            return self.remember(None if name == NULL_SLOT else RObject(kind, name))
        if kind == Kind.ENVIRONMENT:
            return self.environment()
        obj = RObject(kind)
        obj.value = self.contents(obj)
        if flags & HAS_ATTRIBUTES:
            obj.attributes = _tagged(self.item())
        return obj

    def remember(self, obj: RObject | None) -> Any:
        self.references.append(obj)
        return obj

    def contents(self, obj: RObject) -> Any:
        if obj.kind in DTYPES:
            return self.numbers(obj.kind)
        match obj.kind:
            case Kind.CHARACTER:
                return self.strings(self.length())
            case Kind.LIST | Kind.EXPRESSION:
                return [self.item() for _ in range(self.length())]
            case Kind.SPECIAL | Kind.BUILTIN | Kind.STRING:
                self.stream.read(self.length())
            case Kind.POINTER:
                self.remember(obj)
                self.item()
                self.item()
            case Kind.WEAK_REFERENCE:
                self.remember(obj)
            case Kind.BYTECODE:
                self.integer()
                self.skip_bytecode()
        return None

    def numbers(self, kind: Kind) -> np.ndarray:
        values = np.empty(self.length(), dtype=DTYPES[kind])
        if self.stream.readinto(values.view(np.uint8).data) < values.nbytes:
            raise EOFError("it ends within a vector")
        if np.little_endian:
            values.byteswap(inplace=True)
        if kind == Kind.DOUBLE:
            bits = values.view(np.uint64)
            bits[bits == NA_BITS] = QUIET_NA_BITS
        return values

    def strings(self, count: int) -> list[str | None]:
        read, encodings, marks = self.stream.read, self.encodings, LATIN1 | UTF8
        strings: list[str | None] = []
        for _ in range(count):
            flags, size = _two_ints(read(8))
            try:
                strings.append(None if size < 0 else (raw := read(size)).decode(encodings[flags & marks]))
            except UnicodeDecodeError:
                self.undecoded.append(raw.decode(encodings[flags & marks], "backslashreplace"))
                strings.append(self.undecoded[-1])
        return strings

    def cells(self, flags: int) -> RObject:
        """A chain of (tag, value) pairs. A last value that is no cell is kept as an untagged pair."""
        chain = RObject(Kind(flags & 0xFF), [])
        while flags & 0xFF in _CELLS:
            if flags & HAS_ATTRIBUTES:
                self.item()
            tag = self.item() if flags & HAS_TAG else None
            chain.value.append((tag, self.item()))
            flags = self.integer()
        chain.value.append((None, self.item(flags)))
        return chain

    def environment(self) -> RObject:
        environment = self.remember(RObject(Kind.ENVIRONMENT, {}))
        self.integer()
        _, frame, table, attributes = (self.item() for _ in range(4))
        for bucket in [frame, *(table.value if table else [])]:
            environment.value.update(_tagged(bucket))
        environment.attributes = _tagged(attributes)
        return environment

    def compact_vector(self) -> RObject:
        """An ALTREP vector of base R or arrow, written out in full. Those of other packages stay opaque."""
        info, state, attributes = (self.item() for _ in range(3))
        name, package = (symbol.value for _, symbol in info.value[:2])
        if name in ("compact_intseq", "compact_realseq"):
            count, first, step = state.value
            if not count <= MAX_SEQUENCE:
                raise TsbridgeError(f"It holds a sequence of more than {MAX_SEQUENCE:,} numbers.")
            kind = Kind.INTEGER if name == "compact_intseq" else Kind.DOUBLE
            value = (first + step * np.arange(count)).astype(DTYPES[kind])
        elif name == "deferred_string":
            (_, numbers), (_, penalty) = state.value
            kind, value = Kind.CHARACTER, _as_character(numbers, int(penalty.value[0]))
        elif name.startswith("wrap_"):
            wrapped = state.value[0][1] if state.kind == Kind.PAIRLIST else state.value[0]
            kind, value = wrapped.kind, wrapped.value
        elif package == "arrow" and state.kind in (Kind.CHARACTER, *DTYPES):
            kind, value = state.kind, state.value
        else:
            kind, value = Kind.OPAQUE, package
        return RObject(kind, value, _tagged(attributes))

    def skip_bytecode(self) -> None:
        self.item()
        for _ in range(self.length()):
            code = self.integer()
            if code == Kind.BYTECODE:
                self.skip_bytecode()
            else:
                self.skip_constant(code)

    def skip_constant(self, code: int) -> None:
        """Byte code stores its calls in a form of its own, which shares repeated parts."""
        while code in _CODE_CELLS:
            if code == _CODE_REPEAT:
                self.integer()
                return
            if code == _CODE_DEFINITION:
                self.integer()
                code = self.integer()
            if code in _CODE_CELLS_WITH_ATTRIBUTES:
                self.item()
            self.item()
            self.skip_constant(self.integer())
            code = self.integer()
        self.item()


def _tagged(chain: RObject | None) -> dict[str, Any]:
    return {} if chain is None else {tag.value: value for tag, value in chain.value if tag is not None}


def _as_character(numbers: RObject, scientific_penalty: int) -> list[str | None]:
    """R's `as.character`: 15 digits, in the shorter of the fixed and the scientific form."""
    if numbers.kind == Kind.INTEGER:
        return [None if number == NA_INTEGER else str(number) for number in numbers.value.tolist()]
    strings: list[str | None] = []
    for number in numbers.value.tolist():
        rounded = float(f"{number:.15g}")
        fixed, scientific = (
            f(rounded, trim="-") for f in (np.format_float_positional, np.format_float_scientific)
        )
        text = fixed if len(fixed) <= len(scientific) + scientific_penalty else scientific
        strings.append(None if text == "nan" else text.replace("inf", "Inf"))
    return strings
