import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge import get
from tsbridge._adata.courses import Course, read_courses, whole_study
from tsbridge._adata.design import read_design
from tsbridge._adata.labels import leading_key
from tsbridge._adata.slots import Stored, current_keys, load_record, load_runs
from tsbridge._catalogue import Result
from tsbridge._errors import TsbridgeError
from tsbridge._files import replacing
from tsbridge.pl._palette import group_colours
from tsbridge.pl._results import liveliest_run
from tsbridge.pl._time_axis import TimeAxis

from ._genes import pack_genes
from ._methods import describe_methods, in_reading_order
from ._results import declared_results
from ._study import describe_design, describe_weights
from ._summary import skipped_methods, tallies

MOST_TERMS = 10
MOST_TABULATED_TIMES = 20


def write(
    adata: AnnData,
    path: str | PathLike[str],
    *,
    keys: Sequence[str] | None = None,
    title: str = "Time-course analysis",
) -> None:
    """Write one HTML file that shows the analysis and works offline.

    The page holds the expression values, sample names and subjects' series, so share it as you would the
    data. To stay under 25 MB it lists at most 100,000 genes, and fewer with many samples or results:
    those with the smallest p-values. It says so when any are left out.

    Parameters
    ----------
    adata
        The analysed data.
    path
        The file, which is replaced only once the new page is complete.
    keys
        The results to show. By default, all that are stored.
    title
        The page's heading.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise TsbridgeError(f"Cannot write a report to {path.name}: the name must end in .html.")
    keys = (
        [keys] if isinstance(keys, str) else in_reading_order(adata, current_keys(adata)) if keys is None else keys
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template("report.html").render(title=title, **_contents(adata, keys))
    try:
        with replacing(path) as scratch:
            scratch.write_text(page, encoding="utf-8")
    except OSError as error:
        raise TsbridgeError(f"Cannot write {path}: {error.strerror or error}.") from error


def _contents(adata: AnnData, keys: Sequence[str]) -> dict[str, Any]:
    for key in keys:
        load_record(adata, key)  # refuses a stale result
    declared = declared_results(adata, keys)
    results = {key: load_runs(adata, key, allow_stale=True) for key in keys if "tables" in adata.uns[key]}
    if (leading := leading_key(adata, list(keys))) is None:
        raise TsbridgeError("There are no results for genes to report. Call tsb.run(adata) first.")
    layer = results[leading].params.get("layer")
    study, axis = whole_study(adata.obs, read_design(adata)), TimeAxis.of(adata)
    quality = get.sample_quality(adata, layer=layer)
    data = {
        **pack_genes(adata, results, declared, leading, study, axis),
        **_sample_data(adata, study, axis),
        "quality": _quality_data(quality, axis),
    }
    data |= _opening_view(data["columns"], leading, results[leading])
    return {
        "data": data,
        "n_genes": adata.n_vars,
        "design": describe_design(adata) | describe_weights(adata, declared),
        "visits": _visits(study, axis),
        "outliers": list(quality.index[quality["outlier"]]),
        "tallies": list(tallies(adata, declared)),
        "skipped": skipped_methods(adata, keys),
        "has_labels": any("counts" in column for column in data["columns"]),
        "enrichments": {key: _best_terms(own[0]) for key, own in declared.items() if own[0].method.has_terms},
        "most_terms": MOST_TERMS,
        "methods": describe_methods(adata, declared),
    }


def _opening_view(columns: Sequence[Mapping[str, Any]], key: str, stored: Stored) -> dict[str, Any]:
    groups = [*dict.fromkeys(column["group"] for column in columns if column["group"] is not None)] or [None]
    group = liveliest_run(stored, None).group if "padj" in stored.runs[0].table else None
    return {"groups": groups, "first_key": key, "first_group": group if group in groups else groups[0]}


def _sample_data(adata: AnnData, study: Course, axis: TimeAxis) -> dict[str, Any]:
    samples = pd.DataFrame(
        {"name": study.names, "group": study.groups, "position": axis.position(study.layout.time)}
    )
    row = pd.Index(study.names).get_indexer
    series = [
        {"group": course.group, "samples": row(course.names[course.layout.subject == subject]).tolist()}
        for course in read_courses(adata)
        for subject in range(course.layout.n_subjects)
    ]
    ticks = [(float(axis.position(np.array(time))), text) for time, text in axis.ticks().items()]
    return {
        "samples": _records(samples),
        "series": series,
        "colours": list(group_colours(adata).items()),
        "axis": {"label": axis.label, "ticks": ticks, "stages": axis.stages},
    }


def _quality_data(quality: pd.DataFrame, axis: TimeAxis) -> dict[str, Any]:
    ordered = quality.sort_values([name for name in ("group", "time") if name in quality], kind="stable")
    samples = ordered.assign(name=ordered.index, position=axis.position(ordered["time"].to_numpy()))
    samples["tip"] = [
        f"{row.name}\ntime {axis.name(row.time)} {axis.unit or ''}\n{row.missing:.0%} missing"
        for row in samples.itertuples()
    ]
    return {"samples": _records(samples), "explained": quality.attrs["explained"]}


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """With null for NaN, which JSON lacks."""
    return json.loads(table.to_json(orient="records", double_precision=5))


def _visits(study: Course, axis: TimeAxis) -> dict[str, Any] | None:
    layout = study.layout
    if len(layout.times) > MOST_TABULATED_TIMES:
        return None
    groups = np.full(layout.n_samples, "") if study.groups is None else study.groups
    rows = {group: np.bincount(layout.time_index, groups == group).astype(int) for group in np.unique(groups)}
    return {"times": [axis.name(time) for time in layout.times], "rows": rows}


def _best_terms(result: Result) -> dict[str, Any]:
    found = result.table[result.table["padj"] <= result.level]
    lists = [name for name in ("group", "label") if name in found]
    return {"level": result.level, "rows": found.groupby(lists, observed=True).head(MOST_TERMS).to_dict("records")}
