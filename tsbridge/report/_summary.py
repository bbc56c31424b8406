"""An analysis in a few lines, for the terminal and the report alike."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.courses import whole_study
from tsbridge._adata.design import read_design
from tsbridge._adata.labels import LABEL_COLUMNS
from tsbridge._adata.record import read_record
from tsbridge._adata.slots import Run, Stored, load_record, load_runs, stored_keys
from tsbridge.pl._results import level, significant
from tsbridge.pl._time_axis import format_time

LABELS = tuple(column for column in LABEL_COLUMNS.values() if column != "passed")
ENRICHMENT_LEVEL = 0.05
_MOST_LISTED = 12


@dataclass(frozen=True)
class Tally:
    """What one analysis found in one group."""

    key: str
    group: str | None
    tested: str
    found: str
    labels: dict[str, int]
    untested: dict[str, int]


def describe_design(adata: AnnData) -> dict[str, str]:
    design = read_design(adata)
    study = whole_study(adata.obs, design)
    n_samples, times = study.layout.n_samples, study.layout.times
    averaged = f", averaged from {adata.n_obs:,} technical replicates" if n_samples < adata.n_obs else ""
    listed = ", ".join(map(format_time, times))
    if len(times) > _MOST_LISTED:
        listed = f"{len(times):,} from {format_time(times[0])} to {format_time(times[-1])}"
    lines = {
        "Genes": f"{adata.n_vars:,}",
        "Samples": f"{n_samples:,}{averaged}",
        "Times": f"{listed} {design.time_unit or ''}".strip(),
        "Subjects": f"{study.layout.n_subjects:,}, sampled repeatedly",
    }
    if study.layout.subject is None:
        why = "not declared" if design.subject is None else "none sampled twice"
        lines["Subjects"] = f"{why}, so samples are taken as independent"
    if study.groups is not None:
        sizes = pd.Series(study.groups).value_counts().sort_index()
        baseline = sizes.pop(design.baseline) if design.baseline else 0
        lines["Groups"] = ", ".join(f"{group} ({size:,} samples)" for group, size in sizes.items())
        if baseline:
            lines["Baseline"] = f"{design.baseline} ({baseline:,} samples), shared by all groups"
    if design.covariates:
        lines["Covariates"] = ", ".join(design.covariates)
    lines["Normalisation"] = read_record(adata, "scale").get("summary", "none recorded")
    return lines


def skipped_methods(adata: AnnData) -> dict[str, str]:
    skipped = read_record(adata, "run").get("skipped", {})
    return {method: str(reason) for method, reason in skipped.items() if method not in stored_keys(adata)}


def tallies(adata: AnnData, keys: Sequence[str]) -> Iterator[Tally]:
    for key in keys:
        record = load_record(adata, key)
        if "tables" in record:
            stored = load_runs(adata, key)
            yield from (_gene_tally(key, stored, run) for run in stored.runs)
        elif record["method"] == "enrich":
            table = record["table"]
            found = table.loc[table["padj"] <= ENRICHMENT_LEVEL, "term"].nunique()
            tested = f"{table['term'].nunique():,} terms"
            yield Tally(key, None, tested, f"{found:,} enriched (padj <= {ENRICHMENT_LEVEL:g})", {}, {})


def summary_text(adata: AnnData, keys: Sequence[str]) -> str:
    lines = [f"{name:<15}{text}" for name, text in describe_design(adata).items()] + [""]
    rows = {tally.key + (f" [{tally.group}]" if tally.group else ""): tally for tally in tallies(adata, keys)}
    skipped = skipped_methods(adata)
    width = max(map(len, [*rows, *skipped])) + 2
    for name, tally in rows.items():
        lines.append(f"{name:<{width}}{tally.tested} tested, {tally.found}")
        counts = "  ".join(f"{label}={count:,}" for label, count in tally.labels.items() if count)
        lines += textwrap.wrap(counts, 100, initial_indent=" " * width, subsequent_indent=" " * width)
    lines += [f"{method:<{width}}skipped: {reason}" for method, reason in skipped.items()]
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
    untested = {status: count for status, count in _counts(table["status"]).items() if count}
    return Tally(key, run.group, f"{untested.pop('ok', 0):,} genes", found, labels, untested)


def _counts(column: pd.Series) -> dict[str, int]:
    return {str(label): int(count) for label, count in column.value_counts(sort=False).items()}
