"""One file or folder for each sample."""

import os
import re
from collections.abc import Sequence
from itertools import chain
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
from .request import ReadRequest
from .sample_table import name_key
from .tables import limits
from .tables.cells import resembles_number
from .tables.columns import COUNTERS, SAMPLE, SAMPLE_TRAIT, VALUE
from .tables.header import find_table, open_table
from .tables.table import Body, Table, labels_of
from .transcripts import GeneSums, TranscriptMap, fill_lengths

_IN_FOLDERS = ("quant.sf", "abundance.tsv", "*.genes.results", "*.isoforms.results", "*ReadsPerGene.out.tab")
_NOTES = re.compile(r"(readme|md5|sha\d+sum|checksum|licen[cs]e|manifest|filelist)", re.I)
_LAST_WORD = re.compile(r"(?<=.)[._-][^._-]*$")
_ENDINGS = re.compile(
    r"((^|[._-])(quant|abundance|genes|isoforms|results|htseq|counts?|feature_?counts|sf|tsv|txt|csv|tab|out|xlsx|gz|xz|bz2)"
    r"|[._-]?ReadsPerGene)+$",
    re.I,
)


def files_in(folder: Path, others: Sequence[Path], *, transcripts: bool) -> list[Path]:
    """A quantifier's files in a sample's folder or a study's, or else the tables there but for the `others`."""
    for name in ("*.isoforms.results", *_IN_FOLDERS) if transcripts else _IN_FOLDERS:
        for depth in ("", "*/", "*/*/"):
            packed = {path.with_suffix(""): path for path in folder.glob(f"{depth}{name}.gz")}
            if quantified := packed | {path: path for path in folder.glob(depth + name)}:
                return sorted(quantified.values())
    for depth in ("", "[!.]*/"):
        named = (x for x in folder.glob(f"{depth}[!.]*") if _ENDINGS.search(x.name) and not _NOTES.match(x.name))
        if found := [path for path in named if path.is_file() and not any(map(path.samefile, others))]:
            return sorted(found)
    raise TsbridgeError(f"{folder} is not a zarr store, and holds no tables such as {listing(_IN_FOLDERS)}.")


def recognise(table: Table, request: ReadRequest, n_files: int) -> Quantified | None:
    if table.find(*SAMPLE, *SAMPLE_TRAIT[:2]) is not None:
        return None
    for module in (salmon, kallisto, rsem, star, htseq):
        found = module.recognise(table)
        if found and (not request.value or [table.find(request.value)] == found.counts):
            return found
    value = table.chosen(request.value, "value", None) if n_files > 1 else None
    value = table.find(*VALUE) if value is None and len(table.header) == 2 else value
    if n_files == 1 or not value or table.find(str(request.design.get("time", "time"))) is not None:
        return None
    return Quantified("table", table, table.chosen(request.gene, "gene", 0), [value], scale=None)


def read_per_sample(paths: Sequence[Path], request: ReadRequest, transcripts: TranscriptMap | None) -> AnnData:
    """One file is in memory at a time, and its transcripts are summed before the next is read."""
    where = f"the {len(paths)} files"
    names = request.listed(_namings(paths, request), where)
    files = (_read_one(paths[at], request, len(paths)) for at in names)
    first, first_body = next(files)
    var = gene_table(first.table, first_body, first.gene)
    is_gene = ~var.index.isin(COUNTERS)
    genes = transcripts.genes_of(var.index[is_gene], first.table.name) if transcripts else GeneSums(var[is_gene])
    limits.require_within_limits(f"The study of {len(names):,} files", len(genes.var), len(names))
    counts, lengths = np.empty((len(names), len(genes.var))), np.empty((len(names), len(genes.var)))
    usual_length, shares = np.zeros(is_gene.sum()), dict[str, float]()
    for row, (found, body) in enumerate(chain([(first, first_body)], files)):
        name, values, cells = found.table.name, body.values, body.cells[found.gene]
        if (found.format, len(found.weights)) != (first.format, len(first.weights)):
            raise TsbridgeError(f"{name} does not have the columns of {first.table.name} ({first.format}).")
        if not cells.equals(first_body.cells[first.gene]):
            values = values[:, _places(var.index, first.table.name, pd.Index(labels_of(cells)), name)]
        values = values if is_gene.all() else values[:, is_gene]
        if found.scale and (absent := np.isnan(values[0])).any():
            raise TsbridgeError(f"{name} has no count for {listing(var.index[is_gene][absent])}. Is it cut short?")
        own = _stranded(values, request.strand, name, shares) if found.format == "STAR" else values[0]
        counts[row] = genes.total(own)
        if found.weights:
            lengths[row] = genes.mean_length(*values[1:])
            usual_length += np.nan_to_num(values[1]) / len(names)
    star.require_one_strand(shares)
    strand = request.strand or next(map(star.strand_of, shares.values()), None)
    return declare_source(
        assemble(counts, pd.DataFrame(index=list(names.values())), genes.var, where),
        f"STAR, {strand}" if first.format == "STAR" else first.format,
        first.scale,
        fill_lengths(lengths, genes.mean(usual_length)) if first.weights else None,
    )


def _read_one(path: Path, request: ReadRequest, n_files: int) -> tuple[Quantified, Body]:
    with open_table(path, (), request.sheet) as source:
        source.name = str(path)
        if (found := recognise(find_table(source, (), request.decimal), request, n_files)) is None:
            raise TsbridgeError(f"{path} is not the output of a quantifier, as the other files are.")
        return found, found.table.read([*found.counts, *found.weights], [found.gene, *found.notes])


def join_samples(parts: Sequence[AnnData], paths: Sequence[Path], request: ReadRequest) -> AnnData:
    """Tables of different samples and the same genes, in any order, as one."""
    genes, where = parts[0].var_names, listing(path.name for path in paths)
    places = [
        _places(genes, str(paths[0]), part.var_names, str(path)) for part, path in zip(parts, paths, strict=True)
    ]
    values = np.concatenate([part.X[:, at] for part, at in zip(parts, places, strict=True)])
    obs = pd.concat([part.obs for part in parts])
    if len(obs) == len(parts) and obs.index.nunique() == 1:  # every BAM file was called Aligned.out.bam, say
        namings = _namings(paths, request)
        obs.index = pd.Index(request.samples.likeliest(namings) if request.samples else namings[0])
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


def _namings(paths: Sequence[Path], request: ReadRequest) -> list[list[str]]:
    """Names after the file or, if files share one, after the nearest folder that differs; then other ways."""
    parts = [Path(os.path.abspath(path)).parts[::-1] for path in paths]  # noqa: PTH100 - a link keeps its own name
    levels = [[_ENDINGS.sub("", path.name) for path in paths], *map(list, zip(*parts, strict=False))]
    if len(paths) == 1 or not all(levels[0]):
        levels.append(levels.pop(1))  # a name such as quant.sf is the last resort
    usable = [names for names in levels if all(names) and len(set(names)) == len(names)]
    if not usable:
        folders = (path.relative_to(os.path.commonpath(paths)).parent.parts for path in paths)
        usable = [["_".join(filter(None, (*up, stem))) for up, stem in zip(folders, levels[0], strict=True)]]
    names = usable[0]
    shorter = names
    while len({re.split("[._-]", name)[-1] for name in shorter}) == 1 and all(map(_LAST_WORD.search, shorter)):
        shorter = [_LAST_WORD.sub("", name) for name in shorter]
    accessions = [re.sub(r"^([A-Z]{3}\d{4,})[._-].*", r"\1", name) for name in names]
    namings = [
        *usable,
        shorter,
        accessions,
        [re.sub(r"^GSM\d+[._-]", "", name) for name in shorter],
        [Path(path.name.removesuffix(".gz")).stem for path in paths],
        list(map(str, paths)),
    ]
    if request.samples and not request.samples.lists(request.samples.likeliest(namings)).any():
        listed = [name for name in request.samples.possible_names() if not resembles_number(name)]
        if len(set(inner := [_listed_within(name, listed) for name in names])) == len(names):
            namings.append(inner)
    return namings


def _listed_within(name: str, listed: Sequence[str]) -> str:
    """The longest listed name that makes up whole words of this one, as in salmon_WT_1 or WT_1_S3_L001."""
    return max(
        (own for own in listed if own and f"_{name_key(own)}_" in f"_{name_key(name)}_"), key=len, default=name
    )
