"""Stored results, as their methods' declarations take them."""

from collections.abc import Sequence

from anndata import AnnData

from tsbridge._adata.courses import whole_study
from tsbridge._adata.design import read_design
from tsbridge._adata.slots import Run, load_record, load_runs
from tsbridge._catalogue import Result, method_named


def declared_results(adata: AnnData, keys: Sequence[str]) -> dict[str, list[Result]]:
    """One for each group. Whether they are current is for the caller to check."""
    design = read_design(adata)
    study = whole_study(adata.obs, design)
    baseline = design.baseline if study.groups is not None and design.baseline in study.groups else None
    found = {}
    for key in keys:
        record = load_record(adata, key, allow_stale=True)
        runs = load_runs(adata, key, allow_stale=True).runs if "tables" in record else [Run(None, record["table"])]
        flips = study.layout.series is not None and record["format_version"] > 1
        method, params = method_named(record["method"]), record.get("params", {})
        found[key] = [Result(method, params, run.info, run.table, run.fit, baseline, flips) for run in runs]
    return found
