"""Which rows of a long or wide table were measured on one specimen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from tsbridge._errors import TsbridgeError, warn
from tsbridge._types import Ints

from .design_arguments import design_columns
from .tables.cells import fold
from .tables.columns import REPEAT

MAX_UNLINKED_GENES = 20
"""So few are tested one by one, so it does not matter which share a sample. `normalize` keeps them apart."""
_SLACK = 1.5
"""A column that makes so many times the samples that the rows need describes rows, and not samples."""


def row_codes(labels: pd.DataFrame, columns: Sequence[str]) -> Ints:
    """Rows that agree in these columns get one of the numbers 0, 1, 2..., in order of appearance."""
    return labels.groupby(list(dict.fromkeys(columns)), sort=False).ngroup().to_numpy()


@dataclass(frozen=True)
class LongRows:
    labels: pd.DataFrame
    where: str
    known: list[str]
    """The columns that describe samples, by their names or by the design."""
    design: Mapping[str, Any]
    sample: str | None
    gene: str | None

    @property
    def declared(self) -> list[str]:
        return [name for name in self.known if fold(name) in map(fold, design_columns(self.design))]

    @property
    def roles(self) -> dict[str, str]:
        return {
            role: name for role in self.design for name in self.known if fold(name) == fold(str(self.design[role]))
        }

    def named_by(self, assay: str) -> Self:
        """A gene that has several assays gets each one's name after its own."""
        genes, assays = self.labels[self.gene], self.labels[assay]
        shared = assays.groupby(genes).transform("nunique") > 1
        names = genes.mask(shared, genes[shared] + "_" + assays[shared])
        return replace(self, labels=self.labels.assign(**{str(self.gene): names}))

    def without_traits_of_rows(self) -> Self:
        """A plate, a date or an id may go with the gene or the row, and would cut each sample to pieces."""
        if self._count(self.known) * self.labels[self.gene].nunique() < _SLACK * len(self.labels):
            return self
        kept = [name for name in self.known if name in (self.sample, *self.declared)]
        for name in self.known:
            if name not in kept and self._fewest([*kept, name]) < _SLACK * self._fewest(kept):
                kept.append(name)
        return replace(self, known=[name for name in self.known if name in kept] or self.known)

    def with_assays_apart(self) -> Self:
        """Two probes of one gene are two features, if a column names them in sample after sample."""
        assert self.gene is not None
        if self._is_unique(self.known) or not (self.sample or "subject" in self.roles):
            return self
        n_genes = self._count([self.gene])
        for name in (name for name in self._others() if fold(name) not in REPEAT):
            n_labels, n_features = self._count([name]), self._count([self.gene, name])
            nested = n_features == n_labels or 2 * n_genes > n_features
            if (
                nested
                and n_genes > 1
                and 2 * n_features <= len(self.labels)
                and self._is_unique([*self.known, name])
            ):
                return self.named_by(name)
        return self

    def specimens(self) -> tuple[list[str], Ints]:
        """The columns that tell the specimens of a long table apart, and each row's specimen."""
        key = self.named_specimens() if self.sample else self.known
        if not self.sample and not self._is_unique(key):
            key = [*key, *self._linking_columns()]
            if not self._is_unique(key):
                if not self.roles.keys() & {"subject", "technical"}:
                    return key, self._in_order_of_rows()
                self._accept_repeats(key)
        return key, row_codes(self.labels, key)

    def named_specimens(self) -> list[str]:
        """Rows that share a sample's name and its place in the design are technical replicates."""
        assert self.sample is not None
        traits = [name for name in self.known if name == self.sample or fold(name) not in REPEAT]
        key = [name for name in self.known if name in (self.sample, *self.declared)] if self.declared else traits
        if not self._is_unique(key):
            if self._count(key) > self._count([self.sample]) and "subject" not in self.roles:
                raise TsbridgeError(
                    f"{self.where}: the names in column {self.sample!r} repeat, both at one time and across the "
                    f"design. Pass subject={self.sample!r} if each is one individual measured in replicate, or "
                    f"group={self.sample!r} if its rows are independent samples."
                )
            self._accept_repeats(key)
        return key

    def _accept_repeats(self, key: Sequence[str]) -> None:
        """Unless a column splits them in the same way throughout, as a treatment would."""
        cell = pd.Series(row_codes(self.labels, self._with_gene(key)))
        sizes = cell.value_counts()
        for name in self.labels.columns.difference(self._with_gene(key)):
            column = self.labels[name]
            splits = (column.groupby(cell).nunique() > 1).sum() > 0.9 * (sizes > 1).sum()
            if splits and fold(name) not in REPEAT and column.nunique() <= sizes.max():
                raise TsbridgeError(
                    f"{self.where}: rows of one sample differ in column {name!r}. Name it in the design, as with "
                    f"group={name!r}, or call it 'replicate' if they are technical replicates."
                )
        warn(f"{self.where}: {len(cell) - len(sizes):,} rows repeat a measurement of a sample, and were averaged.")

    def _linking_columns(self) -> Sequence[str]:
        """One or two columns that tell repeated rows apart, and do so alike for every gene."""
        fewest = self._fewest(self.known)
        crossed = [name for name in self._others() if self._count([*self.known, name]) < _SLACK * fewest][:12]
        for size in (1, 2):
            sizes = {
                names: self._count([*self.known, *names])
                for names in combinations(crossed, size)
                if self._is_unique([*self.known, *names])
            }
            if best := [names for names in sizes if sizes[names] == min(sizes.values()) < _SLACK * fewest]:
                first, *rivals = sorted(best, key=self._count, reverse=True)
                for rival in rivals:
                    if self._count([*self.known, *first, *rival]) > sizes[first]:
                        raise self._unlinked(f"Both {first[-1]!r} and {rival[-1]!r} could name them")
                return first
        for name in crossed:
            if self._count([*self.known, name]) >= 1.5 * self._count(self.known):
                raise self._unlinked(f"Column {name!r} may name them")
        return ()

    def _in_order_of_rows(self) -> Ints:
        if self.labels[self.gene].nunique() > MAX_UNLINKED_GENES:
            raise self._unlinked("The order of the rows is no evidence")
        repeat = self.labels.groupby(self._with_gene(self.known), sort=False).cumcount()
        return row_codes(
            pd.DataFrame({"key": row_codes(self.labels, self.known), "repeat": repeat}), ["key", "repeat"]
        )

    def _unlinked(self, detail: str) -> TsbridgeError:
        return TsbridgeError(
            f"{self.where} has several values of a {self.gene} at one time, and does not say which sample each is "
            f"from. {detail}. Add a column called 'sample', or name it (sample_column=, --sample-column)."
        )

    def _others(self) -> list[str]:
        return [name for name in self.labels if name not in self._with_gene(self.known)]

    def _with_gene(self, key: Sequence[str]) -> list[str]:
        return [*key, self.gene] if self.gene else list(key)

    def _count(self, columns: Sequence[str]) -> int:
        return int(np.max(row_codes(self.labels, columns))) + 1

    def _is_unique(self, key: Sequence[str]) -> bool:
        return self._count(self._with_gene(key)) == len(self.labels)

    def _fewest(self, key: Sequence[str]) -> int:
        """The least number of samples that can hold the rows, if a sample has one value of each gene."""
        sizes = self.labels.groupby(self._with_gene(key), sort=False).size()
        return int(sizes.groupby(level=list(key)).max().sum() if key else sizes.max())
