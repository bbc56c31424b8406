"""Declaring a design: check it against the samples, complete it, and store it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from tsbridge._blocks import GeneBlocks
from tsbridge._errors import TsbridgeError, listing, warn
from tsbridge._types import Floats, Ints

from .courses import split_courses
from .covariates import require_clear_kind
from .design import ARGUMENTS, Design, resolve_design, store_design
from .design_checks import require_sound_columns
from .own_columns import with_columns
from .record import read_record, stored_names, update_record
from .slots import note_new_design
from .undeclared import MOST_SAMPLES, find_undeclared


def declare_design(adata: AnnData, sheet_rows: Ints | None = None, /, **arguments: Any) -> None:
    """`sheet_rows` is each sample's place in the sample table, if that is not its place in `.obs`."""
    obs = adata.obs
    design = replace(resolve_design(obs, **arguments), empty=_empty_samples(adata))
    _check(obs, design)
    if finding := find_undeclared(adata, design):
        name = finding.column
        if finding.labels is not None:
            obs = with_columns(obs, {name: finding.labels})
        roles: dict[str, Any] = {finding.role: name}
        design = replace(design, **roles, inferred=(finding.role,))
        taken = "the subjects" if finding.role == "subject" else "specimens, whose rows are averaged"
        warn(
            f"Column {name!r} is taken to name {taken}. Declare it with {finding.role}=, or pass "
            "independent=True (--independent) if each row is a specimen of its own."
        )
    _warn_of_empty(design.empty)
    if design.group is not None and not isinstance(obs[design.group].dtype, pd.CategoricalDtype):
        listed = obs[design.group] if sheet_rows is None else obs[design.group].iloc[np.argsort(sheet_rows)]
        design = replace(design, group_order=tuple(listed.astype(str).unique()))
    earlier = _roles(adata)
    if obs is not adata.obs:
        adata.obs = obs
    store_design(adata, design)
    if earlier and earlier != _roles(adata):
        note_new_design(adata)


def leave_out(adata: AnnData, empty: Sequence[str]) -> None:
    """For samples that turn out to have no values once it is known what their zeros mean."""
    record = read_record(adata, "design")
    known = stored_names(record, "empty")
    if record and (new := [name for name in empty if name not in known]):
        update_record(adata, "design", {**record, "empty": [*known, *new]})
        _warn_of_empty(new)


def _warn_of_empty(names: Sequence[str]) -> None:
    if names:
        warn(f"Sample {listing(names)} has no value at all, and is left out of the analysis.")


def _empty_samples(adata: AnnData) -> tuple[str, ...]:
    """The first genes nearly always show that there are none."""
    matrix = adata.X
    if matrix is None or sparse.issparse(matrix) or matrix.dtype.kind != "f" or adata.n_obs > MOST_SAMPLES:
        return ()
    rows = np.flatnonzero(np.isnan(GeneBlocks.of(matrix).select(slice(200)).read()[0]).all(axis=1))
    if len(rows):
        rows = rows[~replace(GeneBlocks.of(matrix), rows=rows).map(_has_values).any(axis=0)]
    return tuple(adata.obs_names[rows]) if len(rows) < adata.n_obs else ()


def _has_values(values: Floats, _: None) -> np.ndarray:
    return np.atleast_2d(~np.isnan(values).all(axis=1))


def _check(obs: pd.DataFrame, design: Design) -> None:
    for name in set(design.covariates) - {*design.factors, *design.slopes}:
        require_clear_kind(obs[name])
    courses = split_courses(obs, design)
    require_sound_columns(obs, design)
    if design.baseline is not None and design.baseline not in set(obs[design.group].astype(str)):
        known = listing((course.group for course in courses), most=20)
        raise TsbridgeError(f"baseline={design.baseline!r} is not among the groups: {known}.")


def _roles(adata: AnnData) -> dict[str, list[str]]:
    record = read_record(adata, "design")
    return {role: stored_names(record, role) for role in ARGUMENTS if role in record and role != "independent"}
