"""The stored results of one AnnData, as the summary and the page see them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from anndata import AnnData

from tsbridge._adata.changes import Changes, resolve_min_change
from tsbridge._adata.courses import Course, whole_study
from tsbridge._adata.design import Design, read_design
from tsbridge._adata.gene_names import gene_labels
from tsbridge._adata.result_keys import leading_key
from tsbridge._adata.slots import Run, Stored, load_record, load_runs
from tsbridge._adata.time_axis import TimeAxis
from tsbridge._adata.units import Units
from tsbridge._catalogue import QUESTIONS, Result, method_named, position

from ._listing import Listing, derived_listing, test_listings


@dataclass(frozen=True)
class Analysis:
    adata: AnnData
    keys: list[str]
    """Whether they are current is for the caller to check."""
    cell_type: str | None = None
    _loaded: dict[str, Changes] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, adata: AnnData, keys: Iterable[str], cell_type: str | None = None) -> Self:
        """In the methods' order, since a file keeps its results in alphabetical order."""
        return cls(adata, sorted(keys, key=lambda key: position(adata.uns[key]["method"])), cell_type)

    @property
    def is_cell_type(self) -> bool:
        return self.cell_type is not None

    @cached_property
    def design(self) -> Design:
        return read_design(self.adata)

    @cached_property
    def study(self) -> Course:
        return whole_study(self.adata.obs, self.design)

    @cached_property
    def axis(self) -> TimeAxis:
        return TimeAxis.of(self.adata)

    @cached_property
    def leading(self) -> str | None:
        """The result that gives the layer and the means."""
        return leading_key(self.adata, self.keys)

    @property
    def layer(self) -> str | None:
        return None if self.leading is None else self.stored[self.leading].params.get("layer")

    @cached_property
    def units(self) -> Units:
        return Units.of(self.adata, self.layer)

    @cached_property
    def labels(self) -> np.ndarray:
        return gene_labels(self.adata)

    @property
    def min_change(self) -> float:
        return resolve_min_change(self.adata, None)

    @property
    def baseline(self) -> str | None:
        groups = self.study.groups
        return self.design.baseline if groups is not None and self.design.baseline in groups else None

    @cached_property
    def stored(self) -> dict[str, Stored]:
        """The results that have a row for each gene."""
        return {key: self.changes(key).stored for key in self.keys if "tables" in self.adata.uns[key]}

    def changes(self, key: str) -> Changes:
        """Of any stored result with a row for each gene. It is loaded once."""
        if key not in self._loaded:
            self._loaded[key] = Changes(self.adata, key, load_runs(self.adata, key, allow_stale=True))
        return self._loaded[key]

    @cached_property
    def results(self) -> dict[str, list[Result]]:
        """One for each group."""
        return {key: self._declared(key) for key in self.keys}

    @cached_property
    def listings(self) -> list[Listing]:
        """By question, and within one with the result that answers it best first."""

        def rank(own: Listing) -> tuple[int, bool, bool]:
            return list(QUESTIONS).index(own.question), own.result is not own.test, not own.result.method.opens

        return sorted((own for key in self.stored for own in self._listings(key)), key=rank)

    @cached_property
    def answers(self) -> dict[str, list[Listing]]:
        """For each question, the lists of its first result."""
        answers: dict[str, list[Listing]] = {}
        for own in self.listings:
            if answers.get(own.question, [own])[0].key == own.key:
                answers.setdefault(own.question, []).append(own)
        return answers

    def unit(self, *, is_change: bool) -> str:
        """For a number that is already called a change, a difference or an amplitude."""
        if is_change and self.units.is_log2:
            return self.units.change
        return re.sub(r"^expression \((.*)\)$", r"\1", self.units.value)

    @property
    def time_unit(self) -> str:
        """As it follows most numbers: "h", or "weeks"."""
        unit = self.axis.unit or ""
        return f"{unit}s" if unit in ("week", "month", "year") else unit

    def when(self, time: float) -> str:
        name = self.axis.name(time)
        if self.axis.stages:
            return name
        return f"{name} {self.axis.unit if time == 1 else self.time_unit}" if self.time_unit else f"time {name}"

    def _declared(self, key: str) -> list[Result]:
        record = load_record(self.adata, key, allow_stale=True)
        runs = self.changes(key).stored.runs if "tables" in record else [Run(None, record["table"])]
        flips = self.study.layout.series is not None and record["format_version"] > 1
        method, params = method_named(record["method"]), record.get("params", {})
        source = method_named(self.adata.uns[params["key"]]["method"]).title if "key" in params else ""
        context = self.baseline, flips, source, self.time_unit
        return [Result(method, params, run.info, run.table, run.fit, *context) for run in runs]

    def _listings(self, key: str, *, whole: bool = False) -> list[Listing]:
        stored = self.changes(key).stored
        runs = list(zip(stored.runs, self._declared(key), strict=True))
        if "key" in stored.params:
            sources = {own.run.group: own for own in self._listings(stored.params["key"], whole=True)}
            return [derived_listing(sources[run.group], key, run, result) for run, result in runs]
        changes, sizes = self.changes(key), Changes(self.adata, self._with_means(key, stored), stored)
        return [own for run, result in runs for own in test_listings(changes, sizes, run, result, whole)]

    def _with_means(self, key: str, stored: Stored) -> str:
        """The leading result, if its means serve this one too: working them out again takes a fit."""
        if self.leading is None or self.stored[self.leading].skipped or stored.params.get("layer") != self.layer:
            return key
        return self.leading
