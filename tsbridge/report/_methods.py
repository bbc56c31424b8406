"""The methods paragraph, from the parameters that each result stored."""

import platform
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from anndata import AnnData

from tsbridge._adata.changes import resolve_min_change
from tsbridge._adata.design import read_design
from tsbridge._adata.normalization.plan import in_words
from tsbridge._adata.record import read_record
from tsbridge._adata.slots import load_runs
from tsbridge._catalogue import Result, position

Record = Mapping[str, Any]
Results = Mapping[str, Sequence[Result]]

_LIBRARIES = ("anndata", "numpy", "scipy", "pandas", "numba")
_REFERENCES = {
    "Benjamini and Hochberg 1995": "Controlling the false discovery rate. J R Stat Soc B 57:289-300.",
    "Hemerik, Goeman and Finos 2020": "Robust testing in generalized linear models by sign flipping score "
    "contributions. J R Stat Soc B 82:841-864. doi:10.1111/rssb.12369",
    "Law et al. 2014": "voom: precision weights unlock linear model analysis tools for RNA-seq read counts. "
    "Genome Biol 15:R29.",
    "Robinson and Oshlack 2010": "A scaling normalization method for differential expression analysis of "
    "RNA-seq data. Genome Biol 11:R25.",
    "Smyth 2004": "Linear models and empirical Bayes methods for assessing differential expression in "
    "microarray experiments. Stat Appl Genet Mol Biol 3:3.",
}


@dataclass(frozen=True)
class Methods:
    paragraph: str
    parameters: dict[str, str]
    software: str
    references: list[str]


def describe_methods(adata: AnnData, results: Results) -> Methods:
    release = ", ".join(sorted({str(adata.uns[key]["tsbridge_version"]) for key in results}))
    sentences = [f"Time courses were analysed with tsbridge {release}.", *_preparation(adata, results)]
    works = dict(_REFERENCES)
    for key, runs in results.items():
        sentences += _by_group(adata, key, [result.method.sentence(result) for result in runs])
        works |= runs[0].method.references
    paragraph = " ".join(
        filter(None, dict.fromkeys([*sentences, *_description(adata, results), *_inference(results)]))
    )
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return Methods(
        paragraph,
        {key: _settings(runs[0].params) for key, runs in results.items()},
        f"tsbridge {release}. This page was written with Python {platform.python_version()}, {libraries}.",
        [re.sub(r"(\d{4})$", r"(\1). ", name) + works[name] for name in sorted(works) if name in paragraph],
    )


def in_reading_order(adata: AnnData, keys: Sequence[str]) -> list[str]:
    """A file keeps its results in alphabetical order."""
    return sorted(keys, key=lambda key: position(adata.uns[key]["method"]))


def _by_group(adata: AnnData, key: str, sentences: list[str]) -> list[str]:
    """Groups of different designs may have been fitted differently."""
    if len(set(sentences)) == 1:
        return sentences
    groups: dict[str, list[str]] = {}
    for run, sentence in zip(load_runs(adata, key, allow_stale=True).runs, sentences, strict=True):
        groups.setdefault(sentence, []).append(str(run.group))
    return [f"In {', '.join(names)}: {sentence}" for sentence, names in groups.items()]


def _preparation(adata: AnnData, results: Results) -> Iterator[str]:
    design = read_design(adata)
    yield from in_words(read_record(adata, "scale"))
    if design.technical:
        yield "Technical replicates were averaged."
    if design.ordinal:
        yield "Only the order of the stages was used."
    if design.group and any(
        run.get("group") for key in results for run in adata.uns[key].get("runs", {}).values()
    ):
        baseline = f", each starting from the shared {design.baseline} samples" if design.baseline else ""
        yield f"Change over time was tested within each group{baseline}."
    if design.covariates:
        yield f"Models were adjusted for {', '.join(design.covariates)}."


def _description(adata: AnnData, results: Results) -> Iterator[str]:
    described = [
        runs[0] for runs in results.values() if "mean_times" in runs[0].info or "onset_time" in runs[0].table
    ]
    if described:
        shrunk = ", shrunk towards the courses of the other genes" * all(
            own.params["moderate"] for own in described
        )
        yield f"The shape, size, peak and onset of a change were read from the means at each time{shrunk}."
    if min_change := resolve_min_change(adata, None):
        yield f"Significant genes whose largest change was below {min_change:g} were counted apart."


def _inference(results: Results) -> Iterator[str]:
    def which(holds: Callable[[Result], object]) -> str:
        return ", ".join(key for key, runs in results.items() if any(map(holds, runs)))

    if keys := which(lambda result: result.flips_subjects and result.method.flips(result)):
        yield (
            f"To allow for subjects who differ in their courses, the p-values of {keys} came from flipping the "
            "signs of whole subjects, pooled over genes (Hemerik, Goeman and Finos 2020)."
        )
    if keys := which(lambda result: "sample_weights" in result.info):
        yield f"Samples were weighted by their precision, as estimated across genes, in {keys}."
    if keys := which(lambda result: _was_moderated(result.params)):
        yield f"Variances were moderated across genes by empirical Bayes (Smyth 2004) in {keys}."
    if keys := which(lambda result: result.method.adjustment(result.params) == "bh" and "padj" in result.table):
        yield f"P-values were adjusted for the false discovery rate (Benjamini and Hochberg 1995) in {keys}."


def _was_moderated(params: Record) -> bool:
    return bool(params.get("moderate")) and params.get("test") != "wald" and params.get("null") != "bootstrap"


def _settings(params: Record) -> str:
    return ", ".join(f"{name}={np.asarray(value).tolist()!r}" for name, value in sorted(params.items()))
