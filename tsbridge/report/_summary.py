"""An analysis in a few lines, for the terminal and the report alike."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.labels import LABEL_COLUMNS
from tsbridge._adata.record import read_record
from tsbridge._adata.slots import Run, Stored, load_record, load_runs, why_stale
from tsbridge.pl._results import level, significant

from ._study import describe_design

LABELS = tuple(column for column in LABEL_COLUMNS.values() if column != "passed")
ENRICHMENT_LEVEL = 0.05


@dataclass(frozen=True)
class Tally:
    """What one analysis found in one group."""

    key: str
    group: str | None
    tested: str
    found: str
    labels: dict[str, int]
    untested: dict[str, int]


def skipped_methods(adata: AnnData, keys: Sequence[str]) -> dict[str, str]:
    """Why a method has no result, for the study or for one group."""
    reasons = read_record(adata, "run").get("skipped", {})
    skipped = {method: str(reason) for method, reason in reasons.items() if method not in keys}
    for key in keys:
        if "tables" in adata.uns[key]:
            groups = load_runs(adata, key, allow_stale=True).skipped
            skipped |= {f"{key} [{group}]": reason for group, reason in groups.items()}
    return skipped


def tallies(adata: AnnData, keys: Sequence[str]) -> Iterator[Tally]:
    for key in keys:
        record = load_record(adata, key)
        if "tables" in record:
            stored = load_runs(adata, key, allow_stale=True)
            yield from (_gene_tally(key, stored, run) for run in stored.runs)
        elif record["method"] == "enrich":
            table = record["table"]
            found = table.loc[table["padj"] <= ENRICHMENT_LEVEL, "term"].nunique()
            tested = f"{table['term'].nunique():,} terms"
            yield Tally(key, None, tested, f"{found:,} enriched (padj <= {ENRICHMENT_LEVEL:g})", {}, {})


def summary_text(adata: AnnData, keys: Sequence[str]) -> str:
    lines = [f"{name:<15}{text}" for name, text in describe_design(adata).items()] + [""]
    stale = {key: reason for key in keys if (reason := why_stale(adata, key))}
    keys = [key for key in keys if key not in stale]
    rows = {tally.key + (f" [{tally.group}]" if tally.group else ""): tally for tally in tallies(adata, keys)}
    skipped = skipped_methods(adata, keys)
    width = max(map(len, [*rows, *skipped, *stale])) + 2
    for name, tally in rows.items():
        lines.append(f"{name:<{width}}{tally.tested} tested, {tally.found}")
        counts = "  ".join(f"{label}={count:,}" for label, count in tally.labels.items() if count)
        lines += textwrap.wrap(counts, 100, initial_indent=" " * width, subsequent_indent=" " * width)
    lines += [f"{method:<{width}}skipped: {reason}" for method, reason in skipped.items()]
    lines += [f"{key:<{width}}out of date: {reason}" for key, reason in stale.items()]
    return "\n".join(lines)


def _gene_tally(key: str, stored: Stored, run: Run) -> Tally:
    table = run.table
    labels = next((_counts(table[name]) for name in LABELS if name in table), {})
    if "status" not in table:
        known = table.iloc[:, 0].dropna()
        found = (
            f"median reliability {known.median():.2f}" if known.dtype.kind == "f" else f"{len(labels)} clusters"
        )
        return Tally(key, run.group, f"{len(known):,} genes", found if len(known) else "none", labels, {})
    if "passed" in table:
        found = f"{table['passed'].sum():,} pass (p <= {level(stored):g})"
    else:
        word = {"compare_groups": "differ in course", "normality": "not normal"}.get(stored.method, "significant")
        rule = "p" if stored.method == "quadratic" and "adjust" not in stored.params else "padj"
        found = f"{significant(stored, run).sum():,} {word} ({rule} <= {level(stored):g})"
    if "missed_turn" in table and (turning := table["missed_turn"].count()):
        found += f", of which {turning:,} turn and need order=2 (see missed_turn)"
    if "padj_level" in table:
        found += (
            f", {np.sum(table['padj_level'] <= level(stored)):,} in level, against {stored.params['reference']}"
        )
    if "switch" in table and table["switch"].count():
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in _counts(table["switch"]).items() if count)
        found += f"; {table['switch'].count():,} wholly missing at some times (switch: {kinds})"
    untested = {status: count for status, count in _counts(table["status"]).items() if count}
    return Tally(key, run.group, f"{untested.pop('ok', 0):,} genes", found, labels, untested)


def _counts(column: pd.Series) -> dict[str, int]:
    return {str(label): int(count) for label, count in column.value_counts(sort=False).items()}
