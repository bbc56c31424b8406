"""One file or folder for each sample."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.record import read_record, update_record
from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Floats, Ints

from .assemble import assemble, declare_source
from .formats import htseq, kallisto, rsem, salmon, star
from .formats.quantified import Quantified
from .formats.wide import gene_table
from .request import Request
from .tables import limits
from .tables.columns import COUNTERS, SAMPLE, SAMPLE_TRAIT, VALUE, named_column
from .tables.header import find_table, open_table
from .tables.table import Table, labels_of
from .transcripts import Genes, TranscriptMap, fill_lengths

_IN_FOLDERS = ("quant.sf", "abundance.tsv", "*.genes.results", "*.isoforms.results", "*ReadsPerGene.out.tab")
_LAST_WORD = re.compile(r"(?<=.)[._-][^._-]*$")
_ENDINGS = re.compile(
    r"((^|[._-])(quant|abundance|genes|isoforms|results|htseq|counts?|feature_?counts|sf|tsv|txt|csv|tab|out|xlsx|gz|xz|bz2)"
    r"|[._-]?ReadsPerGene)+$",
    re.I,
)


def files_in(folder: Path, others: Sequence[Path]) -> list[Path]:
    """A quantifier's files in a sample's folder or a study's, or else the folder's tables but for the `others`."""
    for name in _IN_FOLDERS:
        for depth in ("", "*/", "*/*/"):
            if found := sorted(folder.glob(depth + name)) or sorted(folder.glob(f"{depth}{name}.gz")):
                return found
    found = [path for path in sorted(folder.glob("[!.]*")) if path.is_file() and _ENDINGS.search(path.name)]
    if found := [path for path in found if not any(map(path.samefile, others))]:
        return found
    raise TsbridgeError(f"{folder} is not a zarr store, and holds no tables such as {listing(_IN_FOLDERS)}.")


def recognise(table: Table, request: Request, n_files: int) -> Quantified | None:
    if table.find(*SAMPLE, *SAMPLE_TRAIT[:2]) is not None:
        return None
    if request.value is None:
        for module in (salmon, kallisto, rsem, star, htseq):
            if found := module.recognise(table):
                return found
    value = (
        named_column(table.header, request.value, "value", table.name) if request.value and n_files > 1 else None
    )
    value = table.find(*VALUE) if value is None and len(table.header) == 2 else value
    if n_files == 1 or not value or table.find(str(request.design.get("time", "time"))) is not None:
        return None
    gene = named_column(table.header, request.gene, "gene", table.name) if request.gene else 0
    return Quantified("table", table, gene, [value], scale=None)


def read_per_sample(paths: Sequence[Path], request: Request, transcripts: TranscriptMap | None) -> AnnData:
    """One file is in memory at a time, and its transcripts are summed before the next is read."""
    names = request.listed(_namings(paths), f"the {len(paths)} files")
    shares: dict[str, float] = {}
    for row, path in enumerate(paths[at] for at in names):
        with open_table(path, (), request.sheet) as source:
            source.name = str(path)
            found = recognise(find_table(source, (), request.decimal), request, len(paths))
            if found is None:
                raise TsbridgeError(f"{path} is not the output of a quantifier, as the other files are.")
            body = found.table.read([*found.counts, *found.weights], [found.gene, *(() if row else found.notes)])
        if not row:
            first, cells, var = found, body.cells[found.gene], gene_table(found.table, body, found.gene)
            features, is_gene = var.index, ~var.index.isin(COUNTERS)
            genes = (
                Genes(var[is_gene]) if transcripts is None else transcripts.genes_of(features[is_gene], str(path))
            )
            limits.require_size(f"The study of {len(names):,} files", len(genes.var), len(names))
            counts, lengths = (np.empty((len(names) * bool(x), len(genes.var))) for x in (True, found.weights))
            usual_length = np.zeros(is_gene.sum())
        elif (found.format, len(found.weights)) != (first.format, len(first.weights)):
            raise TsbridgeError(f"{path} does not have the columns of {first.table.name} ({first.format}).")
        values = body.values
        if not body.cells[found.gene].equals(cells):
            values = values[
                :, _places(features, first.table.name, pd.Index(labels_of(body.cells[found.gene])), str(path))
            ]
        values = values if is_gene.all() else values[:, is_gene]
        if found.scale and np.isnan(values[0]).any():
            raise TsbridgeError(
                f"{path} has no count for {features[is_gene][np.isnan(values[0])][0]!r}. Is it cut short?"
            )
        counts[row] = genes.total(
            _stranded(values, request.strand, str(path), shares) if found.format == "STAR" else values[0]
        )
        if found.weights:
            lengths[row] = genes.mean_length(*values[1:])
            usual_length += np.nan_to_num(values[1]) / len(names)
    star.require_one_strand(shares)
    adata = assemble(counts, pd.DataFrame(index=list(names.values())), genes.var, f"the {len(paths)} files")
    strand = request.strand or next(map(star.strand_of, shares.values()), None)
    name = f"STAR, {strand}" if first.format == "STAR" else first.format
    return declare_source(
        adata, name, first.scale, fill_lengths(lengths, genes.mean(usual_length)) if first.weights else None
    )


def join_samples(parts: Sequence[AnnData], paths: Sequence[Path], request: Request) -> AnnData:
    """Tables of different samples and the same genes, in any order, as one."""
    genes, where = parts[0].var_names, listing(path.name for path in paths)
    places = [
        _places(genes, str(paths[0]), part.var_names, str(path)) for part, path in zip(parts, paths, strict=True)
    ]
    values = np.concatenate([part.X[:, at] for part, at in zip(parts, places, strict=True)])
    obs = pd.concat([part.obs for part in parts])
    if len(obs) == len(parts) and obs.index.nunique() == 1:  # every BAM file was called Aligned.out.bam, say
        obs.index = pd.Index(request.samples.likeliest(_namings(paths)) if request.samples else _namings(paths)[0])
    adata, sources = assemble(values, obs, parts[0].var, where), [read_record(part, "source") for part in parts]
    if sources[0] and "lengths" not in sources[0] and all(source == sources[0] for source in sources):
        update_record(adata, "source", sources[0])
    return adata


def _stranded(counts: Floats, strand: str | None, name: str, shares: dict[str, float]) -> Floats:
    """Each file's evidence is added to `shares`, which must agree in the end."""
    if strand is None and (share := star.forward_share(counts)) is not None:
        shares[name], strand = share, star.strand_of(share)
    return counts[star.STRANDS.index(strand or "unstranded")]


def _places(genes: pd.Index, name: str, others: pd.Index, other_name: str) -> Ints:
    """Where each of the first file's genes is in another file."""
    if len(strays := genes.symmetric_difference(others)) or not (genes.is_unique and others.is_unique):
        short = other_name if others.isin(genes).all() else name if genes.isin(others).all() else None
        cause = f"Is {short} cut short?" if short else "Were they made with different references?"
        raise TsbridgeError(f"{name} and {other_name} have different genes: {listing(strays)}. {cause}")
    return others.get_indexer(genes)


def _namings(paths: Sequence[Path]) -> list[list[str]]:
    """Names after the file or, if files share one, after the nearest folder that differs; then other ways."""
    parts = [Path(os.path.abspath(path)).parts[::-1] for path in paths]  # noqa: PTH100 - a link keeps its own name
    levels = [[_ENDINGS.sub("", path.name) for path in paths], *map(list, zip(*parts, strict=False))]
    if len(paths) == 1 or not all(levels[0]):
        levels.append(levels.pop(1))  # a name such as quant.sf is the last resort
    usable = [names for names in levels if all(names) and len(set(names)) == len(names)]
    if not usable:
        usable = [
            [
                "_".join(filter(None, (*path.relative_to(os.path.commonpath(paths)).parent.parts, stem)))
                for path, stem in zip(paths, levels[0], strict=True)
            ]
        ]
    names = usable[0]
    shorter = names
    while len({re.split("[._-]", name)[-1] for name in shorter}) == 1 and all(map(_LAST_WORD.search, shorter)):
        shorter = [_LAST_WORD.sub("", name) for name in shorter]
    accessions = [re.sub(r"^([A-Z]{3}\d{4,})[._-].*", r"\1", name) for name in names]
    return [
        *usable,
        shorter,
        accessions,
        [Path(path.name.removesuffix(".gz")).stem for path in paths],
        list(map(str, paths)),
    ]
