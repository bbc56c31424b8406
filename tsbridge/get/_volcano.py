from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import stacking
from tsbridge._adata.changes import Changes, resolve_min_change
from tsbridge._adata.colours import DIRECTIONS
from tsbridge._adata.gene_names import find_genes, gene_labels
from tsbridge._adata.labels import gene_lists, level, list_name, significant, with_leading_pvalues
from tsbridge._adata.options import require_count
from tsbridge._adata.result_keys import default_key, source_test
from tsbridge._adata.result_table import result_table
from tsbridge._adata.slots import Stored
from tsbridge._adata.units import Units
from tsbridge._catalogue import method_named
from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Bools

MOST_NAMED = 100
_Panels = Iterator[tuple[str, pd.DataFrame]]
"""By name, each with a row for every gene. Its `significance` is still a p-value."""


@stacking
def volcano(
    adata: AnnData,
    key: str | None = None,
    *,
    group: str | None = None,
    contrast: str | Iterable[str] | None = None,
    genes: str | Iterable[str] | None = None,
    n_genes: int = 10,
    min_change: float | None = None,
) -> pd.DataFrame:
    """Each gene's size of change and its significance: the table that :func:`tsbridge.pl.volcano` draws.

    The size is ``logfc`` for contrasts and linear models, the amplitude for rhythms, the largest difference for
    :func:`tsbridge.tl.compare_groups` (with a ``period``, the change in amplitude), and otherwise the largest
    change from the first time. A test of several coefficients has the largest of them.

    Parameters
    ----------
    adata
        The analysed data.
    key
        Any test of change. By default ``"growth_curve"``, or else the first that has been run.
    group
        Keep only this group.
    contrast
        Keep only these comparisons, by the names in the column ``contrast``.
    genes
        The genes to name. By default, the top ones.
    n_genes
        How many to name in each comparison: by turns the most significant and, of the significant, the largest.
    min_change
        A gene that changes by less is not marked. By default, that of :func:`tsbridge.run`, or 0. Between rhythms
        it applies to the largest difference, so that a shift in phase counts.

    Returns
    -------
    A row for each tested gene and comparison: ``gene``, ``label`` (its symbol), ``contrast`` (the group or the
    comparison, in words), ``size``, ``pval``, ``padj``, ``significance`` (-log10 ``pval``), ``significant``,
    ``direction`` and ``named``. ``.attrs`` has ``xlabel``, ``ylabel``, ``rule`` (what counts as significant),
    ``min_change`` (where to rule the axis), and the ``directions`` with their ``colours``.
    """
    require_count("n_genes", n_genes, least=0, most=MOST_NAMED)
    key, stored = source_test(adata, default_key(adata, key))
    method, min_change = method_named(stored.method), resolve_min_change(adata, min_change)
    if method.role != "change":
        raise TsbridgeError(f"{key!r} checks the data and tests no change. tsb.pl.pvalues shows its p-values.")
    parts = _of_comparisons if method.has_comparisons else _of_lists
    tables = dict(parts(adata, key, stored, group, min_change))
    asked = tables if contrast is None else contrast
    wanted = [asked] if isinstance(asked, str) or not isinstance(asked, Iterable) else list(asked)
    if not wanted or not all(isinstance(name, str) for name in wanted):
        raise TsbridgeError(
            f"contrast={contrast!r} must name comparisons, as text. They are: {listing(tables, 40)}."
        )
    if unknown := [name for name in wanted if name not in tables]:
        raise TsbridgeError(f"There is no comparison {listing(unknown)}. They are: {listing(tables, 40)}.")
    labels, chosen = gene_labels(adata), None if genes is None else adata.var_names[find_genes(adata, genes)]
    rows = []
    for name in wanted:
        own = pd.DataFrame({"gene": adata.var_names, "label": labels, "contrast": name})
        own = own.join(tables[name].reset_index(drop=True)).dropna(subset=["size", "pval"])
        rows.append(own.assign(named=_top(own, n_genes) if chosen is None else own["gene"].isin(chosen)))
    table = pd.concat(rows, ignore_index=True)
    table["contrast"] = pd.Categorical(table["contrast"], list(dict.fromkeys(wanted)))
    among_groups = method.has_differences and len(gene_lists(stored)) > 1
    directions = _directions(table, method.is_signed, among_groups)
    table = table.drop(columns="elsewhere")
    table.insert(table.columns.get_loc("named"), "direction", directions)
    # A p-value that has underflowed to 0 goes level with the least of the others.
    pval = table["significance"]
    table["significance"] = -np.log10(pval.clip(lower=pval[pval > 0].min()))
    table.attrs = {
        **_labels(stored, Units.of(adata, stored.params.get("layer")), among_groups, min_change),
        "directions": list(directions.categories),
        "colours": [DIRECTIONS[name] for name in directions.categories],
    }
    return table


def _of_comparisons(adata: AnnData, key: str, stored: Stored, group: str | None, min_change: float) -> _Panels:
    table = result_table(adata, key, group).rename(columns={"logfc": "size"})
    for name, own in table.groupby("contrast", observed=True):
        found = (own["padj"] <= level(stored)) & (own["size"].abs() >= min_change)
        yield (
            str(name),
            own[["size", "pval", "padj"]].assign(significance=own["pval"], significant=found, elsewhere=False),
        )


def _of_lists(adata: AnnData, key: str, stored: Stored, group: str | None, min_change: float) -> _Panels:
    method, changes = method_named(stored.method), Changes(adata, key, stored)
    for run in gene_lists(stored, group):
        # A gene that differs in another group only has had its padj raised to 1.
        padj = (with_leading_pvalues(stored, stored.runs[0]) if run.is_difference else run).table["padj"]
        found, size = significant(stored, run), changes.size(run)
        if np.isnan(size).all() and run.table["pval"].notna().any():
            raise TsbridgeError(
                f"{key!r} has no size for each gene. Test one coefficient or a contrast, or run the test again."
            )
        columns = {
            "size": run.table[method.effect] if method.effect else size,
            "pval": run.table["pval"],
            "padj": padj,
            "significance": run.table.filter(["pval", method.second_evidence]).min(axis=1),
            "significant": found & (np.abs(size) >= min_change),
            "elsewhere": (padj <= level(stored)) & ~found,
        }
        yield list_name(run) or str(stored.params.get(method.named_by, "")), pd.DataFrame(columns)


def _directions(table: pd.DataFrame, signed: bool, among_groups: bool) -> pd.Categorical:
    found = table["significant"]
    kinds = {"up": found & (table["size"] >= 0), "down": found} if signed else {"significant": found}
    if among_groups:
        kinds["in another group"] = table["elsewhere"]
    codes = np.select(list(kinds.values()), list(range(len(kinds))), len(kinds))
    return pd.Categorical.from_codes(codes, [*kinds, "not significant"])


def _top(table: pd.DataFrame, count: int) -> Bools:
    found = table[table["significant"]]
    by_size = found["size"].abs().sort_values(ascending=False, kind="stable").index
    by_evidence = found.loc[by_size, "significance"].sort_values(kind="stable").index
    return table.index.isin(pd.unique(np.column_stack([by_evidence, by_size]).ravel())[:count])


def _labels(stored: Stored, units: Units, among_groups: bool, min_change: float) -> dict[str, Any]:
    method, table = method_named(stored.method), stored.runs[0].table
    change = units.difference if "reference" in stored.params else units.change
    ylabel, rule = "-log10 p", f"{'adjusted p' if method.adjustment(stored.params) else 'p'} <= {level(stored):g}"
    if among_groups:
        ylabel += ", among all groups"
    elif method.second_evidence in table:
        ylabel += ", parabola or other"
    if min_change:
        rule += f" and {'largest difference' if method.effect else 'size'} >= {min_change:g}"
    xlabel = method.effect_label(table.columns).format(change=change, value=units.value)
    return {"xlabel": xlabel, "ylabel": ylabel, "rule": rule, "min_change": 0.0 if method.effect else min_change}
