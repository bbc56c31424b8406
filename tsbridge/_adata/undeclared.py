"""Subjects and specimens that the sample table records and the design leaves out.

Samples of one subject are not independent replicates. A column's name cannot settle whether it holds subjects,
since mice that are each sampled once are also numbered 1, 2, 3 at every time. So the values decide.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._blocks import GeneBlocks
from tsbridge._blocks.source import is_in_memory
from tsbridge._errors import TsbridgeError
from tsbridge._types import Floats, Ints
from tsbridge.linear.intraclass import Residuals
from tsbridge.preprocess.scale import HIGHEST_LOG_INTENSITY

from .column_names import CONDITION, REPEAT, SPECIMEN, SUBJECT, names_a
from .courses import MAX_TECHNICAL_REPLICATES, Course, rank_rows, whole_study
from .design import Design
from .design_checks import undeclared_columns

MOST_GENES = 2000
MOST_SAMPLES = 2000
NEGLIGIBLE = 0.05
"""A column named as subjects is believed from this intraclass correlation, or if `CLEAR` cannot be ruled out."""
CLEAR = 0.1
"""A column of any other name must reach this, beyond chance."""
STRONG = 0.3
"""Replicates are a little alike in most studies. From this on they are the same cultures or animals."""
_SUFFIX = re.compile(r"(?:[-._ ][a-z]*\d+|[-._ ][a-z]|(?<=\d)[a-z])$", re.IGNORECASE)


@dataclass(frozen=True)
class UndeclaredColumn:
    role: str
    column: str
    labels: np.ndarray | None = None
    """The column's values, if it has yet to be added."""


def find_undeclared(adata: AnnData, design: Design) -> UndeclaredColumn | None:
    if design.subject is not None or design.independent or adata.n_obs > MOST_SAMPLES:
        return None
    columns = [name for name in undeclared_columns(adata.obs, design) if _could_be_units(adata.obs[name])]
    if design.technical is not None:  # a specimen has one subject
        specimens = adata.obs.groupby(design.technical, observed=True)
        columns = [name for name in columns if specimens[name].nunique().max() == 1]
    tests = _LabelTests(adata, design, whole_study(adata.obs, design))
    for name in sorted(columns, key=lambda name: (not names_a(SUBJECT, name), not names_a(SPECIMEN, name))):
        if finding := tests.judge(name):
            return finding
    return tests.judge_names() if design.technical is None else None


def _could_be_units(column: pd.Series) -> bool:
    if column.hasnans or not 1 < column.nunique() < len(column) or names_a(CONDITION, column.name):
        return False
    if column.dtype.kind == "f":
        return not (column % 1).any()
    return column.dtype.kind in "iuO" and bool((column.astype(str).str.strip() != "").all())


@dataclass(frozen=True)
class _LabelTests:
    adata: AnnData
    design: Design
    study: Course

    def judge(self, name: str) -> UndeclaredColumn | None:
        labels = rank_rows(self.adata.obs[name].astype(str).loc[self.study.names].to_numpy(dtype=str))
        visits = rank_rows(labels, self.study.layout.time, self.study.groups)
        named, rows = names_a(SUBJECT + SPECIMEN, name), np.bincount(visits)
        if labels.max() + 1 == len(labels) or rows.max() > MAX_TECHNICAL_REPLICATES:
            return None
        if visits.max() == labels.max():
            return self._judge_specimens(name, labels, named)
        own = rank_rows(labels, self.study.groups)
        if not named and (np.mean(rows > 1) > 0.1 or labels.max() < 2):  # a batch or a sex
            return None
        if labels.max() < own.max() < len(own) - 1 and self._alike(own, name):
            pooled, apart = (self.residuals.correlation(codes) for codes in (labels, own))
            # Pooling g unrelated subjects under one label leaves 1 / g of their correlation.
            unrelated = (labels.max() + 1) / (own.max() + 1)
            if pooled[0] + 2 * pooled[1] < apart[0] * (1 + 3 * unrelated) / 4:
                group, label = (self.adata.obs[column].astype(str) for column in (self.design.group, name))
                return UndeclaredColumn("subject", f"{self.design.group}_{name}", (group + "_" + label).to_numpy())
            return UndeclaredColumn("subject", name)
        return UndeclaredColumn("subject", name) if self._alike(labels, name) else None

    def judge_names(self) -> UndeclaredColumn | None:
        """Names that differ only in a suffix: lanes, or one name that R or anndata has made unique."""
        names = self.adata.obs_names.to_series()
        stems = names.str.replace(_SUFFIX, "", regex=True)
        stems = stems.mask(names.isin(stems), names)
        labels = rank_rows(stems.loc[self.study.names].to_numpy(dtype=str))
        nested = labels.max() == rank_rows(labels, self.study.layout.time, self.study.groups).max()
        if nested and 1 < np.bincount(labels).max() <= MAX_TECHNICAL_REPLICATES and self._one_specimen(labels):
            return UndeclaredColumn("technical", "specimen", stems.to_numpy())
        return None

    def _one_specimen(self, labels: Ints) -> bool:
        if labels.max() <= self.cells.max() or self._are_treatments(labels):
            return False
        return self._alike(labels, "replicate")

    def _are_treatments(self, labels: Ints) -> bool:
        """Replicates of a treatment that the design leaves out are alike too, and are not one specimen."""
        obs = self.adata.obs.loc[self.study.names]
        for name in undeclared_columns(obs, self.design):
            own = pd.factorize(obs[name])[0]
            crossed = rank_rows(own, self.study.layout.time, self.study.groups)
            same = crossed.max() == labels.max() == rank_rows(crossed, labels).max()
            if same and own.max() < crossed.max() and not names_a(REPEAT + SUBJECT + SPECIMEN, name):
                return True
        return False

    def _spells_time(self, name: str) -> bool:
        """People write "WT_6h" in a column called sample, and mean the condition."""
        labels = self.adata.obs[name].loc[self.study.names]
        numbers = [set(map(float, re.findall(r"\d+(?:\.\d+)?", str(label)))) for label in labels]
        times = self.study.layout.time
        return names_a(["sample"], name) and all(time in own for time, own in zip(times, numbers, strict=True))

    def _judge_specimens(self, name: str, labels: Ints, named: bool) -> UndeclaredColumn | None:
        """Each label belongs to one time and group."""
        if self.design.technical is not None:
            return (
                UndeclaredColumn("subject", name) if names_a(SUBJECT, name) and self._alike(labels, name) else None
            )
        alone = labels.max() == rank_rows(self.study.layout.time, self.study.groups).max()
        if named and not alone:
            return UndeclaredColumn("technical", name) if self._alike(labels, name) else None
        if (named and not self._spells_time(name)) or self._one_specimen(labels):
            raise TsbridgeError(
                f"Rows that share a label in column {name!r} seem to come from one specimen, and would count as "
                f"replicates. Pass technical={name!r} to average them, or independent=True (--independent) "
                "if each row is a specimen of its own."
            )
        return None

    def _alike(self, labels: Ints, name: str) -> bool:
        correlation, error = self.residuals.correlation(labels)
        if names_a(SUBJECT + SPECIMEN, name):
            return correlation >= NEGLIGIBLE or correlation + 2 * error >= CLEAR
        least = STRONG if names_a(REPEAT, name) else CLEAR
        return correlation >= max(least, 4 * error) and self.residuals.chance(labels, self.cells) <= 0.05

    @cached_property
    def cells(self) -> Ints:
        """Samples that should be alike: those of a group at a time or, if times are irregular, in a stretch."""
        layout = self.study.layout
        stretch = layout.time_index * 5 // len(layout.times)
        return rank_rows(self.study.groups, layout.time_index if layout.has_common_times else stretch)

    @cached_property
    def residuals(self) -> Residuals:
        fixed = np.column_stack([np.eye(self.cells.max() + 1)[self.cells], self.study.layout.covariates])
        return Residuals.of(self._comparable_values(), fixed)

    def _comparable_values(self) -> Floats:
        """Some genes, roughly normalised: the design is declared before the scale is known."""
        matrix = self.adata.X
        if matrix is None:
            return np.empty((self.study.layout.n_samples, 0))
        step = self.adata.n_vars // MOST_GENES + 1 if is_in_memory(matrix) else 1
        genes = GeneBlocks.of(matrix[:, : MOST_GENES * step : step])
        values = self.study.restrict(genes).read()[0]
        values = values[:, np.mean(np.isfinite(values) & (values != 0), axis=0) >= 0.7]
        values[np.isinf(values)] = np.nan
        if values.size and np.nanmin(values) >= 0 and np.nanmax(values) > HIGHEST_LOG_INTENSITY:
            values = np.log1p(values)
        values = np.nan_to_num(values - np.nanmean(values, axis=0))
        return values - np.median(values, axis=1, keepdims=True) if values.shape[1] > 50 else values
