"""Results into the AnnData's slots and back.

`.uns[key]` holds the method, versions, parameters and one run for each group. A run's table is
`.varm[name]`, and its headline columns are copied to `.var` as `<name>_<column>`.

Every result records its inputs, and loading refuses one whose inputs have changed. A result whose parameters
name others, as `key` or `quality`, takes those as its inputs; any other takes the samples and their values.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from anndata import AnnData

from tsbridge._catalogue import function_of
from tsbridge._errors import StaleResultError, TsbridgeError, listing, warn
from tsbridge._version import __version__

from .design import read_design
from .provenance import NEW_DESIGN, changed_input, describe_inputs
from .record import FORMAT_VERSION, require_known_format, storable, storable_name, stored_names

_SOURCES = ("key", "quality")


@dataclass(frozen=True)
class Run:
    """One group's result. Tables have a row for every gene."""

    group: str | None
    table: pd.DataFrame
    fit: pd.DataFrame | None = None
    """Per-gene numbers that `get` needs and a reader of the table does not."""
    info: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_difference(self) -> bool:
        """Whether it is one group minus another, which `info["minus"]` then names."""
        return "minus" in self.info


@dataclass(frozen=True)
class Stored:
    method: str
    params: Mapping[str, Any]
    runs: list[Run]
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Why the method could not run, by group."""

    def pick(self, group: object) -> list[Run]:
        """The run of one group, or all of them for None."""
        runs = [run for run in self.runs if group is None or run.group == str(group)]
        if str(group) in self.skipped:
            raise TsbridgeError(f"There is no result for group {group!r}: {self.skipped[str(group)]}")
        if not runs:
            known = listing((run.group for run in self.runs if run.group is not None), most=20)
            raise TsbridgeError(f"There is no result for group {group!r}. The groups are: {known or 'none'}.")
        return runs


def stored_keys(adata: AnnData) -> list[str]:
    return [key for key, entry in adata.uns.items() if isinstance(entry, Mapping) and "tsbridge_version" in entry]


def current_keys(adata: AnnData) -> list[str]:
    """The results that an output of everything may show. A warning names the others."""
    reasons = {key: why_stale(adata, key) for key in stored_keys(adata)}
    stale = [_stale_message(key, reason) for key, reason in reasons.items() if reason]
    if stale and len(stale) == len(reasons):
        raise StaleResultError(f"{stale[0]} Run the analysis again.")
    for message in stale:
        warn(f"{message} It is left out.")
    return [key for key, reason in reasons.items() if not reason]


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


def source_digests(adata: AnnData, params: Mapping[str, Any]) -> dict[str, str | None]:
    """The `sources` of a result that is derived from others."""
    return {role: adata.uns[key].get("digest") for role, key in _sources(params).items()}


def store_runs(
    adata: AnnData, key: str, stored: Stored, headline: Sequence[str], n_jobs: int | None = None
) -> None:
    """Replace whatever an earlier call stored under `key`."""
    require_free_key(adata, key)
    old_tables, old_columns = (stored_names(adata.uns.get(key, {}), slot) for slot in ("varm", "var"))
    taken = set(adata.varm) - set(old_tables)
    if key in taken and stored.runs[0].group is None:
        raise TsbridgeError(f"The name {key!r} is taken in .varm. Choose another key_added.")
    tables: dict[str, pd.DataFrame] = {}

    def add(name: str, table: pd.DataFrame) -> str:
        while name in taken or name in tables:
            name += "_"
        tables[name] = table
        return name

    names = [add(key if r.group is None else f"{key}_{storable_name(r.group)}", r.table) for r in stored.runs]
    columns = {f"{name}_{column}": tables[name][column].array for name in names for column in headline}
    contents: dict[str, Any] = {"tables": names, "runs": {}, "digest": _digest(stored, headline)}
    for name, run in zip(names, stored.runs, strict=True):
        fit = None if run.fit is None else add(f"{name}_fit", run.fit)
        contents["runs"][name] = {"group": run.group, "fit_table": fit, **run.info}
    if sources := source_digests(adata, stored.params):
        contents["sources"] = sources
    else:
        samples, checksums = describe_inputs(adata, stored.params, n_jobs)
        contents |= {"samples": samples, "checksums": add(f"{key}_checksums", checksums)}
    if stored.skipped:
        contents |= {"skipped_groups": list(stored.skipped), "skipped_reasons": list(stored.skipped.values())}
    record = result_record(stored.method, stored.params, **contents, varm=list(tables), var=list(columns))
    kept = adata.var.drop(columns=[*old_columns, *columns], errors="ignore")
    adata.uns[key] = record
    varm = adata.varm
    for name in old_tables:
        varm.pop(name, None)
    varm.update(tables)
    # Last, since this gives every table one index, which AnnData then need not compare at each access.
    adata.var = pd.concat([kept, pd.DataFrame(columns, index=adata.var_names)], axis=1)


def load_record(adata: AnnData, key: str, *, allow_stale: bool = False) -> Mapping[str, Any]:
    if key not in stored_keys(adata):
        raise TsbridgeError(
            f"There is no result {key!r}. Call the analysis first, as in tsb.tl.{key}(adata). "
            f"Stored results: {listing(stored_keys(adata), most=20) or 'none'}."
        )
    record = adata.uns[key]
    require_known_format(record)
    if not allow_stale and (reason := why_stale(adata, key)):
        raise StaleResultError(
            f"{_stale_message(key, reason)} Call tsb.tl.{function_of(record['method'])} again or, for the old "
            f"numbers, tsb.get.results(adata, {key!r}, allow_stale=True)."
        )
    return record


def load_runs(adata: AnnData, key: str, *, allow_stale: bool = False) -> Stored:
    record = load_record(adata, key, allow_stale=allow_stale)
    if "tables" not in record:
        raise TsbridgeError(f"The result {key!r} has no table of genes.")
    runs, varm = [], adata.varm  # AnnData checks every table at each access
    for name in stored_names(record, "tables"):
        if name not in varm:
            raise TsbridgeError(
                f".varm[{name!r}] is gone. Call tsb.tl.{function_of(record['method'])}(adata) again."
            )
        info = dict(record["runs"].get(name, {}))
        fit = info.pop("fit_table", f"{name}_fit" if record["format_version"] == 1 else "")
        runs.append(Run(info.pop("group", None), varm[name], varm.get(fit), info))
    return Stored(record["method"], record.get("params", {}), runs, skipped_groups(record))


def skipped_groups(record: Mapping[str, Any]) -> dict[str, str]:
    return dict(zip(stored_names(record, "skipped_groups"), stored_names(record, "skipped_reasons"), strict=True))


def why_stale(adata: AnnData, key: str) -> str | None:
    """What has changed since a stored result was computed, or None if it is current."""
    record = adata.uns[key]
    params = record.get("params", {})
    for role, source in _sources(params).items():
        if source not in stored_keys(adata):
            return f"it came from {source!r}, which is gone"
        if adata.uns[source].get("digest") != record.get("sources", {}).get(role) or source == key:
            return f"it came from an earlier {source!r}"
        if reason := why_stale(adata, source):
            return reason
    if _sources(params):
        return None
    if "samples" not in record:
        return _changed_since_format_1(adata, key)
    if (checksums := adata.varm.get(record["checksums"])) is None:
        return f".varm[{record['checksums']!r}] is gone"
    return changed_input(adata, params, record["samples"], checksums)


def var_column(adata: AnnData, name: str) -> pd.Series:
    """A column of `.var`, unless it is the copy of a stale result."""
    for key in stored_keys(adata):
        if name in stored_names(adata.uns[key], "var"):
            load_record(adata, key)
    return adata.var[name]


def _stale_message(key: str, reason: str) -> str:
    return f"The result {key!r} is out of date: {reason}."


def _sources(params: Mapping[str, Any]) -> dict[str, str]:
    return {role: params[role] for role in _SOURCES if params.get(role) is not None}


def _digest(stored: Stored, headline: Sequence[str]) -> str:
    """The same call on the same data gives the same digest, so it leaves what was derived from it current."""
    digest = hashlib.sha256(repr((stored.method, sorted(stored.params.items()))).encode())
    for run in stored.runs:
        columns = pd.DataFrame({name: run.table[name].array for name in headline}, copy=False)
        digest.update(pd.util.hash_pandas_object(columns, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:16]


def _changed_since_format_1(adata: AnnData, key: str) -> str | None:
    """That format kept no inputs, but its tables count each gene's samples."""
    if "outdated" in adata.uns[key]:
        return str(adata.uns[key]["outdated"])
    for run in load_runs(adata, key, allow_stale=True).runs if "tables" in adata.uns[key] else []:
        design = read_design(adata)
        left = adata.n_obs
        if run.group is not None and design.group is not None:
            left = adata.obs[design.group].astype(str).isin([run.group, design.baseline]).sum()
        if run.table["n_obs"].max() > left:
            return "samples have been removed"
    return None


def note_new_design(adata: AnnData) -> None:
    """Mark the results of another design. Format 1 cannot tell by itself, and R cannot read a design."""
    for key in stored_keys(adata):
        record = {name: value for name, value in adata.uns[key].items() if name != "outdated"}
        outdated = record["format_version"] == 1 or (why_stale(adata, key) or "").startswith(NEW_DESIGN)
        adata.uns[key] = record | ({"outdated": NEW_DESIGN} if outdated else {})
