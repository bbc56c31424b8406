"""Which stored result to use: the one that leads, or the test behind another."""

from anndata import AnnData

from tsbridge._catalogue import METHODS, method_named, position

from .slots import Stored, load_runs, stored_keys


def leading_key(adata: AnnData, keys: list[str] | None = None) -> str | None:
    """The result for genes that is shown first."""

    def rank(key: str) -> tuple[bool, int, int]:
        name = adata.uns[key]["method"]
        method = method_named(name)
        return not method.opens, ("change", "check", "derived").index(method.role), position(name)

    return min(
        (key for key in (stored_keys(adata) if keys is None else keys) if "tables" in adata.uns[key]),
        key=rank,
        default=None,
    )


def default_key(adata: AnnData, key: str | None) -> str:
    """With nothing stored, the name of the method to run first."""
    return key or leading_key(adata) or next(name for name, method in METHODS.items() if method.opens)


def source_test(adata: AnnData, key: str) -> tuple[str, Stored]:
    """The test behind a result. For clusters, the one that chose their genes."""
    while "key" in (stored := load_runs(adata, key)).params:
        key = stored.params["key"]
    return key, stored
