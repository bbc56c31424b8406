"""Per-gene values: arrays with genes on the first axis, or tuples and frozen dataclasses of them."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from tsbridge._types import Bools, Ints

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class PerGene:
    """Marks an argument of `GeneBlocks.map` that each block gets only its own genes of."""

    values: Any


def take(values: T, genes: slice | Ints | Bools) -> T:
    """Pick genes. Fields that are not arrays hold for all genes, and stay."""
    if isinstance(values, np.ndarray):
        return values[genes]  # type: ignore[return-value]
    if isinstance(values, tuple):
        return tuple(take(part, genes) for part in values)  # type: ignore[return-value]
    if dataclasses.is_dataclass(values) and not isinstance(values, type):
        fields = {f.name: take(getattr(values, f.name), genes) for f in dataclasses.fields(values)}
        return dataclasses.replace(values, **fields)
    return values


def concatenate(parts: Sequence[T]) -> T:
    """Join blocks of genes. Fields that are not arrays come from the first block."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)  # type: ignore[arg-type,return-value]
    if isinstance(first, tuple):
        return tuple(map(concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]
    if dataclasses.is_dataclass(first) and not isinstance(first, type):
        fields = {f.name: concatenate([getattr(p, f.name) for p in parts]) for f in dataclasses.fields(first)}
        return dataclasses.replace(first, **fields)
    return first
