"""Each gene's results, values, means and curves, packed for the page's script."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from jinja2.utils import htmlsafe_json_dumps

from tsbridge._adata.changes import Changes, curve_fits, study_means
from tsbridge._adata.courses import Course
from tsbridge._adata.estimated_means import GroupMeans
from tsbridge._adata.expression import get_matrix
from tsbridge._adata.fitted_curves import FittedCurves, load_curves
from tsbridge._adata.labels import gene_lists, subject_of, with_leading_pvalues
from tsbridge._adata.slots import Run, Stored
from tsbridge._adata.tested import tested_values
from tsbridge._blocks import GeneBlocks
from tsbridge._catalogue import CURVE_METHODS, Result, method_named
from tsbridge._types import Bools, Floats, Ints
from tsbridge.methods.curve_bands import is_held
from tsbridge.methods.time_means import beyond_own_times
from tsbridge.pl._time_axis import TimeAxis

from ._labels import tiles
from ._summary import shown_labels, small_genes

MOST_BYTES = 22_000_000
MOST_GENES = 100_000
_ANNOTATIONS = ("symbol", "gene_name", "gene name", "identifier", "description", "name")
_ANNOTATION_LENGTH = 60
_MISSING = 255


@dataclass(frozen=True)
class _Steps:
    """Values as one byte each, between the gene's extremes: finer than the chart's dots."""

    steps: np.ndarray
    lowest: np.ndarray
    step_size: np.ndarray


@dataclass(frozen=True)
class _Column:
    key: str
    run: Run
    name: str
    heading: str


def pack_genes(
    adata: AnnData,
    results: Mapping[str, Stored],
    declared: Mapping[str, Sequence[Result]],
    leading: str,
    study: Course,
    axis: TimeAxis,
) -> dict[str, Any]:
    """As many genes as fit, smallest p-value first. The `leading` result gives the layer and the means."""
    layer, means = results[leading].params.get("layer"), study_means(adata, leading)
    columns = list(_columns(results, declared))
    changes = {key: Changes(adata, key, stored) for key, stored in results.items()}
    curves = [
        (key, fitted)
        for key in dict.fromkeys([leading, *results])
        if results[key].method in CURVE_METHODS and results[key].params.get("layer") == layer
        for fitted in load_curves(adata, key, [], None, CURVE_METHODS)
    ]
    annotation = _annotation(adata)
    genes = _strongest(adata.n_vars, results)[:MOST_GENES]
    names = adata.var_names[genes].astype(str).tolist()
    notes = [] if annotation is None else [text[:_ANNOTATION_LENGTH] for text in annotation.iloc[genes]]
    text_size = len(htmlsafe_json_dumps([names, notes])) / max(len(genes), 1)
    genes = genes[: int(MOST_BYTES / (_packed_size(study, means, columns, len(curves)) + text_size))]
    blocks, order = study.restrict(GeneBlocks.of(get_matrix(adata, layer), n_jobs=1)).select_any(genes)
    values = blocks.map(_to_steps)
    return {
        "genes": names[: len(genes)],
        "annotation": None if annotation is None else {"name": str(annotation.name), "texts": notes[: len(genes)]},
        "values": {name: _pack(array[order]) for name, array in vars(values).items()},
        "means": [_means(own, genes, axis) for own in means],
        "columns": [_column(changes[column.key], column, genes, means) for column in columns],
        "fits": [_fit(adata, key, replace(fitted, genes=genes), axis) for key, fitted in curves],
    }


def _packed_size(study: Course, means: Sequence[GroupMeans], columns: Sequence[_Column], n_curves: int) -> float:
    """The characters that a gene's numbers take: its values and means with their scales, columns and curves."""
    size = study.layout.n_samples + 8 + sum(len(own.times) + 8 for own in means) + 14 * n_curves
    return (size + sum(4 if own.run.table[own.name].dtype.kind == "f" else 2 for own in columns)) * 4 / 3


def _strongest(n_genes: int, results: Mapping[str, Stored]) -> Ints:
    """A gene that switches on or off may have no p-value, and comes before those that show nothing."""
    tests = [stored for stored in results.values() if method_named(stored.method).role == "change"]
    least = np.full(n_genes, np.nan)
    for stored in tests or results.values():
        for run in stored.runs:
            least = np.fmin(least, np.asarray(with_leading_pvalues(stored, run).table.get("pval", np.nan)))
            if "switch" in run.table:
                least = np.fmin(least, np.where(run.table["switch"].notna(), 0.01, np.nan))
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


def _means(own: GroupMeans, genes: Ints, axis: TimeAxis) -> dict[str, Any]:
    steps = {name: _pack(array) for name, array in vars(_to_steps(own.means.mean[genes].T, None)).items()}
    return {"group": own.group, "positions": axis.position(own.times).round(4).tolist(), "values": steps}


def _columns(results: Mapping[str, Stored], declared: Mapping[str, Sequence[Result]]) -> Iterator[_Column]:
    switches: dict[str | None, _Column] = {}
    for key, stored in results.items():
        for run, result in zip(stored.runs, declared[key], strict=True):
            lists = gene_lists(stored, run.group)
            for name, heading in {**result.method.columns(result), "status": "status"}.items():
                if name in run.table:
                    yield _Column(key, replace(run, info=lists[0].info) if len(lists) == 1 else run, name, heading)
                else:
                    yield from (_Column(key, own, name, heading) for own in lists if name in own.table)
            if "switch" in run.table and run.table["switch"].count():
                switches.setdefault(run.group, _Column(key, run, "switch", "switch"))
    yield from (column for group, column in switches.items() if group is not None or len(switches) == 1)


def _column(changes: Changes, column: _Column, genes: Ints, means: Sequence[GroupMeans]) -> dict[str, Any]:
    stored = changes.stored
    key, run, name, method = column.key, column.run, column.name, method_named(stored.method)
    leading = f"padj{method.evidence}" if f"padj{method.evidence}" in run.table else "padj"
    about = {"key": key, "group": run.group, "name": name, "heading": column.heading, "leads": name == leading}
    about["over"] = "" if name == "switch" else f"{key}: {subject_of(run)}" if "minus" in run.info else key
    if name == method.label:
        labels = shown_labels(stored, run, small_genes(changes, run))
        if labels is not None:
            about |= tiles(changes, with_leading_pvalues(stored, run), labels, genes, means)
            return about | _labels(labels, genes)
    return about | _contents(name, run.table, genes)


def _labels(labels: pd.Categorical, genes: Ints) -> dict[str, Any]:
    return {"labels": list(map(str, labels.categories)), "values": _pack(labels.codes[genes].astype(np.int16))}


def _contents(name: str, table: pd.DataFrame, genes: Ints) -> dict[str, Any]:
    column = table[name]
    if column.dtype == bool:
        codes = np.where(table["status"] == "ok", ~column, -1)
        return {"labels": ["yes", "no"], "values": _pack(codes[genes].astype(np.int16))}
    if column.dtype.kind == "f":
        # As logarithms, p-values far below the range of float32 keep their order.
        logged, numbers = name.startswith("padj"), column.to_numpy()[genes]
        numbers = np.log10(np.maximum(numbers, 1e-310)) if logged else numbers
        return {"log10": logged, "values": _pack(numbers.astype(np.float32))}
    return _labels(pd.Categorical(column), genes)


def _fit(adata: AnnData, key: str, fitted: FittedCurves, axis: TimeAxis) -> dict[str, Any]:
    """Genes with the same powers share a basis, which is orthonormal so that float32 coefficients serve."""
    sampled = axis.times if fitted.course is None else fitted.course.layout.times
    times = axis.grid(sampled)
    powers = np.zeros(len(fitted.genes), dtype=complex)
    if "power1" in fitted.run.table:
        powers.real, powers.imag = (
            np.nan_to_num(fitted.column(name), nan=np.inf) for name in ("power1", "power2")
        )
    _, examples, kinds = np.unique(powers, return_index=True, return_inverse=True)
    terms, at_samples = (replace(fitted, genes=fitted.genes[examples]).basis(own) for own in (times, sampled))
    bases, to_basis = np.linalg.qr(terms)
    coefficients = fitted.mean(to_basis[kinds])
    coefficients[~_is_drawn(fitted, kinds, terms, at_samples)] = np.nan
    if fitted.course is not None:
        values, position = tested_values(adata, key, fitted.run).select_any(fitted.genes)
        coefficients[beyond_own_times(values, fitted.course.layout.time, sampled)[position].any(axis=1)] = np.nan
    return {
        "key": key,
        "group": fitted.run.group,
        "positions": axis.position(times).round(4).tolist(),
        "bases": bases.round(8).tolist(),
        "kinds": _pack(kinds.astype(np.int16)),
        "coefficients": _pack(coefficients.astype(np.float32)),
    }


def _is_drawn(fitted: FittedCurves, kinds: Ints, terms: Floats, at_samples: Floats) -> Bools:
    """The curves that agree with the means, and that the data hold from end to end."""
    drawn, covariance = curve_fits(fitted.run, fitted.genes).copy(), fitted.matrices("cov").reshape(-1, 9)
    coefficients = fitted.mean(np.broadcast_to(np.eye(3), (len(kinds), 3, 3)))

    def curve(members: Ints, basis: Floats) -> tuple[Floats, Floats]:
        variance = covariance[members] @ np.einsum("ti,tj->ijt", basis, basis).reshape(9, -1)
        return coefficients[members] @ basis.T, np.sqrt(np.maximum(variance, 0))

    for kind, bases in enumerate(zip(terms, at_samples, strict=True)):
        members = np.flatnonzero(drawn & (kinds == kind))
        wanted, sampled = (curve(members, basis) for basis in bases)
        drawn[members] = is_held(*wanted, *sampled, np.ones(len(bases[0]), dtype=bool)).all(axis=1)
    return drawn


def _pack(array: np.ndarray) -> dict[str, str]:
    return {"type": array.dtype.name, "base64": base64.b64encode(array.tobytes()).decode()}
