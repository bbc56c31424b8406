"""Tables with samples down the side: one row a sample, or one row a measurement."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.record import update_record
from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Floats
from tsbridge.io.assemble import assemble, constant_within
from tsbridge.io.design_arguments import design_columns
from tsbridge.io.request import ReadRequest
from tsbridge.io.sample_table import SampleTable, name_key
from tsbridge.io.specimens import LongRows, row_codes
from tsbridge.io.tables import limits
from tsbridge.io.tables.cells import could_be_values, fold, mostly_numbers, numbered, typed
from tsbridge.io.tables.columns import GENE, SAMPLE, SAMPLE_TRAIT, VALUE
from tsbridge.io.tables.table import Table


def read_by_rows(table: Table, request: ReadRequest) -> AnnData:
    samples, design = request.samples, request.design
    header, where, preview = table.header, table.name, table.preview
    wanted = set(map(fold, design_columns(design)))
    roles = {at for at, name in enumerate(header) if fold(name) in wanted}
    sample_at = table.chosen(request.sample_column, "sample", _sample_column(table, samples, roles))
    keys = roles | {at for at, name in enumerate(header) if at == sample_at or fold(name) in SAMPLE_TRAIT}
    fractions = {at for at, cells in enumerate(preview) if "." in "".join(cells) and mostly_numbers(cells[:3])}
    gene_at = table.chosen(request.gene, "gene", table.find(*GENE, taken=keys | fractions))
    numeric = [
        at
        for at, cells in enumerate(preview)
        if header[at] and at not in {*keys, gene_at} and could_be_values(cells)
    ]
    usual, value = table.find(*VALUE, taken=keys), table.chosen(request.value, "value", None)
    if value is not None:
        numeric = [value]
    elif usual is not None and (gene_at is not None or not fractions.intersection(numeric) - {usual}):
        numeric = [usual]
    if gene_at is not None and len(numeric) != 1:
        raise TsbridgeError(f"{where} has one row a measurement. Name the column of values with value=.")
    if gene_at in numeric:
        raise TsbridgeError("gene= and value= must name different columns.")
    body = table.read(numeric)
    name_of = {at: header[at] or f"column_{at + 1}" for at in sorted(keys - {gene_at, *numeric})}
    sample = None if sample_at is None else name_of.get(sample_at)
    gene = None if gene_at is None else header[gene_at]
    used = [*wanted, *filter(None, (sample, gene))]
    labels = table.named(body.labels[[at for at in body.labels if header[at] or at == sample_at]], used)
    rows = LongRows(labels, where, list(dict.fromkeys(name_of.values())), design, sample, gene)
    if gene_at is not None:
        return pivot(body.values[0], rows)
    if len(numeric) == 1 or rows.sample is None or (usual in numeric and not labels[rows.sample].is_unique):
        _refuse_hidden_genes(labels, rows.known, where)
    values = pd.DataFrame(body.values.T, columns=[header[at] for at in numeric], copy=False)
    return _wide(values if request.value else _with_namesakes(values, rows, header), rows)


def _sample_column(table: Table, samples: SampleTable | None, roles: set[int]) -> int | None:
    preview, usual = table.preview, table.find(*SAMPLE, taken=roles)
    if not samples:
        return 0 if usual is None and not table.header[0] and not mostly_numbers(preview[0]) else usual
    names = set(map(name_key, samples.possible_names()))
    places = (*([] if usual is None else [usual]), *range(len(preview))[:10], len(preview) - 1)
    matches = {at: len(names.intersection(map(name_key, preview[at]))) for at in places}
    return usual if usual is not None and matches[usual] else max(matches, key=matches.__getitem__)


def _with_namesakes(values: pd.DataFrame, rows: LongRows, header: Sequence[str]) -> pd.DataFrame:
    """Analytes that are called like a trait of the samples, as AGE is. They stay in `.obs` too."""
    traits = typed(rows.labels[[name for name in rows.known if name not in (*rows.declared, rows.sample)]])
    measured = [name for name, column in traits.select_dtypes("number").items() if _is_measured(column, rows)]
    if not measured:
        return values
    return pd.concat([values, traits[measured]], axis=1).sort_index(axis=1, key=lambda x: x.map(header.index))


def _is_measured(column: pd.Series, rows: LongRows) -> bool:
    """A trait numbers things, follows the time, or keeps to one value or one direction in a subject."""
    distinct, capitals = column.dropna().unique(), str(column.name).isupper()
    whole = not (distinct % 1).any()
    if whole and (2 * len(distinct) <= len(column) or np.ptp(distinct) < len(distinct)):
        return False
    if fold(str(column.name)) == "rin" and column.max() <= 10 and np.allclose(distinct, distinct.round(1)):
        return False
    time, subject = (rows.labels.get(rows.roles.get(role)) for role in ("time", "subject"))
    if time is not None and not time.is_unique and column.groupby(time).nunique().max() == 1:
        return False
    if subject is None:
        return capitals and not (whole and all(name.isupper() for name in rows.known))
    steps = column.groupby(subject).diff().dropna()
    return bool(steps.any() and (capitals or steps.min() < 0 < steps.max()))


def _wide(values: pd.DataFrame, rows: LongRows) -> AnnData:
    key, obs = rows.known, rows.labels
    if rows.sample is not None and not obs[rows.sample].is_unique:
        key = rows.named_specimens()
        specimen = row_codes(obs, key)
        values, obs = values.groupby(specimen).mean(), constant_within(obs, specimen)
    obs = typed(obs).set_axis(_sample_names(obs, key, rows.sample))
    return assemble(np.array(values, dtype=float, order="C"), obs, pd.DataFrame(index=values.columns), rows.where)


def _refuse_hidden_genes(labels: pd.DataFrame, key: list[str], where: str) -> None:
    """Several analytes under a column name that we do not know would pass for replicates of one."""
    for name in labels.columns.difference(key) if key else []:
        if not labels[name].is_unique and (labels.groupby(key)[name].nunique() > 1).any():
            raise TsbridgeError(
                f"{where}: rows of one sample differ in column {name!r}. If it says what was measured, pass "
                f"gene={name!r} or rename it 'gene'. If it names the samples, pass sample_column={name!r}. "
                "Otherwise name it in the design, or remove it."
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


def pivot(values: Floats, rows: LongRows) -> AnnData:
    where = rows.where
    if not rows.known:
        raise TsbridgeError(f"{where} has one row a measurement, but no column of samples or times.")
    if (blank := rows.labels[rows.gene] == "").any():
        raise TsbridgeError(f"{where}: column {rows.gene!r} is empty in row {blank.argmax() + 1} of the data.")
    rows = rows.without_traits_of_rows().with_assays_apart()
    key, specimen = rows.specimens()
    labels = rows.labels.drop(columns=rows.gene)
    columns, genes = pd.factorize(rows.labels[rows.gene])
    limits.require_within_limits(where, len(genes), specimen.max() + 1)
    means = pd.Series(values).groupby(specimen * len(genes) + columns).mean()
    matrix = np.full((specimen.max() + 1, len(genes)), np.nan)
    matrix.flat[means.index.to_numpy()] = means
    _refuse_two_spellings(genes, matrix, where)
    obs = constant_within(labels, specimen)
    var = constant_within(labels.drop(columns=list(obs)), columns)
    obs = typed(obs).set_axis(_sample_names(obs, key, rows.sample or (None if key[-1] in rows.known else key[-1])))
    adata = assemble(matrix, obs, typed(var, gaps=False).set_axis(genes), where)
    if len(genes) > 1 and specimen.max() > row_codes(labels, key).max():  # replicates were dealt out in order
        update_record(adata, "source", {"unlinked": True})
    return adata
