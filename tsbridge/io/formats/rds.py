"""Bioconductor objects in `.rds` files. Neither direction needs R, and no code in a file is run."""

import bz2
import gzip
import io
import lzma
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from anndata import AnnData

from tsbridge._errors import TsbridgeError
from tsbridge.io.tables.limits import require_expansion
from tsbridge.r.containers import summarized_experiment, take_apart
from tsbridge.r.serialize import serialize
from tsbridge.r.slots import to_anndata, to_parts, warn_of_lost
from tsbridge.r.unserialize import unserialize

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
# A damaged file can put an object of any type and length in any slot.
_DAMAGE = (
    *(EOFError, OSError, lzma.LZMAError, zlib.error, struct.error),
    *(ArithmeticError, AttributeError, LookupError, RecursionError, StopIteration, TypeError, ValueError),
)


class _Unpacked(io.RawIOBase):
    """A decompressed stream, in steps small enough to refuse one that grows beyond reason."""

    def __init__(self, unpacked: io.BufferedIOBase, packed_size: int) -> None:
        self.unpacked, self.packed_size = unpacked, packed_size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        require_expansion("It", self.packed_size, self.unpacked.tell())
        return self.unpacked.readinto(memoryview(buffer)[: 1 << 22])


def read_rds(path: Path, layer: str | None = None) -> AnnData:
    """`layer` names the assay that becomes X."""
    with path.open("rb") as file:
        decompress = _DECOMPRESSORS.get(file.peek(2)[:2])
        stream = (
            io.BufferedReader(_Unpacked(decompress(file), path.stat().st_size), 1 << 16) if decompress else file
        )
        try:
            parts = take_apart(unserialize(stream))
            adata = to_anndata(parts, layer)
        except TsbridgeError as error:
            raise TsbridgeError(f"Cannot read {path.name}. {error}") from None
        except _DAMAGE as error:
            raise TsbridgeError(f"{path.name} is damaged or cut short ({error}).") from error
    warn_of_lost(parts, "an AnnData")
    return adata


def write_rds(adata: AnnData, path: Path) -> None:
    """As a SummarizedExperiment."""
    parts = to_parts(adata)
    # Higher levels take several times as long, and gain almost nothing on measured values.
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.writelines(serialize(summarized_experiment(parts)))
    warn_of_lost(parts, "a SummarizedExperiment")
