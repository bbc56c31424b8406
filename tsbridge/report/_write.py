from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from anndata import AnnData

from tsbridge._adata.cell_types import CellTypes, Study
from tsbridge._adata.slots import current_keys, load_record, stored_keys
from tsbridge._errors import TsbridgeError
from tsbridge._files import saving

from ._analysis import Analysis
from ._page import render
from ._study import default_title


def write(
    adata: Study,
    path: str | PathLike[str],
    *,
    keys: Sequence[str] | None = None,
    title: str | None = None,
) -> None:
    """Write one HTML file that shows the analysis and works offline.

    The page holds the expression values, sample names and subjects' series, so share it as you would the
    data. If not all genes fit in 25 MB, it keeps the most significant and says so.

    Parameters
    ----------
    adata
        The analysed data, or a dict of cell types, which gives one page with a switch between them.
    path
        The file, which is replaced only once the new page is complete.
    keys
        The results to show. By default, all that are stored.
    title
        The page's heading. By default, what was compared with what.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise TsbridgeError(f"Cannot write a report to {path.name}: the name must end in .html.")
    keys = [keys] if isinstance(keys, str) else keys
    types = CellTypes.of(adata) if isinstance(adata, Mapping) else None
    members = {"": adata} if types is None else types.analysed
    for key in keys or ():
        having = [own for own in members.values() if key in stored_keys(own)]
        for own in having or members.values():
            load_record(own, key)  # refuses a result that is absent or stale
    analyses = {name: Analysis.of(own, _keys(own, keys), name if types else None) for name, own in members.items()}
    analyses = {name: own for name, own in analyses.items() if own.stored}
    if not analyses:
        raise TsbridgeError("There are no results for genes to report. Call tsb.run(adata) first.")
    page = render(title or default_title(next(iter(analyses.values()))), analyses, types)
    with saving(path) as scratch:
        scratch.write_bytes(page.encode())


def _keys(adata: AnnData, wanted: Sequence[str] | None) -> list[str]:
    return current_keys(adata) if wanted is None else [key for key in stored_keys(adata) if key in wanted]
