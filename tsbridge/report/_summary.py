"""An analysis in a few lines, for the terminal and the report alike."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.changes import Changes, resolve_min_change, with_small
from tsbridge._adata.labels import gene_lists, has_change_label, label_column, significant, subject_of
from tsbridge._adata.record import read_record
from tsbridge._adata.slots import Run, Stored, load_runs, skipped_groups, why_stale
from tsbridge._catalogue import Result, method_named, position
from tsbridge._types import Bools

from ._results import declared_results
from ._study import describe_design, describe_weights

MOST_DETAILS = 40


@dataclass(frozen=True)
class Tally:
    """What one analysis found in one group."""

    key: str
    group: str | None
    tested: str
    found: str
    details: list[str]
    untested: dict[str, int] = field(default_factory=dict)


def skipped_methods(adata: AnnData, keys: Sequence[str]) -> dict[str, str]:
    """Why a method has no result, for the study or for one group."""
    reasons = read_record(adata, "run").get("skipped", {})
    skipped = {method: str(reasons[method]) for method in sorted(reasons, key=position) if method not in keys}
    for key in keys:
        skipped |= {f"{key} [{group}]": reason for group, reason in skipped_groups(adata.uns[key]).items()}
    return skipped


def tallies(adata: AnnData, declared: Mapping[str, Sequence[Result]]) -> Iterator[Tally]:
    for key, results in declared.items():
        if "tables" in adata.uns[key]:
            changes = Changes(adata, key, load_runs(adata, key, allow_stale=True))
            yield from (_gene_tally(changes, *own) for own in zip(changes.stored.runs, results, strict=True))
        for result in results:
            if result.method.has_terms:
                found, *details = result.method.summary(result)
                yield Tally(key, None, f"{result.table['term'].nunique():,} terms", found, details)


def summary_text(adata: AnnData, keys: Sequence[str]) -> str:
    stale = {key: reason for key in keys if (reason := why_stale(adata, key))}
    keys = [key for key in keys if key not in stale]
    declared = declared_results(adata, keys)
    study = describe_design(adata) | describe_weights(adata, declared)
    lines = [f"{name:<15}{text}" for name, text in study.items()] + [""]
    rows = {tally.key + (f" [{tally.group}]" if tally.group else ""): tally for tally in tallies(adata, declared)}
    skipped = skipped_methods(adata, keys)
    width = max(map(len, [*rows, *skipped, *stale])) + 2
    for name, tally in rows.items():
        lines.append(f"{name:<{width}}{tally.tested} tested, {tally.found}")
        for detail in tally.details:
            lines += textwrap.wrap(detail, width + 100, initial_indent=" " * width, subsequent_indent=" " * width)
    lines += [f"{method:<{width}}skipped: {reason}" for method, reason in skipped.items()]
    lines += [f"{key:<{width}}out of date: {reason}" for key, reason in stale.items()]
    return "\n".join(lines)


def small_genes(changes: Changes, run: Run) -> Bools:
    """Those that change by less than the run's `min_change`, unless the method has dealt with them itself."""
    own = changes.stored.params.get("min_change", 0)
    return changes.too_small(run, 0 if own else resolve_min_change(changes.adata, None))


def shown_labels(stored: Stored, run: Run, small: Bools) -> pd.Categorical | None:
    column = label_column(stored, run)
    if column is None or run.table[column].dtype == bool:
        return None
    return with_small(pd.Categorical(run.table[column]), small)


def _gene_tally(changes: Changes, run: Run, result: Result) -> Tally:
    adata, key, stored = changes.adata, changes.key, changes.stored
    method, table = method_named(stored.method), run.table
    found, *details = method.summary(result)
    lists = [(own, small_genes(changes, own)) for own in gene_lists(stored, run.group)]
    if any(small.any() for _, small in lists):
        large = np.any([_changing(stored, own) & ~small for own, small in lists], axis=0)
        found += f", of which {large.sum():,} by at least {resolve_min_change(adata, None):g}"
    counted = []
    for own, small in lists:
        if (labels := shown_labels(stored, own, small)) is not None:
            counts = "  ".join(f"{label}={count:,}" for label, count in _counts(pd.Series(labels)).items())
            counted.append(f"{subject_of(own)}: {counts}" if "minus" in own.info else counts)
    details = [*filter(None, counted), *details]
    if len(details) > MOST_DETAILS:
        details[MOST_DETAILS - 1 :] = [f"and {len(details) - MOST_DETAILS + 1:,} more, in the table"]
    if "switch" in table and table["switch"].count():
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in _counts(table["switch"]).items())
        details.append(f"{table['switch'].count():,} wholly missing at some times (switch: {kinds})")
    tally = Tally(key, run.group, f"{table.iloc[:, 0].count():,} genes", found, details)
    if "status" not in table:
        return tally
    untested = _counts(table["status"])
    return replace(tally, tested=f"{untested.pop('ok', 0):,} genes", untested=untested)


def _changing(stored: Stored, run: Run) -> Bools:
    return significant(stored, run) if label_column(stored, run) is None else has_change_label(stored, run)


def _counts(column: pd.Series) -> dict[str, int]:
    return {str(label): int(count) for label, count in column.value_counts(sort=False).items() if count}
