"""Which columns of `.obs` hold the design."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Floats

from .covariates import as_numbers, is_factor
from .group_order import order_groups
from .record import read_record, storable_name, stored_names, update_record
from .time_labels import TimeLabels, label_entries, rank_stages, stages, unit_name
from .times import parse_times

Names = str | Sequence[str] | None
COLUMN_LISTS = ("covariates", "factors", "slopes")
ARGUMENTS = (
    *("time", "subject", "group", "technical", "baseline", "time_unit", "time_labels", "independent"),
    *COLUMN_LISTS,
)
"""What a user declares. The other fields of `Design` are worked out."""


@dataclass(frozen=True)
class Design:
    time: str
    subject: str | None = None
    group: str | None = None
    covariates: tuple[str, ...] = ()
    technical: str | None = None
    baseline: str | None = None
    time_unit: str | None = None
    time_labels: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    slopes: tuple[str, ...] = ()
    """Like `factors`, only the user's own choices: see `takes_as_factor`."""
    independent: bool = False
    inferred: tuple[str, ...] = ()
    """The roles that were not declared, and were found in the sample table."""
    group_order: tuple[str, ...] = ()
    stages: tuple[str, ...] = ()
    """Where only the order of the times is known, the labels of the ranks 0, 1, 2..."""
    empty: tuple[str, ...] = ()
    """Samples without any value, which no course includes."""

    @property
    def ordinal(self) -> bool:
        return bool(self.stages)

    def takes_as_factor(self, obs: pd.DataFrame, name: str) -> bool:
        if name in (*self.factors, *self.slopes):
            return name in self.factors
        return is_factor(obs[name], None if self.subject is None else obs[self.subject])


def resolve_design(
    obs: pd.DataFrame,
    *,
    time: str,
    subject: str | None = None,
    group: str | None = None,
    covariates: Names = (),
    technical: str | None = None,
    baseline: object = None,
    time_unit: str | None = None,
    time_labels: TimeLabels = None,
    factors: Names = (),
    slopes: Names = (),
    independent: bool | None = False,
) -> Design:
    """Find each named column, in any letter case, and fix the unit of time."""
    time = _find_column(obs, "time", time)
    subject, group, technical = (
        None if name is None else _find_column(obs, role, name)
        for role, name in {"subject": subject, "group": group, "technical": technical}.items()
    )
    covariates, factors, slopes = (
        tuple(_find_column(obs, "covariate", name) for name in as_names(names))
        for names in (covariates, factors, slopes)
    )
    used = pd.Index([*filter(None, (time, subject, group)), *slopes, *(name for name in factors if name != group)])
    if used.has_duplicates:
        raise TsbridgeError(f"Column {used[used.duplicated()][0]!r} is given two roles in the design.")
    entries, unit = label_entries(time_labels), None if time_unit is None else unit_name(time_unit)
    design = Design(
        time,
        subject,
        group,
        tuple(dict.fromkeys([*covariates, *(name for name in (*factors, *slopes) if name != group)])),
        technical,
        baseline=None if baseline is None else _group_label(obs.get(group), baseline),
        time_unit=unit,
        time_labels=entries,
        factors=factors,
        slopes=slopes,
        independent=bool(independent),
        stages=tuple(stages(obs[time], unit, entries) or ()),
    )
    return replace(design, time_unit=_times_and_unit(obs, design)[1])


def as_names(names: Any) -> list[str]:
    """An argument that names no column, one or several."""
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def store_design(adata: AnnData, design: Design) -> None:
    kept = (*ARGUMENTS, "inferred", "group_order", "empty")
    update_record(
        adata, "design", {name: value for name, value in asdict(design).items() if value and name in kept}
    )


def has_design(adata: AnnData) -> bool:
    return bool(read_record(adata, "design"))


def declared_arguments(adata: AnnData) -> dict[str, Any]:
    """What the user said of the stored design."""
    record = read_record(adata, "design")
    return _arguments(record, set(ARGUMENTS) - set(stored_names(record, "inferred")))


def read_design(adata: AnnData) -> Design:
    """The declared design, checked again because `.obs` may have changed since."""
    record = read_record(adata, "design")
    if not record:
        raise TsbridgeError(
            "No design is declared. Call tsb.pp.setup(adata, time=...) first. "
            f"The sample columns are: {listing(adata.obs.columns, most=30) or 'none'}."
        )
    return replace(
        resolve_design(adata.obs, **_arguments(record, set(ARGUMENTS))),
        inferred=tuple(stored_names(record, "inferred")),
        group_order=tuple(stored_names(record, "group_order")),
        empty=_still_empty(adata, stored_names(record, "empty")),
    )


def _still_empty(adata: AnnData, names: Sequence[str]) -> tuple[str, ...]:
    """They may have been imputed since. No sample joins them, so that subsetting genes keeps the courses."""
    rows = np.flatnonzero(adata.obs_names.isin(names))
    if len(rows) and isinstance(adata.X, np.ndarray):
        rows = rows[np.isnan(adata.X[rows]).all(axis=1)]
    return tuple(adata.obs_names[rows])


def sample_times(obs: pd.DataFrame, design: Design) -> Floats:
    """Each row's time in the design's unit, or the rank of its stage."""
    return _times_and_unit(obs, design)[0]


def group_labels(obs: pd.DataFrame, design: Design) -> list[str]:
    """The groups that have samples, the reference first, without the baseline."""
    if design.group is None:
        return []
    column = obs[design.group]
    column = column[(column.astype(str) != design.baseline).to_numpy() & ~obs.index.isin(design.empty)]
    return order_groups(column, design.group_order) if len(column) else []


def design_values(obs: pd.DataFrame, design: Design, others: Sequence[str] = ()) -> pd.DataFrame:
    """All that a test learns from `.obs`, in a form that no file or change of dtype alters."""
    values: dict[str, Any] = {"time": sample_times(obs, design)}
    if design.group is not None:
        values["group"] = obs[design.group].astype(str).to_numpy(dtype=object)
    if design.baseline is not None:
        values["baseline"] = values["group"] == design.baseline
    for role, name in {"subject": design.subject, "technical": design.technical}.items():
        if name is not None:
            values[role] = pd.factorize(obs[name])[0]
    for name in design.covariates:
        factor = design.takes_as_factor(obs, name)
        values[f"{'factor' if factor else 'slope'} {name}"] = (
            pd.factorize(obs[name])[0] if factor else as_numbers(obs[name])
        )
    for name in others:
        column = obs[_find_column(obs, "model", name)]
        numeric = column.dtype.kind in "iuf"
        values[f"column {name}"] = column.to_numpy(np.float64) if numeric else column.astype(str).to_numpy(object)
    return pd.DataFrame({storable_name(name): column for name, column in values.items()})


def _arguments(record: Mapping[str, Any], names: set[str]) -> dict[str, Any]:
    lists = (*COLUMN_LISTS, "time_labels")
    return {
        name: stored_names(record, name) if name in lists else value
        for name, value in record.items()
        if name in names
    }


def _times_and_unit(obs: pd.DataFrame, design: Design) -> tuple[Floats, str | None]:
    if design.ordinal:
        return rank_stages(obs[design.time], design.stages), None
    return parse_times(obs[design.time], design.time_unit, design.time_labels)


def _group_label(groups: pd.Series | None, label: object) -> str:
    """A dose of 0 is the group '0.0' if other doses are fractions."""
    known = set() if groups is None else set(groups.astype(str))
    return f"{label}.0" if str(label) not in known and f"{label}.0" in known else str(label)


def _find_column(obs: pd.DataFrame, role: str, name: str) -> str:
    wanted = storable_name(name).strip().casefold()
    found = [c for c in obs.columns if c == name]
    found = found or [c for c in obs.columns if storable_name(c).casefold() == wanted]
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
