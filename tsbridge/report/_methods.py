"""The methods paragraph, from the parameters that each result stored."""

import platform
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from anndata import AnnData

from tsbridge._adata.design import read_design
from tsbridge._adata.record import read_record

Record = Mapping[str, Any]

_LIBRARIES = ("anndata", "numpy", "scipy", "pandas", "numba")
_REFERENCES = {
    "Bates et al. 2015": "Fitting linear mixed-effects models using lme4. J Stat Softw 67(1).",
    "Benjamini and Hochberg 1995": "Controlling the false discovery rate. J R Stat Soc B 57:289-300.",
    "Kerr and Churchill 2001": "Bootstrapping cluster analysis. PNAS 98:8961-8965.",
    "Law et al. 2014": "voom: precision weights unlock linear model analysis tools for RNA-seq read counts. "
    "Genome Biol 15:R29.",
    "Liu et al. 2005": "Quadratic regression analysis for gene discovery and pattern recognition for non-cyclic "
    "short time-course microarray experiments. BMC Bioinformatics 6:106. doi:10.1186/1471-2105-6-106",
    "Peddada et al. 2003": "Gene selection and clustering for time-course and dose-response microarray "
    "experiments using order-restricted inference. Bioinformatics 19:834-841.",
    "Robinson and Oshlack 2010": "A scaling normalization method for differential expression analysis of "
    "RNA-seq data. Genome Biol 11:R25.",
    "Smyth 2004": "Linear models and empirical Bayes methods for assessing differential expression in "
    "microarray experiments. Stat Appl Genet Mol Biol 3:3.",
    "Storey et al. 2005": "Significance analysis of time course microarray experiments. PNAS 102:12837-12842.",
    "Tan et al. 2011": "A growth curve model with fractional polynomials for analysing incomplete time-course "
    "data in microarray gene expression studies. Adv Bioinformatics 2011:261514. doi:10.1155/2011/261514",
    "Yang and Androulakis 2009": "Assessing and selecting gene expression signals based upon the quality of "
    "the measured dynamics. BMC Bioinformatics 10:55. doi:10.1186/1471-2105-10-55",
}


@dataclass(frozen=True)
class Methods:
    paragraph: str
    parameters: dict[str, str]
    software: str
    references: list[str]


def describe_methods(adata: AnnData, records: Mapping[str, Record]) -> Methods:
    release = ", ".join(sorted({str(record["tsbridge_version"]) for record in records.values()}))
    sentences = [f"Time courses were analysed with tsbridge {release}.", *_preparation(adata)]
    for record in records.values():
        if record["method"] in _SENTENCES:
            run: Record = next(iter(record.get("runs", {}).values()), {})
            sentences.append(_SENTENCES[record["method"]](record.get("params", {}), run))
    paragraph = " ".join(dict.fromkeys([*sentences, *_inference(records)]))
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return Methods(
        paragraph,
        {key: _settings(record.get("params", {})) for key, record in records.items()},
        f"tsbridge {release}. This page was written with Python {platform.python_version()}, {libraries}.",
        [re.sub(r"(\d{4})$", r"(\1). ", name) + work for name, work in _REFERENCES.items() if name in paragraph],
    )


def in_reading_order(adata: AnnData, keys: Sequence[str]) -> list[str]:
    """A file keeps its results in alphabetical order."""
    order = {method: rank for rank, method in enumerate(_SENTENCES)}
    return sorted(keys, key=lambda key: order.get(adata.uns[key]["method"], len(order)))


def _preparation(adata: AnnData) -> Iterator[str]:
    scale, design = read_record(adata, "scale"), read_design(adata)
    if scale.get("scale") == "counts":
        voom = ", with precision weights from voom (Law et al. 2014)" if scale["voom"] else ""
        yield (
            "Genes of low expression were set aside, and counts were converted to log2 counts per million "
            f"using TMM factors (Robinson and Oshlack 2010){voom}."
        )
    elif scale.get("scale") == "linear":
        yield f"Values were transformed as {'log2(x + 1)' if scale['offset'] else 'log2(x)'}."
    if design.technical:
        yield "Technical replicates were averaged."
    if design.group:
        baseline = f", each starting from the shared {design.baseline} samples" if design.baseline else ""
        yield f"Change over time was tested within each group{baseline}."
    if design.covariates:
        yield f"Models were adjusted for {', '.join(design.covariates)}."


def _quadratic(params: Record, run: Record) -> str:
    transform = run.get("time_transform", params.get("time_transform", "linear"))
    time = {"linear": "time", "log": "log time", "log1p": "log(time + 1)", "sqrt": "the square root of time"}[
        transform
    ]
    p = "an unadjusted" if params.get("adjust") is None else "an adjusted"
    null = " The overall test used a bootstrap of the residuals." if params.get("null") == "bootstrap" else ""
    return (
        f"Genes were sorted into nine patterns by step-down quadratic regression on {time} (Liu et al. 2005), "
        f"requiring {p} overall p of at most {params['alpha0']:g}, and p of at most {params['alpha1']:g} for the "
        f"linear and quadratic terms.{null}"
    )


def _growth_curve(params: Record, run: Record) -> str:
    orders = " or ".join(("first", "second")[int(order) - 1] for order in np.atleast_1d(run["orders"]))
    model = {
        "none": "by least squares",
        "intercept": "with a random intercept for each subject",
        "curve": "with a random intercept and random coefficients for each subject",
    }[run["random"]]
    backend = {"lme4": " in lme4 (Bates et al. 2015)", "statsmodels": " in statsmodels"}.get(run["backend"], "")
    test = "P-values were corrected for the search among curves"
    if params["test"] == "wald":
        test = "The chosen curve was tested by Wald z tests, with no correction for the search"
    elif run["random"] != "none" and params["random"] != "intercept":
        test += ", and allow for subjects who differ in their courses"
    return (
        f"Fractional polynomials of {orders} order were fitted {model}{backend}, and each gene's curve was chosen "
        f"by AIC (Tan et al. 2011). {test}."
    )


def _inference(records: Mapping[str, Record]) -> Iterator[str]:
    params = [record.get("params", {}) for record in records.values()]
    if moderated := [key for key, own in zip(records, params, strict=True) if _was_moderated(own)]:
        yield f"Variances were moderated across genes by empirical Bayes (Smyth 2004) in {', '.join(moderated)}."
    if any(own.get("adjust") == "westfall_young" for own in params):
        yield "The quadratic p-values were adjusted by the step-down method of Westfall and Young."
    by_fdr = [
        record["method"] != "quadratic" or own.get("adjust") == "bh"
        for record, own in zip(records.values(), params, strict=True)
    ]
    if any(by_fdr):
        which = "P-values" if all(by_fdr) else "The other p-values"
        yield f"{which} were adjusted for the false discovery rate (Benjamini and Hochberg 1995)."


def _was_moderated(params: Record) -> bool:
    return bool(params.get("moderate")) and params.get("test") != "wald" and params.get("null") != "bootstrap"


def _settings(params: Record) -> str:
    return ", ".join(f"{name}={np.asarray(value).tolist()!r}" for name, value in sorted(params.items()))


_SENTENCES: dict[str, Callable[[Record, Record], str]] = {
    "loocv": lambda params, _: (
        "The agreement of replicates was scored as the lowest correlation between leave-one-out mean profiles "
        f"(Yang and Androulakis 2009), and a gene passed at p ≤ {params['alpha']:g} against permuted times."
    ),
    "quadratic": _quadratic,
    "growth_curve": _growth_curve,
    "compare_groups": lambda params, _: (
        f"Groups were compared with {params['reference']}, by separate tests of the group-by-time interaction "
        "and of a constant offset."
    ),
    "anova": lambda *_: "Time was tested as a factor by analysis of variance.",
    "spline": lambda params, _: (
        f"A natural cubic spline with {params['df']} degrees of freedom was tested against a constant "
        "(Storey et al. 2005)."
    ),
    "order_restricted": lambda *_: "Profiles were assigned by order-restricted inference (Peddada et al. 2003).",
    "normality": lambda *_: "Residuals were checked for normality by the Shapiro-Wilk test.",
    "cluster": lambda params, _: f"Genes significant in {params['key']} were clustered ({params['method']}).",
    "reliability": lambda params, _: (
        f"The reliability of the {params['key']} labels was estimated from {params['n_boot']} bootstrap "
        "resamples (Kerr and Churchill 2001)."
    ),
    "enrich": lambda params, _: (
        f"Gene sets were tested for over-representation in the {params['key']} lists by the "
        f"{'EASE score' if params['method'] == 'ease' else 'hypergeometric test'}, against the tested, "
        "annotated genes."
    ),
}
