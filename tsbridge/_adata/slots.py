"""Results into the AnnData's slots and back.

`.uns[key]` holds the method, versions, parameters and one run for each group. A run's table is
`.varm[name]`, and its headline columns are copied to `.var` as `<name>_<column>`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing
from tsbridge._version import __version__

from .record import FORMAT_VERSION, require_known_format, storable


@dataclass(frozen=True)
class Run:
    """One group's result. Tables have a row for every gene."""

    group: str | None
    table: pd.DataFrame
    fit: pd.DataFrame | None = None
    """Per-gene numbers that `get` needs and a reader of the table does not."""
    info: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Stored:
    method: str
    params: Mapping[str, Any]
    runs: list[Run]

    def pick(self, group: object) -> list[Run]:
        """The run of one group, or all of them for None."""
        runs = [run for run in self.runs if group is None or run.group == str(group)]
        if not runs:
            known = listing((run.group for run in self.runs if run.group is not None), most=20)
            raise TsbridgeError(f"There is no result for group {group!r}. The groups are: {known or 'none'}.")
        return runs


def stored_keys(adata: AnnData) -> list[str]:
    return [key for key, entry in adata.uns.items() if isinstance(entry, Mapping) and "tsbridge_version" in entry]


def require_free_key(adata: AnnData, key: str) -> None:
    """Only an earlier tsbridge result may be replaced."""
    if not isinstance(key, str) or not key or "/" in key or key == "tsbridge":
        raise TsbridgeError(f"key_added={key!r} must be a name without '/', other than 'tsbridge'.")
    if key in adata.uns and key not in stored_keys(adata):
        raise TsbridgeError(f".uns[{key!r}] holds something else. Choose another key_added.")


def result_record(method: str, params: Mapping[str, Any], **contents: Any) -> dict[str, Any]:
    """The entry of `.uns` for a result."""
    versions = {"format_version": FORMAT_VERSION, "tsbridge_version": __version__}
    return storable({"method": method, **versions, "params": params, **contents})


def store_runs(adata: AnnData, key: str, stored: Stored, headline: Sequence[str]) -> None:
    """Replace whatever an earlier call stored under `key`."""
    require_free_key(adata, key)
    names = [key if run.group is None else f"{key}_{run.group.replace('/', '_')}" for run in stored.runs]
    tables = {name: run.table for name, run in zip(names, stored.runs, strict=True)}
    fits = {f"{name}_fit": run.fit for name, run in zip(names, stored.runs, strict=True) if run.fit is not None}
    old_tables, old_columns = (_names(adata.uns.get(key, {}), slot) for slot in ("varm", "var"))
    every = pd.Index([*names, *fits, *(name for name in adata.varm if name not in old_tables)])
    if every.has_duplicates:
        raise TsbridgeError(
            f"The name {every[every.duplicated()][0]!r} is taken in .varm. "
            "Choose another key_added, or rename the group."
        )
    columns = {f"{name}_{column}": table[column].array for name, table in tables.items() for column in headline}
    runs = {name: {"group": run.group, **run.info} for name, run in zip(names, stored.runs, strict=True)}
    record = result_record(
        stored.method, stored.params, tables=names, runs=runs, varm=[*tables, *fits], var=list(columns)
    )
    kept = adata.var.drop(columns=[*old_columns, *columns], errors="ignore")
    adata.uns[key] = record
    adata.var = pd.concat([kept, pd.DataFrame(columns, index=adata.var_names)], axis=1)
    for name in old_tables:
        adata.varm.pop(name, None)
    for name, table in {**tables, **fits}.items():
        adata.varm[name] = table


def load_record(adata: AnnData, key: str) -> Mapping[str, Any]:
    if key not in stored_keys(adata):
        raise TsbridgeError(
            f"There is no result {key!r}. Call the analysis first, as in tsb.tl.{key}(adata). "
            f"Stored results: {listing(stored_keys(adata), most=20) or 'none'}."
        )
    require_known_format(adata.uns[key])
    return adata.uns[key]


def load_runs(adata: AnnData, key: str) -> Stored:
    record = load_record(adata, key)
    if "tables" not in record:
        raise TsbridgeError(f"The result {key!r} has no table of genes.")
    runs = []
    for name in _names(record, "tables"):
        if name not in adata.varm:
            raise TsbridgeError(f".varm[{name!r}] is gone. Call tsb.tl.{record['method']}(adata) again.")
        info = dict(record["runs"].get(name, {}))
        runs.append(Run(info.pop("group", None), adata.varm[name], adata.varm.get(f"{name}_fit"), info))
    return Stored(record["method"], record.get("params", {}), runs)


def result_table(adata: AnnData, key: str, group: str | None = None) -> pd.DataFrame:
    """A copy of a result: that of one group, or all of them stacked."""
    record = load_record(adata, key)
    if "table" in record:
        return _own_table(record["table"], group)
    runs = load_runs(adata, key).pick(group)
    if group is not None or runs[0].group is None:
        return runs[0].table.copy()
    stacked = pd.concat([run.table for run in runs])
    labels = [run.group for run in runs]
    stacked.insert(0, "group", pd.Categorical(labels, categories=labels).repeat(adata.n_vars))
    return stacked


def _own_table(table: pd.DataFrame, group: str | None) -> pd.DataFrame:
    if group is not None and "group" in table:
        table = table[table["group"] == str(group)]
    return table.reset_index(drop=True)


def _names(record: Mapping[str, Any], slot: str) -> list[str]:
    # R has no scalars, so a list of one name may come back as the name.
    return [str(name) for name in np.atleast_1d(record.get(slot, []))]
