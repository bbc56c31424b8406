"""Which columns of `.obs` hold the design."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing

from .record import read_record, update_record
from .times import parse_times


@dataclass(frozen=True)
class Design:
    time: str
    subject: str | None = None
    group: str | None = None
    covariates: tuple[str, ...] = ()
    technical: str | None = None
    baseline: str | None = None
    time_unit: str | None = None


def resolve_design(
    obs: pd.DataFrame,
    *,
    time: str,
    subject: str | None = None,
    group: str | None = None,
    covariates: str | Sequence[str] | None = (),
    technical: str | None = None,
    baseline: object = None,
    time_unit: str | None = None,
) -> Design:
    """Find each named column, in any letter case, and fix the unit of time."""
    roles = {"subject": subject, "group": group, "technical": technical}
    names = [covariates] if isinstance(covariates, str) else covariates
    design = Design(
        time=_find_column(obs, "time", time),
        covariates=tuple(_find_column(obs, "covariate", name) for name in (() if names is None else names)),
        **{role: None if name is None else _find_column(obs, role, name) for role, name in roles.items()},
    )
    used = pd.Index([name for name in (design.time, design.subject, design.group) if name])
    if used.has_duplicates:
        raise TsbridgeError(f"Column {used[used.duplicated()][0]!r} is given two roles in the design.")
    label = None if baseline is None else _group_label(obs.get(design.group), baseline)
    return replace(design, baseline=label, time_unit=parse_times(obs[design.time], time_unit)[1])


def store_design(adata: AnnData, design: Design) -> None:
    update_record(adata, "design", {name: value for name, value in asdict(design).items() if value})


def has_design(adata: AnnData) -> bool:
    return bool(read_record(adata, "design"))


def read_design(adata: AnnData) -> Design:
    """The declared design, checked again because `.obs` may have changed since."""
    stored: dict[str, Any] = dict(read_record(adata, "design"))
    if not stored:
        raise TsbridgeError(
            "No design is declared. Call tsb.pp.setup(adata, time=...) first. "
            f"The sample columns are: {listing(adata.obs.columns, most=30) or 'none'}."
        )
    stored["covariates"] = [str(name) for name in np.atleast_1d(stored.get("covariates", []))]
    return resolve_design(adata.obs, **stored)


def design_values(obs: pd.DataFrame, design: Design, others: Sequence[str] = ()) -> pd.DataFrame:
    """All that a test learns from `.obs`, in a form that no file or change of dtype alters."""
    values: dict[str, Any] = {"time": parse_times(obs[design.time], design.time_unit)[0]}
    if design.group is not None:
        values["group"] = obs[design.group].astype(str).to_numpy(dtype=object)
    if design.baseline is not None:
        values["baseline"] = values["group"] == design.baseline
    for role, name in {"subject": design.subject, "technical": design.technical}.items():
        if name is not None:
            values[role] = pd.factorize(obs[name])[0]
    for name in design.covariates:
        column = obs[name]
        numeric = column.dtype.kind in "iuf"
        values[f"covariate {name}"] = column.to_numpy(dtype=np.float64) if numeric else pd.factorize(column)[0]
    for name in others:
        column = obs[_find_column(obs, "model", name)]
        numeric = column.dtype.kind in "iuf"
        values[f"column {name}"] = column.to_numpy(np.float64) if numeric else column.astype(str).to_numpy(object)
    return pd.DataFrame({name.replace("/", "_"): column for name, column in values.items()})


def _group_label(groups: pd.Series | None, label: object) -> str:
    """A dose of 0 is the group '0.0' if other doses are fractions."""
    known = set() if groups is None else set(groups.astype(str))
    return f"{label}.0" if str(label) not in known and f"{label}.0" in known else str(label)


def _find_column(obs: pd.DataFrame, role: str, name: str) -> str:
    wanted = str(name).strip().casefold()
    found = [c for c in obs.columns if c == name] or [c for c in obs.columns if str(c).casefold() == wanted]
    if len(found) != 1:
        raise TsbridgeError(
            f"The sample table has {'more than one' if found else 'no'} {role} column {name!r}. "
            f"Its columns are: {listing(obs.columns, most=30) or 'none'}."
        )
    column = obs[found[0]]
    blank = column.isna().to_numpy()
    if column.dtype.kind == "O":
        blank = blank | (column.astype(str).str.strip() == "").to_numpy()
    if blank.any():
        raise TsbridgeError(
            f"Column {found[0]!r} has no {role} for sample {listing(obs.index[blank])}. "
            "In a file, NA and null mark a missing value, and cannot be labels."
        )
    return found[0]
