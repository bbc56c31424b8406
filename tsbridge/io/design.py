"""From the caller's arguments and the file's own design to a declared one."""

import unicodedata
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import pandas as pd
from anndata import AnnData

from tsbridge._adata.courses import declare_design
from tsbridge._adata.design import Design
from tsbridge._adata.own_columns import with_columns
from tsbridge._adata.record import read_record
from tsbridge._adata.times import holds_dates, parse_dates, time_since
from tsbridge._errors import TsbridgeError, close_matches, listing, require_choice

from .samples import apply_pattern
from .tables.cells import LEADING_ZERO, NotANumberError, mostly_numbers, to_numbers
from .tables.columns import named_column

ROLES = ("time", "subject", "group", "technical")


def given_design(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that say something, with the covariates as a list."""
    known = [field.name for field in fields(Design)]
    for name in arguments.keys() - known:
        raise TsbridgeError(f"There is no option {name!r}.{close_matches(name, known)}")
    design = {name: value for name, value in arguments.items() if value is not None}
    covariates = design.pop("covariates", [])
    covariates = [covariates] if isinstance(covariates, str) else list(covariates)
    return {**design, "covariates": covariates} if covariates else design


def design_columns(design: Mapping[str, Any]) -> list[str]:
    return [
        str(name) for name in (*(design[role] for role in ROLES if role in design), *design.get("covariates", []))
    ]


def settle_design(adata: AnnData, design: Mapping[str, Any], pattern: str | None, since: str | None) -> None:
    """Declare what was asked for. Without a time, the rest is added to the design that the file brought."""
    if pattern is not None:
        found = apply_pattern(adata.obs, pattern)
        adata.obs = adata.obs.assign(**dict(found.items()))
        design = {role: role for role in ROLES if role in found} | dict(design)
    if not design:
        return
    if "time" not in design:
        design = given_design(read_record(adata, "design")) | dict(design)
    adata.obs, design = interpret_design(adata.obs, design, since)
    declare_design(adata, **design)


def interpret_design(
    obs: pd.DataFrame, design: Mapping[str, Any], since: str | None
) -> tuple[pd.DataFrame, Mapping[str, Any]]:
    """The table with dates as elapsed time and covariates as numbers, and the design in its own spelling."""
    require_choice("since", since, (None, "study", "subject"))
    if "time" not in design:
        raise TsbridgeError(
            f"Name the column of times with time=. The sample columns are: {listing(obs, 30) or 'none'}."
        )
    columns = {role: _column(obs, role, design[role]) for role in ROLES if role in design}
    for role in columns.keys() - {"time"}:
        _require_one_spelling(columns[role])
    covariates = [_column(obs, "covariate", name) for name in design.get("covariates", [])]
    design = {**design, "covariates": [column.name for column in covariates]}
    design |= {role: column.name for role, column in columns.items()}
    for column in covariates:
        if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype):
            obs = obs.assign(**{str(column.name): _numbers_or_labels(column)})
    if holds_dates(columns["time"]):
        unit = design.get("time_unit", "d")
        elapsed = time_since(parse_dates(columns["time"]), columns.get("subject"), since, unit)
        obs = with_columns(obs, {"elapsed": elapsed})
        design = {**design, "time": "elapsed", "time_unit": unit}
    return obs, design


def _column(obs: pd.DataFrame, role: str, name: str) -> pd.Series:
    return obs.iloc[:, named_column(list(map(str, obs.columns)), str(name), role, "The sample table")]


def _require_one_spelling(column: pd.Series) -> None:
    """A slip of the keyboard must not make a group or a subject of its own."""
    labels = pd.Series(column.astype(str).unique())
    keys = labels.map(lambda label: " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split()))
    if keys.duplicated().any():
        alike = labels[keys == keys[keys.duplicated()].iloc[0]]
        raise TsbridgeError(
            f"Column {column.name!r} has the labels {listing(alike)}. Spell them alike if they are one, "
            "or give them clearly different names."
        )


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
            f"{cells[error.position]!r}. Correct it or, for a factor, use labels that are not numbers."
        ) from None
    # Text that is all whole numbers came from Python or R, where batches are made text to make them a factor.
    if all(map(str.isdigit, cells)) and len(set(cells)) > 2:
        raise TsbridgeError(
            f"Covariate {column.name!r} holds numbers as text, such as {cells[0]!r}. Make it numeric for a "
            "slope, or categorical (in R, a factor) for an effect of each value."
        )
    return pd.Series(numbers, index=column.index)
