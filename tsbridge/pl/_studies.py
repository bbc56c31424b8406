"""Figures that are given a dict of cell types."""

from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any, TypeVar, cast

from anndata import AnnData

from tsbridge._adata.cell_types import CellTypes, Study
from tsbridge._adata.record import read_record
from tsbridge._adata.result_keys import default_key
from tsbridge._catalogue import method_named, position
from tsbridge._errors import TsbridgeError, listing

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


def of_one_cell_type(function: F) -> F:
    """For a figure that has no room for several."""

    @wraps(function)
    def figure(adata: Any, *args: Any, **options: Any) -> Any:
        if isinstance(adata, Mapping):
            types = CellTypes.of(adata)
            names = list(types.analysed or types.members)
            raise TsbridgeError(
                f"This figure shows one {types.by}. Pick it from the dict, as in tsb.pl.{function.__name__}"
                f"(cell_types[{names[0]!r}]). They are: {listing(names, 30)}. tsb.pl.cell_types shows them all."
            )
        return function(adata, *args, **options)

    return cast(F, figure)


def ask_each(types: CellTypes, key: str, ask: Callable[[AnnData], T]) -> tuple[dict[str, T], dict[str, str]]:
    """From each cell type that has the result, and why each of the others has none."""
    found, refused = CellTypes(types.by, types.having(key) or types.members).apply(ask)
    lacking = {name: _why_not_run(own, key) for name, own in types.members.items() if name not in found}
    return found, lacking | refused | types.left_out


def tables_to_draw(adata: Study, key: str | None, ask: Callable[..., T]) -> dict[str, T]:
    """`ask(adata, key=key)` by cell type, or under "" for a single study."""
    if not isinstance(adata, Mapping):
        return {"": ask(adata, key=key)}
    types = CellTypes.of(adata)
    key = shared_key(types, key)
    return ask_each(types, key, partial(ask, key=key))[0]


def shared_key(types: CellTypes, key: str | None) -> str:
    """That which leads in any cell type, so that all show the same test."""
    keys = {default_key(own, key): own for own in (types.analysed or types.members).values()}
    return min(keys, key=lambda name: (not method_named(name).opens, position(name)))


def _why_not_run(adata: AnnData, key: str) -> str:
    return str(read_record(adata, "run").get("skipped", {}).get(key, f"It has no result {key!r}."))
