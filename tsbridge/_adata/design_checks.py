"""Designs that can be fitted, but would answer another question than the user's."""

import unicodedata

import numpy as np
import pandas as pd

from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Ints

from .column_names import CONDITION, MEASURE, REPEAT, SPECIMEN, SUBJECT, names_a
from .courses import MAX_TECHNICAL_REPLICATES, visit_codes
from .design import Design, sample_times

MOST_NUMBERED_GROUPS = 12


def require_sound_design(obs: pd.DataFrame, design: Design) -> None:
    """For a test to call: `.obs` may have changed since the design was declared, and cells may have one."""
    require_sound_columns(obs, design)
    if design.subject is None and not design.independent and (name := column_of_cells(obs, design)):
        raise TsbridgeError(
            f"More than {MAX_TECHNICAL_REPLICATES} rows at one time share a label in column {name!r}, so "
            f"they look like single cells. Sum them with tsb.pp.pseudobulk(adata, sample={[name, design.time]}), "
            "or pass independent=True (--independent) if each row is a specimen of its own."
        )


def require_sound_columns(obs: pd.DataFrame, design: Design) -> None:
    if design.group is not None:
        require_one_spelling(obs[design.group])
        _refuse_measured_groups(obs, design)
        _refuse_groups_of_one_time(obs, design)
    if design.subject is not None and design.technical != design.subject:
        _refuse_unlike_replicates(obs, design)


def column_of_cells(obs: pd.DataFrame, design: Design) -> str | None:
    """A column of subjects or specimens, most of which have more rows at a time than replicates would."""
    for name in undeclared_columns(obs, design):
        if names_a(SUBJECT + SPECIMEN, name) and obs[name].nunique() > 2:
            sizes = obs.groupby([visit_codes(obs, design), obs[name]], observed=True).size()
            if sizes.median() > MAX_TECHNICAL_REPLICATES and len(sizes) > sizes.index.levshape[0]:
                return name
    return None


def undeclared_columns(obs: pd.DataFrame, design: Design) -> list[str]:
    """Those that could hold labels."""
    declared = (design.time, design.subject, design.group, design.technical, *design.covariates)
    return [
        name
        for name, column in obs.loc[:, ~obs.columns.duplicated()].items()
        if name not in declared and (column.dtype != object or all(map(pd.api.types.is_scalar, column)))
    ]


def require_one_spelling(column: pd.Series) -> None:
    """A slip of the keyboard must not make a group or a subject of its own."""
    labels = pd.Series([str(label) for label in column.dropna().unique()], dtype=object).drop_duplicates()
    keys = labels.map(lambda label: " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split()))
    if keys.duplicated().any():
        alike = labels[keys == keys[keys.duplicated()].iloc[0]]
        raise TsbridgeError(
            f"Column {column.name!r} has the labels {listing(alike)}. Spell them alike if they are one, "
            "or give them clearly different names."
        )


def _refuse_measured_groups(obs: pd.DataFrame, design: Design) -> None:
    """Doses and ages can be groups, but then several samples were given each."""
    name, column = design.group, obs[design.group]
    n_groups = column.nunique()
    if name in design.factors or n_groups < 3 or column.dtype.kind not in "iuf":
        return
    if design.subject is None:
        replicated = obs.groupby([name, design.time], observed=True).size().groupby(level=0).max() > 1
    else:
        replicated = obs.groupby(name)[design.subject].nunique() > 1
    measured = names_a(MEASURE, name)
    if (replicated.mean() <= 0.5 and (measured or n_groups > 4)) or (measured and n_groups > MOST_NUMBERED_GROUPS):
        raise TsbridgeError(
            f"Column {name!r} looks like a measurement: group= would make {n_groups:,} groups of it, "
            f"{np.sum(~replicated):,} without replicates. To adjust for it, pass covariates={name!r}. "
            f"If each value is a group, also pass factors={name!r} (--factor {name})."
        )


def _refuse_groups_of_one_time(obs: pd.DataFrame, design: Design) -> None:
    n_times = pd.Series(sample_times(obs, design)).groupby(obs[design.group].to_numpy()).nunique()
    if design.baseline is None and n_times.max() == 1 and obs[design.time].nunique() > 1:
        raise TsbridgeError(
            f"Each label in column {design.group!r} has only one time, so no group has a time course. Pass as "
            "group= a column of the treatment alone, or none."
        )


def _refuse_unlike_replicates(obs: pd.DataFrame, design: Design) -> None:
    """A subject's rows at one time are averaged, which is right only if they measure one specimen."""
    visit = visit_codes(obs, design)
    repeated = np.bincount(visit)[visit] > 1
    if not repeated.any():
        return
    rows, visit = obs[repeated], visit[repeated]
    if design.technical is not None:  # the user has said which rows are one specimen
        splitting = [name for name in (*design.covariates, design.technical) if _n_split(rows[name], visit)]
        splitting = splitting if design.technical in splitting else []
    else:
        splitting = [name for name in design.covariates if _n_split(rows[name], visit)]
        splitting += [name for name in undeclared_columns(obs, design) if _splits_alike(rows[name], visit)]
    if splitting:
        name = min(splitting, key=lambda name: not names_a(CONDITION, name))
        split = rows[name].groupby(visit).transform("nunique").to_numpy() > 1
        own = rows[visit == visit[split][0]]
        apart = (
            f"pass group={name!r}" if design.group is None else f"join it and {design.group!r} in one group column"
        )
        raise TsbridgeError(
            f"Subject {str(own[design.subject].iloc[0])!r} has several rows at time {own[design.time].iloc[0]}, "
            f"and they differ in column {name!r} ({listing(own[name].unique())}). To analyse them apart, {apart}. "
            f"If they are technical replicates, pass technical={design.subject!r} to average them."
        )


def _n_split(column: pd.Series, visit: Ints) -> int:
    return int((column.groupby(visit).nunique() > 1).sum())


def _splits_alike(column: pd.Series, visit: Ints) -> bool:
    """The same few labels divide visit after visit, as a treatment's do and a barcode's do not."""
    n_split, sizes = _n_split(column, visit), np.unique(visit, return_counts=True)[1]
    if names_a(CONDITION + SUBJECT, column.name):
        return n_split > 0
    few = column.nunique() <= min(2 * sizes.max(), len(column) / 2)
    numbered = names_a(REPEAT + SPECIMEN + MEASURE, column.name)
    return few and n_split >= max(2, len(sizes) / 2) and not numbered
