"""R's `.rds` and `.RData` files. Neither direction needs R, and no code in a file is run."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData
from isal import igzip

from tsbridge._adata.cell_types import CellTypes, Study
from tsbridge._errors import TsbridgeError, listing
from tsbridge.io.tables.limits import require_expansion
from tsbridge.io.tables.text import DAMAGE, decompressed
from tsbridge.r.containers import is_plain_list, sample_count, take_apart, unwrapped
from tsbridge.r.convert import to_anndata, to_experiment, warn_of_lost
from tsbridge.r.from_r import is_table, row_labels, table_from_r
from tsbridge.r.objects import RObject, named_list
from tsbridge.r.serialize import serialize
from tsbridge.r.unserialize import Workspace, unserialize

# A damaged file can put an object of any type and length in any slot.
_MISPLACED = (ArithmeticError, AttributeError, LookupError, RecursionError, StopIteration, TypeError, ValueError)


class _Limited(io.RawIOBase):
    """A decompressed stream, in steps small enough to refuse one that grows beyond reason."""

    def __init__(self, stream: io.BufferedIOBase, packed_size: int) -> None:
        self.stream, self.packed_size = stream, packed_size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        require_expansion("It", self.packed_size, self.stream.tell())
        return self.stream.readinto(memoryview(buffer)[: 1 << 22])


def is_r_file(path: Path) -> bool:
    if re.search(r"\.(rds|rda|rdata)(\.\w+)?$", path.name, re.I) and not re.search(r"\.(csv|tsv|txt)$", path.name):
        return True
    with path.open("rb") as file, suppress(*DAMAGE):
        return decompressed(file).read(4) in (b"X\n\0\0", b"RDX2", b"RDX3")
    return False


def read_r(path: Path, layer: str | None = None, name: str | None = None) -> AnnData | pd.DataFrame:
    """`layer` names the assay that becomes X, and `name` the object, if there are several."""
    with _opened(path) as obj:
        if isinstance(obj, Workspace):
            obj = _chosen(obj, name)
        if name is None and (members := _cell_types(obj)):
            return CellTypes.of(members).packed()
        obj = unwrapped(obj, name)
        if obj is not None and is_table(obj):
            return _frame(obj)
        parts = take_apart(obj)
        adata = to_anndata(parts, layer)
    warn_of_lost(parts.lost, "an AnnData")
    return adata


def read_r_samples(path: Path) -> pd.DataFrame:
    """The file's data frame or, of several, the one that has as many rows as another object has samples."""
    with _opened(path) as obj:
        objects = obj if isinstance(obj, Workspace) else {"": obj}
        frames = [name for name, item in objects.items() if item and is_table(item)]
        if len(frames := frames if len(frames) == 1 else _sample_tables(objects)) != 1:
            raise TsbridgeError("It does not hold exactly one data frame of samples.")
        return _frame(objects[frames[0]])


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            stream = decompressed(decompressed(file))  # x.rds.gz is often compressed twice
            yield unserialize(
                file if stream is file else io.BufferedReader(_Limited(stream, path.stat().st_size), 1 << 16)
            )
        except TsbridgeError as error:
            raise TsbridgeError(f"Cannot read {path.name}. {error}") from None
        except (*DAMAGE, struct.error, *_MISPLACED) as error:
            raise TsbridgeError(f"{path.name} is damaged or cut short ({error}).") from error


def _cell_types(obj: RObject | None) -> dict[str, AnnData]:
    """Those of a named list such as `write_rds` makes. Any other list has none."""
    items = obj.items() if obj is not None and is_plain_list(obj) and obj["names"] else {}
    if not all(map(sample_count, items.values())) or any(map(is_table, items.values())):
        return {}
    parts = {name: take_apart(item) for name, item in items.items()}
    records: list[Any] = [own.metadata.get("tsbridge") for own in parts.values()]
    if not all(records) or (len(records) == 1 and "pseudobulk" not in records[0].items()):
        return {}
    members = {name: to_anndata(own) for name, own in parts.items()}
    warn_of_lost([place for own in parts.values() for place in own.lost], "an AnnData")
    return members


def _frame(obj: RObject) -> pd.DataFrame:
    lost: list[str] = []
    frame = table_from_r(obj, "", lost)
    if lost:
        raise TsbridgeError(f"The data frame has columns that are not plain vectors: {listing(lost)}.")
    return (
        frame.reset_index(drop=True)
        if frame.index.dtype.kind == "i" and frame.select_dtypes(exclude="number").size
        else frame
    )


def _sample_tables(objects: dict[str, Any]) -> list[str]:
    counts = {name: sample_count(item) for name, item in objects.items()}
    return [
        name
        for name, item in objects.items()
        if item
        and is_table(item)
        and len(row_labels(item)) in (counts[other] for other in counts if other != name)
    ]


def _chosen(objects: Workspace, name: str | None) -> RObject | None:
    if name in objects or len(objects) == 1:
        return objects.get(name or "", next(iter(objects.values())))
    usable = [own for own, item in objects.items() if sample_count(item) and own not in _sample_tables(objects)]
    if name is None and len(usable) == 1:
        return objects[usable[0]]
    raise TsbridgeError(
        f"It holds {listing(usable or objects, 20) or 'nothing'}. Name the study with sheet= (--sheet)."
    )


def write_rds(adata: Study, path: Path) -> None:
    """As a SummarizedExperiment, or a named list of them by cell type."""
    lost: list[str] = []
    if isinstance(adata, AnnData):
        obj = to_experiment(adata, lost)
    else:
        obj = named_list({name: to_experiment(own, lost) for name, own in CellTypes.of(adata).members.items()})
    with igzip.open(path, "wb") as file:  # zlib takes several times as long, even at its lowest level
        file.writelines(serialize(obj))
    warn_of_lost(lost, "a SummarizedExperiment")
