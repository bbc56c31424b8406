"""False pathways on nulls made from real subjects, with the Hallmark sets: set scores beside list enrichment.

    python -m benchmarks.pathways [--draws N]

No set changes, so the achieved FDR is the share of studies with any call. Prints a Markdown table.
"""

import argparse
import warnings
from functools import cache

import numpy as np
import pandas as pd

import tsbridge as tsb
from tests.helpers import analysed
from tsbridge.io.gene_sets import read_gene_sets

from .cohorts import as_study, complete_subjects, planted, without_course
from .harness import DATA, markdown
from .studies import study

COHORTS = [("tcell_rnaseq", "act"), ("tcell_rnaseq", "ctr"), ("palmo_healthy_olink", None)]
HALLMARK = DATA / "genesets" / "h.all.v7.0.symbols.gmt"


@cache
def cohort(name, group):
    return complete_subjects(study(name), group)


def null_study(subjects, kind, rng):
    """`kind` is "change", "groups", or "responding", in which a random tenth of the genes respond strongly."""
    times, values, genes = subjects
    if kind == "groups":
        arm = np.arange(len(values)) % 2
        adata = as_study(rng.permutation(values), times, rng, group=np.where(arm, "treated", "control"))
    else:
        null = without_course(values, rng)
        adata = as_study(null + (planted(values, times, 100, rng) if kind == "responding" else 0), times, rng)
    adata.var_names = genes
    return adata


def set_pvalues(adata, sets, kind):
    scores = tsb.pp.score_gene_sets(adata, sets)
    if kind == "groups":
        return analysed("compare_groups", scores)[["pval_any", "padj_any"]].to_numpy()
    return analysed("growth_curve", scores)[["pval", "padj"]].to_numpy()


def list_pvalues(adata, sets, kind):
    """Of the rising and the falling genes: those with padj under 0.05, and those with p under 0.05."""
    method, ending = ("compare_groups", "_any") if kind == "groups" else ("growth_curve", "")
    getattr(tsb.tl, method)(adata)
    table = tsb.get.results(adata, method)
    for column in ("padj", "pval"):
        way = pd.Series(np.where(table["max_change"] > 0, "up", "down"), table.index)
        adata.var["list"] = way.where(table[column + ending] <= 0.05).astype(pd.CategoricalDtype(["up", "down"]))
        if adata.var["list"].count():
            tsb.tl.enrich(adata, sets, key=method, by="list")
        yield bool(adata.var["list"].count()) and (tsb.get.results(adata, "enrich")["padj"] <= 0.05).any()


def row(subjects, kind, n_draws):
    rng, sets, found, lists = np.random.default_rng(0), read_gene_sets(HALLMARK), [], []
    for _ in range(n_draws):
        adata = null_study(subjects, kind, rng)
        found.append(set_pvalues(adata, sets, kind))
        lists.append(list(list_pvalues(adata, sets, kind)))
    pval, strict, loose = np.concatenate(found)[:, 0], *np.mean(lists, axis=0)
    return {
        "null": kind,
        "scores: FDR": f"{np.mean([(own[:, 1] <= 0.05).any() for own in found]):.0%}",
        "null ratio at 0.01, 0.001": f"{np.mean(pval < 0.01) * 100:.1f}, {np.mean(pval < 0.001) * 1000:.1f}",
        "lists by padj: FDR": f"{strict:.0%}",
        "lists by p: FDR": f"{loose:.0%}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=100, help="studies a row")
    n_draws = parser.parse_args().draws
    warnings.simplefilter("ignore", tsb.TsbridgeWarning)
    rows = (
        {"study": f"{name} {group or ''}".strip()} | row(cohort(name, group), kind, n_draws)
        for name, group in COHORTS
        for kind in ("change", "responding", "groups")
    )
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
