"""Tables with samples down the side: one row a sample, or one row a measurement."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing, warn
from tsbridge._types import Floats

from . import limits
from .assemble import assemble, constant_within, numbered
from .cells import could_be_values, fold, mostly_numbers, typed
from .columns import GENE, SAMPLE, SAMPLE_TRAIT, VALUE, named_column, usual_column
from .design import design_columns
from .samples import Samples, name_key
from .table import Table


def read_by_rows(
    table: Table, samples: Samples | None, design: Mapping[str, Any], gene: str | None, value: str | None
) -> AnnData:
    header, where, preview = table.header, table.text.name, table.preview
    wanted = set(map(fold, design_columns(design)))
    roles = {at for at, name in enumerate(header) if fold(name) in wanted}
    sample = _sample_column(table, samples, preview, roles)
    keys = roles | {at for at, name in enumerate(header) if at == sample or fold(name) in SAMPLE_TRAIT}
    gene_at = usual_column(header, GENE, keys) if gene is None else named_column(header, gene, "gene", where)
    value_at = usual_column(header, VALUE, keys) if value is None else named_column(header, value, "value", where)
    numeric = [
        at
        for at, cells in enumerate(preview)
        if header[at] and at not in {*keys, gene_at} and could_be_values(cells)
    ]
    if value_at is None and gene_at is not None and len(numeric) != 1:
        raise TsbridgeError(f"{where} has one row a measurement. Name the column of values with value=.")
    numeric = numeric if value_at is None else [value_at]
    if gene_at in numeric:
        raise TsbridgeError("gene= and value= must name different columns.")
    body = table.read(numeric)
    labels = table.named(body.labels[[at for at in body.labels if header[at] or at == sample]])
    name_of = {at: header[at] or f"column_{at + 1}" for at in keys - {gene_at, *numeric}}
    key, sample_name = [name_of[at] for at in sorted(name_of)], None if sample is None else name_of.get(sample)
    if gene_at is not None:
        return _pivot(body.values[0], labels, key, header[gene_at], sample_name, where)
    if len(numeric) == 1 or sample_name is None or not labels[sample_name].is_unique:
        _refuse_hidden_genes(labels, key, where)
    names = labels[sample_name] if samples and sample_name else _sample_names(labels, key, sample_name)
    var = pd.DataFrame(index=[header[at] for at in numeric])
    return assemble(np.ascontiguousarray(body.values.T), typed(labels).set_axis(pd.Index(names)), var, where)


def _sample_column(
    table: Table, samples: Samples | None, preview: Sequence[Sequence[str]], roles: set[int]
) -> int | None:
    usual = usual_column(table.header, SAMPLE, roles)
    if usual is not None or not samples:
        return 0 if usual is None and not table.header[0] and not mostly_numbers(preview[0]) else usual
    names = set(map(name_key, samples.possible_names()))
    return max(
        (*range(len(preview))[:10], len(preview) - 1),
        key=lambda at: len(names.intersection(map(name_key, preview[at]))),
    )


def _refuse_hidden_genes(labels: pd.DataFrame, key: list[str], where: str) -> None:
    """Several analytes under a column name that we do not know would pass for replicates of one."""
    for name in labels.columns.difference(key) if key else []:
        if not labels[name].is_unique and (labels.groupby(key)[name].nunique() > 1).any():
            raise TsbridgeError(
                f"{where}: rows of one sample differ in column {name!r}. If it says what was measured, pass "
                f"gene={name!r} or rename it 'gene'. Otherwise name it in the design, or remove it."
            )


def _refuse_two_spellings(genes: pd.Index, matrix: Floats, where: str) -> None:
    """Some genes do differ only in case, as the fly's dl and Dl, but then samples have both."""
    folded = genes.str.casefold()
    for name in folded[folded.duplicated()].unique():
        if np.isfinite(matrix[:, folded == name]).sum(axis=1).max() == 1:
            raise TsbridgeError(
                f"{where} has the names {listing(genes[folded == name])}, and no sample has more than one of "
                "them. Spell them alike if they are one, or give them clearly different names."
            )


def _sample_names(labels: pd.DataFrame, key: list[str], sample: str | None) -> pd.Index:
    if sample is not None and labels[sample].is_unique:
        return pd.Index(labels[sample])
    return numbered("_".join(row) or "sample" for row in labels[key].to_numpy())


def _pivot(
    values: Floats, labels: pd.DataFrame, key: list[str], gene: str, sample: str | None, where: str
) -> AnnData:
    """Repeats of a named sample are averaged. Other repeats become samples, for the design to judge."""
    if not key:
        raise TsbridgeError(f"{where} has one row a measurement, but no column of samples or times.")
    if (blank := labels[gene] == "").any():
        raise TsbridgeError(f"{where}: column {gene!r} is empty in row {blank.argmax() + 1} of the data.")
    columns, genes = pd.factorize(labels[gene])
    repeat = labels.groupby([*key, gene], sort=False).cumcount()
    if sample is not None and repeat.any():
        warn(f"{where}: {np.count_nonzero(repeat):,} rows repeat a sample and a {gene}, and were averaged.")
    by = [labels[name] for name in key] + ([repeat] if sample is None else [])
    rows = labels.groupby(by, sort=False).ngroup().to_numpy()
    limits.require_size(where, len(genes), rows.max() + 1)
    means = pd.Series(values).groupby(rows * len(genes) + columns).mean()
    matrix = np.full((rows.max() + 1, len(genes)), np.nan)
    matrix.flat[means.index] = means
    _refuse_two_spellings(genes, matrix, where)
    obs = constant_within(labels.drop(columns=gene), rows)
    var = constant_within(labels.drop(columns=[gene, *obs]), columns)
    obs = typed(obs).set_axis(_sample_names(obs, key, sample))
    return assemble(matrix, obs, typed(var, gaps=False).set_axis(genes), where)
