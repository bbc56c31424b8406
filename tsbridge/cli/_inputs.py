"""From the files of a command to a study with a design."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from anndata import AnnData

import tsbridge as tsb
from tsbridge._adata.cell_types import Study, unpacked
from tsbridge._adata.design import ARGUMENTS, has_design
from tsbridge._errors import TsbridgeError, listing
from tsbridge.io.formats.h5ad import is_anndata, open_cells


def read_study(files: Sequence[Path], samples: Path | None, options: Mapping[str, Any]) -> Study:
    study = _read(files, samples, options)
    if isinstance(study, AnnData):
        _require_time(study, files[0])
    return study


def read_cells(
    files: Sequence[Path], samples: Path | None, options: Mapping[str, Any], *, by: str, min_cells: int
) -> Study:
    """The design is declared on the sums. An AnnData file is read once, a stretch at a time."""
    summing = {name: options.get(name) for name in (*ARGUMENTS, "since")}
    reading = {name: value for name, value in options.items() if name not in summing}
    alone = len(files) == 1 and is_anndata(files[0]) and samples is None and not options["genes"]
    with open_cells(files[0]) if alone else nullcontext(_read(files, samples, reading)) as cells:
        if isinstance(cells, Mapping) or unpacked(cells):
            raise TsbridgeError(f"{files[0].name} is already split by cell type. Leave out --by.")
        if summing["time"] is None:
            _require_time(cells, files[0])
        layer = options["layer"] if alone else None
        return tsb.pp.pseudobulk(
            cells, sample=options["sample_column"], by=by, layer=layer, min_cells=min_cells, **summing
        )


def _read(files: Sequence[Path], samples: Path | None, options: Mapping[str, Any]) -> Study:
    given = {name: value for name, value in options.items() if value is not None}
    return tsb.read(files[0] if len(files) == 1 else files, samples=samples, **given)


def _require_time(adata: AnnData, file: Path) -> None:
    if not has_design(adata):
        columns = listing(adata.obs.columns, most=30)
        how = f"Choose it with --time from: {columns}." if columns else "Give --samples and --time, or --pattern."
        raise TsbridgeError(f"{file.name} does not say which column holds the time. {how}")
