"""R's object as an AnnData, and what a call has changed in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd
from anndata import AnnData

from tsbridge import pp
from tsbridge._adata.normalization.plan import holds_result
from tsbridge._adata.record import read_record
from tsbridge._errors import TsbridgeError
from tsbridge._types import Ints
from tsbridge.io.design_arguments import design_columns, settle_design
from tsbridge.io.sample_table import SampleTable
from tsbridge.r.containers import Items, Parts, is_foreign_list, take_apart
from tsbridge.r.convert import (
    X_NAME,
    assays_to_r,
    axis_to_r,
    metadata_to_r,
    named_layers,
    to_anndata,
    warn_of_lost,
    x_name,
)
from tsbridge.r.from_r import table_from_r
from tsbridge.r.objects import RObject, integers, named_list, texts


class RStudy:
    def __init__(self, adata: AnnData, parts: Parts | None = None) -> None:
        """`parts` are those of the R object that `adata` came from, if any."""
        self.adata, self.parts = adata, parts or Parts({x_name(adata): None}, [], [])
        marked = next(iter(texts(self.parts.metadata.get(X_NAME))), None)
        self._first_assay = next(iter(self.parts.assays))
        self.name_of_x: str = marked if marked in self.parts.assays else self._first_assay
        self._before, self._genes = self._contents(), adata.var_names
        self._sheet_rows: Ints | None = None

    @classmethod
    def of(cls, obj: RObject) -> Self:
        parts = take_apart(obj)
        if is_foreign_list(obj):  # it goes back as a ts_data
            first, *others = parts.assays.items()
            parts.assays = {"values": first[1], **dict(others)}
        return cls(to_anndata(parts), parts)

    def join(self, samples: RObject) -> None:
        listed = SampleTable(table_from_r(samples, "samples", self.parts.lost), "samples")
        self.adata.obs = listed.join(self.adata.obs, "the matrix")
        warn_of_lost(self.parts.lost, "the result")
        self._sheet_rows = listed.rows(self.adata.obs_names)

    def declare(self, design: Mapping[str, Any]) -> None:
        """What Python cannot hold stays in R's object, so it matters only if the design needs it."""
        for column in design_columns(design):
            for lost in self.parts.lost:
                if lost.startswith(f"{self.parts.labels[1]}${column} ("):
                    raise TsbridgeError(
                        f"The design cannot use {lost}. Give it one number or label for each sample."
                    )
        settle_design(self.adata, design, None, None, self._sheet_rows)

    def normalize(self, options: Mapping[str, Any], n_jobs: int | None) -> None:
        """From an assay, which keeps its name and its values."""
        adata, record = self.adata, read_record(self.adata, "scale")
        options = {name: value for name, value in options.items() if value != "auto"}
        assay, earlier = options.pop("layer", None), record.get("layer")
        # R users change `assay(x)`, which is the input, and would not expect a test of its earlier logarithm.
        if assay is None and earlier == self._first_assay and not holds_result(adata, record):
            raise TsbridgeError(
                f"The assay {self.name_of_x!r} was made from {earlier!r}, and one of them has changed since. Pass "
                f"assay = {earlier!r} to normalise again, or assay = {self.name_of_x!r} to test it as it is."
            )
        if record and not options and assay in (None, self.name_of_x):
            before = adata.X
            pp.normalize(adata, n_jobs=n_jobs)  # again only if the samples or the design have changed
            if earlier is None and "layer" in read_record(adata, "scale"):
                adata.layers[self.name_of_x] = before
        else:
            source = assay or earlier or self.name_of_x
            if earlier is None or source == self.name_of_x:
                adata.layers[self.name_of_x] = adata.X
            pp.normalize(adata, **{"n_jobs": n_jobs, **options, "layer": source})
            if "layer" not in read_record(adata, "scale"):
                self.name_of_x = source
                return
        self._name_new_x()

    def _name_new_x(self) -> None:
        """Once R's assay is a layer, normalised values need a name of their own."""
        if self.name_of_x in self.adata.layers and "layer" in read_record(self.adata, "scale"):
            self.name_of_x = x_name(self.adata)

    def whole(self) -> AnnData:
        """An assay that is tested as it is is X, and need not be a layer too."""
        self._name_new_x()
        self.adata.layers.pop(self.name_of_x, None)
        return self.adata

    def changes(self) -> RObject:
        """New and changed entries by name, NULL for those that are gone, and the genes that are kept."""
        self._name_new_x()
        before, after = self._before, self._contents()
        is_subset = self.adata.n_vars < len(self._genes)
        new: dict[str, Items] = {slot: {} for slot in after}
        for slot, items in after.items():
            for name, value in items.items():
                follows = is_subset and slot != "metadata" and name in before[slot]  # R subsets it by itself
                if not follows and not _same(before[slot].get(name), value):
                    new[slot][name] = value
        gone = {slot: dict.fromkeys(before[slot].keys() - after[slot].keys()) for slot in before}
        lost: list[str] = []
        genes = axis_to_r(new["var"], new["varm"], ".var", lost, taken=after["var"])
        changes = {
            "assays": gone["assays"] | assays_to_r(new["assays"], lost),
            "genes": gone["var"] | gone["varm"] | genes,
            "samples": gone["obs"] | axis_to_r(new["obs"], {}, ".obs", lost),
            "metadata": gone["metadata"] | metadata_to_r({**new["metadata"], X_NAME: self.name_of_x}, lost),
        }
        warn_of_lost(lost, "R")
        kept = integers(self._genes.get_indexer(self.adata.var_names) + 1) if is_subset else None
        return named_list({**{slot: named_list(items) for slot, items in changes.items()}, "kept": kept})

    def _contents(self) -> dict[str, Items]:
        adata = self.adata
        return {
            "assays": {self.name_of_x: adata.X, **named_layers(adata)},
            "metadata": {name: value for name, value in adata.uns.items() if name != X_NAME},
            "obs": dict(adata.obs.copy().items()),
            "var": dict(adata.var.copy().items()),
            "varm": dict(adata.varm),
        }


@dataclass
class RInput:
    """What R sent: nothing, one study, or one for each cell type."""

    study: RStudy | None = None
    cell_types: dict[str, RStudy] = field(default_factory=dict)
    is_new: bool = False
    """Whether R has no object to put changes in, and must be sent a whole one."""

    @classmethod
    def of(cls, obj: RObject | None, samples: RObject | None) -> Self:
        if obj is None:
            return cls()
        if obj.type_name == "ts_cell_types":
            return cls(cell_types={name: RStudy.of(item) for name, item in obj.items().items()})
        study = RStudy.of(obj)
        if samples is not None:
            study.join(samples)
        return cls(study, is_new=is_foreign_list(obj))

    def replace(self, sums: AnnData | Mapping[str, AnnData]) -> None:
        self.is_new = True
        if isinstance(sums, AnnData):
            self.study = RStudy(sums)
        else:
            self.study, self.cell_types = None, {name: RStudy(own) for name, own in sums.items()}

    @property
    def lost(self) -> list[str]:
        studies = [self.study] if self.study else self.cell_types.values()
        return [place for study in studies for place in study.parts.lost]

    def whole(self) -> AnnData | dict[str, AnnData]:
        if self.study is not None:
            return self.study.whole()
        return {name: study.whole() for name, study in self.cell_types.items()}

    def changes(self) -> RObject:
        if self.study is not None:
            return self.study.changes()
        return named_list({name: study.changes() for name, study in self.cell_types.items()})


def _same(before: Any, after: Any) -> bool:
    return before is after or (isinstance(before, pd.Series | pd.DataFrame) and before.equals(after))
