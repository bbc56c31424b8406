"""One answer to one question: the genes of a group's course, of a difference, or of a comparison."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tsbridge._adata.changes import Changes, resolve_min_change, with_small
from tsbridge._adata.labels import gene_lists, has_change_label, label_column, list_name, significant
from tsbridge._adata.result_table import CONTRAST_COLUMNS
from tsbridge._adata.slots import Run, Stored
from tsbridge._catalogue import Result, method_named
from tsbridge._catalogue._columns import COLUMNS, Column
from tsbridge._types import Bools, Floats, Ints


@dataclass(frozen=True)
class Listing:
    key: str
    name: str
    """Such as "treated" or "treated minus control". The only course of a study has none."""
    result: Result
    test: Result
    """The same, unless the result is work on another."""
    run: Run
    """Its `pval` and `padj` are those that lead."""
    columns: Mapping[str, tuple[Column, pd.Series]]
    passed: Bools
    small: Bools
    """Those that change by less than the run's `min_change`."""
    size: str | None
    label: str | None

    @property
    def question(self) -> str:
        return self.test.method.question

    @property
    def is_check(self) -> bool:
        """Whether it is about the quality of the data, and finds no change."""
        return self.test.method.role == "check"

    @property
    def minus(self) -> tuple[str, str] | None:
        """The group and the reference of a difference."""
        return self.run.info.get("minus")

    @cached_property
    def tested(self) -> Bools:
        return (self.run.table["status"] == "ok").to_numpy() & self.run.table["pval"].notna().to_numpy()

    @cached_property
    def found(self) -> Bools:
        return self.passed & ~self.small

    @property
    def evidence(self) -> str | None:
        """The column of the p-values that decide."""
        return next((name for name, (column, _) in self.columns.items() if column.unit == "p"), None)

    @property
    def timing(self) -> str | None:
        """The column with the time of each gene's peak."""
        return next((name for name, (own, _) in self.columns.items() if own.unit in ("time", "phase")), None)

    @cached_property
    def peaks(self) -> pd.Series | None:
        """By time, how many of the genes that were found peak then."""
        if self.timing is None or self.columns[self.timing][0].unit != "time":
            return None
        times = pd.Series(self.numbers(self.timing))
        return times[self.found].value_counts().reindex(np.sort(times.dropna().unique()), fill_value=0)

    @property
    def is_signed(self) -> bool:
        return self.size is not None and self.columns[self.size][0].unit == "change"

    @property
    def sides(self) -> tuple[str, str]:
        """The words for a positive and a negative size."""
        if self.minus is None or self.size is None:
            return "up", "down"
        up, down = self.columns[self.size][0].sides
        return f"{up} in {self.minus[0]}", down

    @property
    def rule(self) -> str:
        """What counts as significant."""
        level, adjustment = self.test.level, self.test.method.adjustment(self.test.params)
        if adjustment is None or self.evidence == "pval":
            return f"unadjusted p ≤ {level:g}"
        return f"{'false discovery' if adjustment == 'bh' else 'family-wise error'} rate {100 * level:g}%"

    def numbers(self, name: str) -> Floats:
        return self.columns[name][1].to_numpy(dtype=np.float64)

    def strongest(self, count: int) -> Ints:
        """Of the genes that were found, the largest, or without sizes the most significant."""
        genes = np.flatnonzero(self.found)
        rank = self.run.table["pval"].to_numpy() if self.size is None else -np.abs(self.numbers(self.size))
        return genes[np.argsort(rank[genes], kind="stable")[:count]]


def test_listings(changes: Changes, sizes: Changes, run: Run, result: Result, whole: bool) -> Iterator[Listing]:
    """Those of one run of a test. `sizes` has the means for a test that gives no size of its own.

    A series of comparisons has one each, unless it is wanted `whole`.
    """
    stored, method = changes.stored, result.method
    for words, own in _parts(stored, run, whole):
        # The p-values of a difference are shown as stored. Those of `own` are arranged for choosing genes.
        source = {**own.table, **run.table} if own.is_difference else dict(own.table)
        columns = {name: (x, source[name]) for name, x in method.columns(result).items() if name in source}
        if "padj" in columns and method.adjustment(result.params) is None:
            columns["padj"] = COLUMNS["pval"], columns["padj"][1]
        size = next((name for name, (column, _) in columns.items() if column.unit in ("change", "size")), None)
        if method.size is None and method.role == "change":
            size = "max_change"
            columns = {size: (COLUMNS[size], pd.Series(sizes.size(own)))} | columns
        if "switch" in run.table and run.table["switch"].count():
            columns["switch"] = COLUMNS["switch"], run.table["switch"]
        small, label = _small_genes(changes, own), method.label if method.label in columns else None
        if label is not None:
            labels = pd.Series(with_small(pd.Categorical(columns[label][1]), small))
            columns = {label: (columns.pop(label)[0], labels), **columns}
        yield Listing(changes.key, words, result, result, own, columns, _passing(stored, own), small, size, label)


def derived_listing(source: Listing, key: str, run: Run, result: Result) -> Listing:
    """The list that the result worked on, with its columns added."""
    own = {name: (column, run.table[name]) for name, column in result.method.columns(result).items()}
    label = result.method.label
    kept = {name: column for name, column in source.columns.items() if label is None or name != source.label}
    columns = own | kept if label else kept | own
    return replace(source, key=key, result=result, columns=columns, label=label or source.label)


def _small_genes(changes: Changes, run: Run) -> Bools:
    """Those that change by less than the run's `min_change`, unless the method has dealt with them itself."""
    own = changes.stored.params.get("min_change", 0)
    return changes.too_small(run, 0 if own else resolve_min_change(changes.adata, None))


def _passing(stored: Stored, run: Run) -> Bools:
    label = label_column(stored, run)
    if label is None:
        return significant(stored, run)
    return run.table[label].to_numpy() if run.table[label].dtype == bool else has_change_label(stored, run)


def _parts(stored: Stored, run: Run, whole: bool) -> Iterator[tuple[str, Run]]:
    if whole or not method_named(stored.method).has_comparisons or run.fit is None:
        yield from ((list_name(own) or "", own) for own in gene_lists(stored, run.group))
        return
    for at, name in enumerate(np.atleast_1d(run.info["contrasts"])):
        table = {column: run.fit[f"{column}_{at}"] for column in CONTRAST_COLUMNS}
        yield str(name), Run(None, pd.DataFrame(table | {"status": run.table["status"]}, copy=False))
