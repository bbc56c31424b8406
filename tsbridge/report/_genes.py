"""Each gene's results, values and curves, packed for the page's script."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from jinja2.utils import htmlsafe_json_dumps

from tsbridge._adata.courses import Course
from tsbridge._adata.expression import get_matrix
from tsbridge._adata.fitted_curves import FittedCurves, load_curves
from tsbridge._adata.slots import Run, Stored
from tsbridge._blocks import GeneBlocks
from tsbridge._types import Floats, Ints
from tsbridge.pl._palette import PATTERNS, label_colours
from tsbridge.pl._time_axis import TimeAxis

from ._summary import LABELS

MOST_BYTES = 22_000_000
MOST_GENES = 100_000
CURVE_METHODS = ("growth_curve", "quadratic")
_SHOWN = (*LABELS, "score", "passed", "padj", "padj_level", "max_change", "peak_time", "reliability", "status")
_ANNOTATIONS = ("symbol", "gene_name", "gene name", "identifier", "description", "name")
_ANNOTATION_LENGTH = 60
_MISSING = 255


@dataclass(frozen=True)
class _Steps:
    """Values as one byte each, between the gene's extremes: finer than the chart's dots."""

    steps: np.ndarray
    lowest: np.ndarray
    step_size: np.ndarray


def pack_genes(
    adata: AnnData, results: Mapping[str, Stored], study: Course, axis: TimeAxis, layer: str | None
) -> dict[str, Any]:
    """As many genes as fit, smallest p-value first."""
    runs = [(key, run) for key, stored in results.items() for run in stored.runs]
    annotation = _annotation(adata)
    genes = _strongest(adata.n_vars, results)[:MOST_GENES]
    names = adata.var_names[genes].astype(str).tolist()
    notes = [] if annotation is None else [text[:_ANNOTATION_LENGTH] for text in annotation.iloc[genes]]
    text_size = len(htmlsafe_json_dumps([names, notes])) / max(len(genes), 1)
    genes = genes[: int(MOST_BYTES / (_packed_size(results, study) + text_size))]
    rising, order = np.unique(genes, return_inverse=True)
    values = study.restrict(GeneBlocks.of(get_matrix(adata, layer), n_jobs=1)).select(rising).map(_to_steps)
    fits = [
        _fit(key, replace(fitted, genes=genes), axis)
        for method in CURVE_METHODS
        for key in results
        if results[key].method == method and results[key].params.get("layer") == layer
        for fitted in load_curves(adata, key, [], None, CURVE_METHODS)
    ]
    return {
        "genes": names[: len(genes)],
        "annotation": None if annotation is None else {"name": str(annotation.name), "texts": notes[: len(genes)]},
        "values": {name: _pack(array[order]) for name, array in vars(values).items()},
        "columns": [column for key, run in runs for column in _columns(key, run, genes)],
        "fits": fits,
    }


def _packed_size(results: Mapping[str, Stored], study: Course) -> float:
    """The characters that a gene's numbers take: its values and their scale, its columns and its curves."""
    size = study.layout.n_samples + 8
    for stored in results.values():
        for run in stored.runs:
            size += sum(4 if run.table[name].dtype.kind == "f" else 2 for name in _SHOWN if name in run.table)
            size += 14 * (stored.method in CURVE_METHODS)
    return size * 4 / 3


def _strongest(n_genes: int, results: Mapping[str, Stored]) -> Ints:
    tests = [stored for stored in results.values() if stored.method not in ("loocv", "normality")]
    least = np.full(n_genes, np.nan)
    for stored in tests or results.values():
        for run in stored.runs:
            least = np.fmin(least, np.asarray(run.table.get("pval", np.nan)))
    return np.argsort(least, kind="stable")


def _annotation(adata: AnnData) -> pd.Series | None:
    """The column of `.var` most likely to hold names that people know."""
    for word in _ANNOTATIONS:
        for name, column in adata.var.items():
            if word in str(name).casefold() and column.dtype.kind == "O":
                return column.astype(object).where(column.notna(), "").astype(str)
    return None


def _to_steps(values: Floats, _: Floats | None) -> _Steps:
    lowest = np.fmin.reduce(values, axis=0)
    with np.errstate(invalid="ignore"):
        step_size = (np.fmax.reduce(values, axis=0) - lowest) / (_MISSING - 1)
        steps = np.fmin(np.rint((values - lowest) / np.where(step_size > 0, step_size, 1)), _MISSING)
    return _Steps(steps.T.astype(np.uint8), lowest.astype(np.float32), step_size.astype(np.float32))


def _columns(key: str, run: Run, genes: Ints) -> Iterator[dict[str, Any]]:
    for name in _SHOWN:
        if name in run.table and not (name == "padj" and "passed" in run.table):
            yield {"key": key, "group": run.group, "name": name, **_contents(name, run.table, genes)}


def _contents(name: str, table: pd.DataFrame, genes: Ints) -> dict[str, Any]:
    column = table[name]
    if name == "passed":
        codes = np.where(table["status"] == "ok", ~column, -1)
        return {"labels": ["yes", "no"], "values": _pack(codes[genes].astype(np.int16))}
    if column.dtype.kind == "f":
        # As logarithms, p-values far below the range of float32 keep their order.
        logged, numbers = name.startswith("padj"), column.to_numpy()[genes]
        numbers = np.log10(np.maximum(numbers, 1e-310)) if logged else numbers
        return {"log10": logged, "values": _pack(numbers.astype(np.float32))}
    labelled = pd.Categorical(column)
    labels = [str(label) for label in labelled.categories]
    contents = {"labels": labels, "values": _pack(labelled.codes[genes].astype(np.int16))}
    if name == "status":
        return contents
    return contents | {
        "counts": labelled.value_counts().tolist(),
        "colours": list(label_colours(labels).values()),
        "meanings": [PATTERNS[label][0] if label in PATTERNS else "" for label in labels],
    }


def _fit(key: str, fitted: FittedCurves, axis: TimeAxis) -> dict[str, Any]:
    """Genes with the same powers share a basis, which is orthonormal so that float32 coefficients serve."""
    times = axis.grid(axis.times if fitted.course is None else fitted.course.layout.times)
    powers = np.zeros(len(fitted.genes), dtype=complex)
    if "power1" in fitted.run.table:
        powers.real, powers.imag = (
            np.nan_to_num(fitted.column(name), nan=np.inf) for name in ("power1", "power2")
        )
    _, examples, kinds = np.unique(powers, return_index=True, return_inverse=True)
    terms = replace(fitted, genes=fitted.genes[examples]).basis(times)
    bases, to_basis = np.linalg.qr(terms)
    # A pattern's tile is drawn on the scale of its fit, so that a line looks straight.
    own_scale = terms[0, :, 1] if fitted.stored.method == "quadratic" else axis.position(times)
    return {
        "key": key,
        "group": fitted.run.group,
        "positions": axis.position(times).round(4).tolist(),
        "tile_positions": ((own_scale - own_scale[0]) / np.ptp(own_scale)).round(4).tolist(),
        "bases": bases.round(8).tolist(),
        "kinds": _pack(kinds.astype(np.int16)),
        "coefficients": _pack(fitted.mean(to_basis[kinds]).astype(np.float32)),
    }


def _pack(array: np.ndarray) -> dict[str, str]:
    return {"type": array.dtype.name, "base64": base64.b64encode(array.tobytes()).decode()}
