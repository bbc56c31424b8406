"""Two DataFrames to an AnnData."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError
from tsbridge._types import Floats

from .assemble import assemble, require_sample_names
from .design_arguments import design_columns, given_design, settle_design
from .sample_table import SampleTable, name_key
from .tables.cells import NotANumberError, clean, fold, mostly_numbers, to_numbers
from .tables.columns import GENE, describes_genes

_WHERE = "the expression table"


def from_matrix(
    expression: pd.DataFrame,
    samples: pd.DataFrame | None = None,
    *,
    pattern: str | None = None,
    since: str | None = None,
    only_listed: bool = False,
    **design: Any,
) -> AnnData:
    """An AnnData from a table of values and a table of samples, matched by name.

    Parameters
    ----------
    expression
        **Genes x samples**, indexed by gene. Columns of text, and those such as ``length``, go to ``.var``.
    samples
        One row for each sample, with its name in the index or in a column.
    pattern, since, only_listed
        As in :func:`tsbridge.read`.
    **design
        ``time``, ``subject``, ``group`` and the other arguments of :func:`tsbridge.pp.setup`.

    Returns
    -------
    **Samples x genes**, with the design declared if ``time`` is given. The tables are copied.
    """
    design = given_design(design)
    if not isinstance(expression, pd.DataFrame) or not isinstance(samples, pd.DataFrame | None):
        raise TsbridgeError("from_matrix takes pandas DataFrames, because samples are matched by name.")
    used = design_columns(design)
    listed = (
        None if samples is None else SampleTable(samples, "the sample table", used=used, only_listed=only_listed)
    )
    if listed and listed.are_in_rows(map(clean, expression.columns), map(clean, expression.index)):
        expression = expression.T
    expression = expression.rename(columns=clean)
    require_sample_names(expression.columns, _WHERE)
    known = set(map(name_key, listed.best_match(expression.columns)[1])) if listed else set()
    notes = [name for name, column in expression.items() if name_key(name) not in known and _is_note(column)]
    var = expression[notes]
    numbers = expression.drop(columns=notes) if notes else expression
    if listed and len(numbers.columns) and not (kept := listed.select(numbers.columns, _WHERE)).all():
        numbers = numbers.loc[:, kept]
    genes = _gene_names(expression.index, var)
    adata = assemble(_values(numbers), pd.DataFrame(index=numbers.columns), var.set_axis(genes), _WHERE)
    if listed:
        adata.obs = listed.join(adata.obs, _WHERE)
    settle_design(adata, design, pattern, since, listed.rows(adata.obs_names) if listed else None)
    return adata


def _is_note(column: pd.Series) -> bool:
    if describes_genes(str(column.name)):
        return True
    return column.dtype.kind not in "iuf" and not mostly_numbers(map(clean, column.dropna()[:200]))


def _gene_names(index: pd.Index, var: pd.DataFrame) -> pd.Index:
    """Row numbers give way to a column of names. Once rows are dropped, they are no longer a RangeIndex."""
    columns = [name for name, column in var.items() if fold(name) in GENE or column.dtype.kind not in "iuf"]
    numbered = isinstance(index, pd.RangeIndex) or (
        index.dtype.kind in "iu" and index.name is None and fold("".join(columns[:1])) in ("gene", "geneid")
    )
    names = var[columns[0]] if numbered and columns else index
    return pd.Index(["" if name is None or name is pd.NA or name != name else clean(name) for name in names])


def _values(numbers: pd.DataFrame) -> Floats:
    single = len(numbers.columns) and (numbers.dtypes == np.float32).all()
    values = np.empty(numbers.shape[::-1], dtype=np.float32 if single else np.float64)
    for row, (name, column) in zip(values, numbers.items(), strict=True):
        if column.dtype.kind in "iuf":
            row[:] = column.to_numpy(dtype=values.dtype, na_value=np.nan)
            continue
        try:
            row[:] = to_numbers("" if pd.isna(cell) else clean(cell) for cell in column)
        except NotANumberError as error:
            raise TsbridgeError(f"Sample {name!r}, gene {column.index[error.position]!r}: {error}") from None
    return values
