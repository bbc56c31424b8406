"""A dict of AnnData, one for each cell type, taken as one study."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self, TypeAlias, TypeVar, cast

import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, TsbridgeWarning, listing, warn

from .options import copy_of
from .record import read_record, stored_names, update_record
from .slots import stored_keys

Study: TypeAlias = AnnData | Mapping[str, AnnData]
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class CellTypes:
    by: str
    """The column that named them."""
    members: Mapping[str, AnnData]

    @classmethod
    def of(cls, members: Mapping[str, AnnData]) -> Self:
        if not members or not all(isinstance(own, AnnData) for own in members.values()):
            raise TsbridgeError("This takes an AnnData, or a dict of them such as tsb.pp.pseudobulk(by=) returns.")
        by = read_record(next(iter(members.values())), "pseudobulk").get("by", "cell_type")
        return cls(str(by), {str(name): own for name, own in members.items()})

    @property
    def analysed(self) -> dict[str, AnnData]:
        return {name: own for name, own in self.members.items() if stored_keys(own)}

    @property
    def left_out(self) -> dict[str, str]:
        """Why a cell type has no results. One with too few cells in every sample is not even a member."""
        reasons: dict[str, str] = {}
        analysed = self.analysed
        for name, own in self.members.items():
            record = read_record(own, "pseudobulk")
            reasons |= dict(zip(stored_names(record, "too_rare"), stored_names(record, "why"), strict=True))
            if name not in analysed:
                reasons[name] = _refusal(own) or "It has not been analysed."
        return {name: reason for name, reason in reasons.items() if name not in analysed}

    def left_out_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.left_out.items(), columns=[self.by, "reason"])

    def having(self, key: str) -> dict[str, AnnData]:
        return {name: own for name, own in self.members.items() if key in stored_keys(own)}

    def stack(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """With the cell type in the first column."""
        parts = list(tables.values())
        stacked = pd.concat(parts, ignore_index=parts[0].index.dtype.kind == "i")
        for column in stacked:  # labels stay labels, though a cell type may lack some
            kinds = [part[column].dtype for part in parts if column in part]
            if stacked[column].dtype != kinds[0] and all(isinstance(own, pd.CategoricalDtype) for own in kinds):
                levels = dict.fromkeys(level for own in kinds for level in own.categories)
                stacked[column] = pd.Categorical(stacked[column], list(levels))
        labels = pd.Categorical(list(tables), list(tables)).repeat([len(part) for part in parts])
        stacked.insert(0, f"by_{self.by}" if self.by in stacked else self.by, labels)
        return stacked

    def packed(self) -> AnnData:
        """For a file: a row for each cell type, and its whole AnnData in `.uns`."""
        sizes = pd.DataFrame({"n_samples": [own.n_obs for own in self.members.values()]}, list(self.members))
        container = AnnData(obs=sizes)
        update_record(container, "studies", {str(at): own for at, own in enumerate(self.members.values())})
        return container

    def apply(self, call: Callable[[AnnData], Any]) -> tuple[dict[str, Any], dict[str, str]]:
        """Each cell type's answer, or its refusal. If all refuse, the fault is the call's, and is raised."""
        answers, errors = {}, {}
        notices: dict[str, list[str]] = {}
        for name, own in self.members.items():
            try:
                with _collected(notices, name):
                    answers[name] = call(own)
            except TsbridgeError as error:
                errors[name] = error
        if not answers:
            raise errors[max(errors, key=lambda name: self.members[name].n_obs)]
        for message, names in notices.items():
            every = len(names) == len(answers) > 1
            warn(f"{f'Every {self.by}' if every else f'{self.by} {listing(names, 50)}'}: {message}")
        reasons = {name: _refusal(self.members[name]) or str(error) for name, error in errors.items()}
        for name, reason in reasons.items():
            warn(f"{self.by} {name!r} is left out. {reason}")
        return answers, reasons


def unpacked(adata: AnnData) -> dict[str, AnnData]:
    """The cell types of `CellTypes.packed`. Any other AnnData has none."""
    members = read_record(adata, "studies")
    return {name: members[str(at)] for at, name in enumerate(adata.obs_names)} if members else {}


def keys_of(study: Study) -> list[str]:
    """The results that the last run stored, for any cell type."""
    members = study.values() if isinstance(study, Mapping) else [study]
    keys = (key for own in members for key in stored_names(read_record(own, "run"), "keys"))
    return list(dict.fromkeys(keys))


def each_cell_type(function: F) -> F:
    """Let a step that works on an AnnData work on a dict of them. One that it refuses keeps the reason."""

    @wraps(function)
    def step(adata: Any, *args: Any, **options: Any) -> Any:
        if not isinstance(adata, Mapping):
            return function(adata, *args, **options)
        copy = options.pop("copy", False)
        types = CellTypes.of({name: copy_of(own) for name, own in adata.items()} if copy else adata)
        reasons = types.apply(lambda own: function(own, *args, **options))[1]
        for name, own in types.members.items():
            if name in reasons or _refusal(own):
                note_refusal(own, reasons.get(name))
        return dict(types.members) if copy else None

    return cast(F, step)


def stacking(function: F) -> F:
    """Let a function that makes a table of an AnnData stack those of a dict of them."""

    @wraps(function)
    def table(adata: Any, *args: Any, **options: Any) -> Any:
        if not isinstance(adata, Mapping):
            return function(adata, *args, **options)
        types = CellTypes.of(adata)
        stacked = types.stack(types.apply(lambda own: function(own, *args, **options))[0])
        stacked.attrs["left_out"] = types.left_out
        return stacked

    return cast(F, table)


def note_refusal(adata: AnnData, reason: str | None) -> None:
    update_record(adata, "refused", {"reason": reason})


def _refusal(adata: AnnData) -> str:
    """The first, since later steps fail for want of the one that was refused."""
    return str(read_record(adata, "refused").get("reason", ""))


@contextmanager
def _collected(notices: dict[str, list[str]], name: str) -> Iterator[None]:
    """Twenty cell types tend to give the same notice twenty times."""
    with warnings.catch_warnings(record=True, action="always", category=TsbridgeWarning) as caught:
        yield
    for own in caught or ():
        if own.category is not TsbridgeWarning:
            warnings.warn_explicit(own.message, own.category, own.filename, own.lineno)
        elif name not in (names := notices.setdefault(str(own.message), [])):
            names.append(name)
