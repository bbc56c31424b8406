"""Options that many functions share."""

from numbers import Integral, Real

from anndata import AnnData

from tsbridge._errors import TsbridgeError
from tsbridge._types import Seed


def require_count(name: str, value: object, *, least: int = 1, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise TsbridgeError(f"{name}={value!r} must be a whole number from {least:,} to {most:,}.")


def require_size(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < float("inf"):
        raise TsbridgeError(f"{name}={value!r} must be a number, 0 or more.")


def copy_of(adata: AnnData) -> AnnData:
    return adata.to_memory(copy=True) if adata.isbacked else adata.copy()


def stored_seed(rng: Seed) -> int | None:
    """A generator has no form that can be stored."""
    return int(rng) if isinstance(rng, Integral) else None
