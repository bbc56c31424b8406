"""How a stored result sorts genes into lists."""

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Bools

from .courses import Course, read_courses
from .slots import Run, load_runs, var_column

LABEL_COLUMNS = {
    "quadratic": "pattern",
    "growth_curve": "shape",
    "order_restricted": "profile",
    "cluster": "cluster",
    "loocv": "passed",
}


def read_labels(adata: AnnData, method: str, run: Run, by: str | None, alpha: float = 0.05) -> pd.Categorical:
    """A column of the run or of `.var`. By default the method's own labels, or else "significant"."""
    by = by or LABEL_COLUMNS.get(method)
    if by is None:
        return pd.Categorical.from_codes(np.where(significant(run, alpha), 0, -1), ["significant"])
    if by not in run.table and by not in adata.var:
        known = listing(run.table.columns, most=20)
        raise TsbridgeError(f"by={by!r} is a column of neither .var nor the {method} result, which has {known}.")
    labels = as_labels(run.table[by] if by in run.table else var_column(adata, by))
    if "status" in run.table:
        labels[(run.table["status"] != "ok").to_numpy()] = np.nan
    return labels


def as_labels(column: pd.Series) -> pd.Categorical:
    if column.dtype == bool:
        names = ["passed", "failed"] if str(column.name).endswith("passed") else ["True", "False"]
        return pd.Categorical.from_codes(np.where(column, 0, 1), names)
    if column.dtype.kind == "f" and (column.dropna() % 1).any():
        raise TsbridgeError(f"Column {column.name!r} holds measurements, and not labels.")
    return pd.Categorical(column).copy().rename_categories(str)


def powers_and_signs(curves: pd.DataFrame) -> list[str]:
    """Such as "0.5 (+)" or "-1, 2 (-+)"."""
    names = []
    for row in curves[["power1", "power2", "beta1", "beta2"]].to_numpy():
        known = ~np.isnan(row[:2])
        signs = "".join("+" if beta > 0 else "-" for beta in row[2:][known])
        names.append(f"{', '.join(f'{power:g}' for power in row[:2][known])} ({signs})")
    return names


def significant(run: Run, alpha: float) -> Bools:
    if "padj" not in run.table:
        raise TsbridgeError("This needs the key of a test, such as 'quadratic' or 'anova', and not of its labels.")
    return (run.table["padj"] <= alpha).to_numpy()


def passing(adata: AnnData, key: str, group: str | None) -> tuple[Bools, Bools]:
    """The genes that pass a stored LOOCV filter, and those that fail it."""
    stored = load_runs(adata, key)
    if stored.method != "loocv":
        raise TsbridgeError(f"quality={key!r} must be the key of a loocv result, and is that of {stored.method}.")
    codes = read_labels(adata, "loocv", stored.pick(group)[0], None).codes
    return codes == 0, codes == 1


def tested_genes(adata: AnnData, key: str, run: Run) -> Bools:
    """The genes that could have had a label. For clusters, those of the test that chose them."""
    while "status" not in run.table:
        key = load_runs(adata, key).params["key"]
        run = load_runs(adata, key).pick(run.group)[0]
    return (run.table["status"] == "ok").to_numpy()


def course_of(adata: AnnData, key: str, run: Run) -> Course:
    for course in read_courses(adata):
        if course.group == run.group:
            return course
    raise TsbridgeError(
        f"The result {key!r} does not describe one of the design's time courses. Take the key of a test that ran "
        "on each group; mask_var= can narrow it to the genes of another result."
    )
