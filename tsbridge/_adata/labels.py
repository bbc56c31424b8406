"""How a stored result sorts genes into lists."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._catalogue import method_named
from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Bools

from .record import storable_name
from .result_keys import source_test
from .slots import Run, Stored, load_runs, var_column
from .stored_means import DESCRIPTION

FLAT = ("flat", "FLAT")


def with_leading_pvalues(stored: Stored, run: Run) -> Run:
    """With the p-values that lead as `pval` and `padj`. Format 1 may not have them."""
    ending = method_named(stored.method).evidence
    if not ending or f"padj{ending}" not in run.table:
        return run
    return replace(run, table=run.table.assign(**{name: run.table[name + ending] for name in ("pval", "padj")}))


def gene_lists(stored: Stored, group: object = None) -> list[Run]:
    """What genes are listed from: each group's course or its difference, in columns of the same names.

    A difference has its two groups in `info["minus"]`. The only one of a study belongs to no group.
    """
    if not method_named(stored.method).has_differences:
        return [with_leading_pvalues(stored, run) for run in stored.pick(group)]
    run, reference = with_leading_pvalues(stored, stored.runs[0]), str(stored.params["reference"])
    groups = [str(name) for name in np.atleast_1d(run.info["groups"])]
    if group is not None and str(group) not in groups:
        raise TsbridgeError(
            f"Group {group!r} was not compared with {reference!r}. Those that were: {listing(groups, most=20)}."
        )
    if len(groups) == 1:
        return [replace(run, info={**run.info, "minus": (groups[0], reference)})]
    return [
        _one_difference(stored, run, name, reference) for name in groups if group is None or name == str(group)
    ]


def _one_difference(stored: Stored, run: Run, group: str, reference: str) -> Run:
    names = {f"{name}_{storable_name(group)}": name for name in (*DESCRIPTION, "amplitude_change", "phase_shift")}
    # Format 1 has no description, and there the plain differences give the size.
    plain = [name for name in run.table if name.rpartition("_")[0] == f"diff_{storable_name(group)}"]
    table = run.table.filter(["pval", "padj", *names, *plain, "status"]).rename(columns=names)
    if "shape" in table:  # a significant gene that is flat here differs in another group
        table["padj"] = table["padj"].mask((table["shape"] == "flat") & (table["padj"] <= level(stored)), 1)
    return Run(group, table, None, {**run.info, "minus": (group, reference)})


def list_name(run: Run) -> str | None:
    """Such as "treated", or "treated minus control"."""
    return " minus ".join(map(str, run.info["minus"])) if run.is_difference else run.group


def level(stored: Stored) -> float:
    return method_named(stored.method).level(stored.params)


def label_column(stored: Stored, run: Run) -> str | None:
    column = method_named(stored.method).label
    return column if column in run.table else None


def read_labels(
    adata: AnnData, stored: Stored, run: Run, by: str | None = None, alpha: float = 0.05
) -> pd.Categorical:
    """A column of the run or of `.var`. By default the method's own labels, or else "significant"."""
    by = by or label_column(stored, run) or "significant"
    if by not in run.table and by not in adata.var:
        if by == "significant":
            return pd.Categorical.from_codes(np.where(significant(stored, run, alpha), 0, -1), ["significant"])
        known = listing(run.table.columns, most=20)
        raise TsbridgeError(
            f"by={by!r} is a column of neither .var nor the {stored.method} result, which has {known}."
        )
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


def significant(stored: Stored, run: Run, alpha: float | None = None) -> Bools:
    """At `alpha`, or the result's own level. From that level up, a label earned by a second test counts too."""
    if "padj" not in run.table:
        raise TsbridgeError("This needs the key of a test, such as 'growth_curve', and not of its labels.")
    alpha = level(stored) if alpha is None else alpha
    found = run.table["padj"] <= alpha
    if method_named(stored.method).second_evidence and alpha >= level(stored):
        found |= has_change_label(stored, run)
    return found.to_numpy()


def has_change_label(stored: Stored, run: Run) -> Bools:
    labels = run.table[label_column(stored, run)]
    return (labels.notna() & ~labels.isin(FLAT)).to_numpy()


def passed_and_failed(adata: AnnData, key: str, group: str | None) -> tuple[Bools, Bools]:
    """The genes that pass a stored filter of quality, and those that fail it."""
    stored = load_runs(adata, key)
    if method_named(stored.method).label != "passed":
        raise TsbridgeError(f"quality={key!r} must be the key of a loocv result, and is that of {stored.method}.")
    codes = read_labels(adata, stored, stored.pick(group)[0]).codes
    return codes == 0, codes == 1


def tested_genes(adata: AnnData, key: str, run: Run) -> Bools:
    """The genes that could have had a label."""
    tested = run if "status" in run.table else gene_lists(source_test(adata, key)[1], run.group)[0]
    return (tested.table["status"] == "ok").to_numpy()


def why_no_result(stored: Stored, group: str | None, gene: int) -> str:
    runs = [run for run in stored.runs if group is None or run.group in (None, str(group))]
    failed = {run.group: status for run in runs if (status := run.table["status"].array[gene]) != "ok"}
    if len(failed) == len(runs) and len(set(failed.values())) == 1:
        failed = {None: failed[runs[0].group]}
    reasons = {
        name: own.replace("_", " ").replace("switched", "switches on or off") for name, own in failed.items()
    }
    return "\n".join(f"no result{'' if name is None else f' in {name}'}: {own}" for name, own in reasons.items())
