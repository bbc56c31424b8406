"""From the caller's arguments and the file's own design to a declared one."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from tsbridge._adata.declare import declare_design
from tsbridge._adata.design import ARGUMENTS, COLUMN_LISTS, as_names, declared_arguments
from tsbridge._adata.design_checks import require_one_spelling
from tsbridge._adata.own_columns import with_columns
from tsbridge._adata.times import holds_dates, parse_dates, time_since
from tsbridge._errors import TsbridgeError, close_matches, listing, require_choice
from tsbridge._types import Ints

from .pattern import apply_pattern
from .tables.cells import LEADING_ZERO, NotANumberError, mostly_numbers, to_numbers
from .tables.columns import named_column

ROLES = ("time", "subject", "group", "technical")


def given_design(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that say something, with those that name several columns as lists."""
    if unknown := [name for name in arguments if name not in ARGUMENTS]:
        raise TsbridgeError(f"There is no option {unknown[0]!r}.{close_matches(unknown[0], ARGUMENTS)}")
    design = {name: value for name, value in arguments.items() if value is not None}
    lists = {role: as_names(design.pop(role, None)) for role in COLUMN_LISTS}
    return design | {role: names for role, names in lists.items() if names}


def design_columns(design: Mapping[str, Any]) -> list[str]:
    return [str(name) for role in (*ROLES, *COLUMN_LISTS) for name in as_names(design.get(role))]


def settle_design(
    adata: AnnData,
    design: Mapping[str, Any],
    pattern: str | None,
    since: str | None,
    sheet_rows: Ints | None = None,
) -> None:
    """Declare what was asked for. Without a time, the rest is added to the design that the file brought."""
    if pattern is not None:
        found = apply_pattern(adata.obs, pattern)
        adata.obs = adata.obs.assign(**dict(found.items()))
        design = {role: role for role in ROLES if role in found} | dict(design)
    if not design:
        return
    if "time" not in design:
        design = _added_to(declared_arguments(adata), design)
    adata.obs, design = interpret_design(adata.obs, design, since)
    declare_design(adata, sheet_rows, **design)


def interpret_design(
    obs: pd.DataFrame, design: Mapping[str, Any], since: str | None
) -> tuple[pd.DataFrame, Mapping[str, Any]]:
    """The table with dates as elapsed time and covariates as numbers, and the design in its own spelling."""
    require_choice("since", since, (None, "study", "subject"))
    if "time" not in design:
        raise TsbridgeError(
            f"Name the column of times with time=. The sample columns are: {listing(obs, 30) or 'none'}."
        )
    design = spelled_as_in(obs, design)
    columns = {role: obs[design[role]] for role in ROLES if role in design}
    for role in columns.keys() - {"time"}:
        require_one_spelling(columns[role])
    for name in {*design.get("covariates", []), *design.get("slopes", [])} - set(design.get("factors", [])):
        if obs[name].dtype.kind == "O" and not isinstance(obs[name].dtype, pd.CategoricalDtype):
            obs = obs.assign(**{str(name): _numbers_or_labels(obs[name])})
    if "time_labels" not in design and holds_dates(columns["time"]):
        unit = design.get("time_unit", "d")
        elapsed = time_since(parse_dates(columns["time"]), columns.get("subject"), since, unit)
        obs = with_columns(obs, {"elapsed": elapsed})
        design = {**design, "time": "elapsed", "time_unit": unit}
    return obs, design


def spelled_as_in(obs: pd.DataFrame, design: Mapping[str, Any]) -> Mapping[str, Any]:
    def column(role: str, name: str) -> Any:
        return obs.columns[named_column(list(map(str, obs.columns)), str(name), role, "The sample table")]

    lists = {role: [column("covariate", name) for name in design[role]] for role in COLUMN_LISTS if role in design}
    return {**design, **lists} | {role: column(role, design[role]) for role in ROLES if role in design}


def _added_to(stored: dict[str, Any], design: Mapping[str, Any]) -> dict[str, Any]:
    """A column's earlier kind lapses when it is given another, or is no longer among the covariates."""
    chosen = [*design.get("factors", []), *design.get("slopes", [])]
    kept = [stored.get("group"), *design.get("covariates", stored.get("covariates", []))]
    for role in ("factors", "slopes"):
        stored[role] = [name for name in stored.get(role, []) if name in kept and name not in chosen]
    return stored | dict(design)


def _numbers_or_labels(column: pd.Series) -> pd.Series:
    """One mistyped age must not turn a slope into a factor."""
    cells = list(column.astype(str))
    if not mostly_numbers(cells) or any(map(LEADING_ZERO.match, cells)):
        return column
    try:
        numbers = to_numbers(cells)
    except NotANumberError as error:
        raise TsbridgeError(
            f"Covariate {column.name!r} is mostly numbers, but sample {column.index[error.position]!r} has "
            f"{cells[error.position]!r}. Correct it, or pass factors={column.name!r} if they are labels."
        ) from None
    # Text that is all whole numbers came from Python or R, where batches are made text to make them a factor.
    return column if all(map(str.isdigit, cells)) else pd.Series(numbers, index=column.index)
