"""The papers' comparative claims, tried on other data: `python -m benchmarks.paper_claims`."""

import warnings

import pandas as pd

import tsbridge as tsb

from .harness import DATA

GO = DATA / "genesets" / "enrichr.GO_Biological_Process_2021.gmt"


def load(name, scale="auto", **design):
    adata = tsb.read(DATA / name / "expression.tsv.gz", DATA / name / "samples.tsv", time="time", **design)
    tsb.pp.normalize(adata, scale=scale)
    return adata


def reliabilities(technical, n_boot=200):
    """The quadratic paper's Figure 9: three labellings of the genes with an ANOVA p-value of at most 0.01."""
    adata = load("mcf7_estradiol", "linear", technical=technical, independent=technical is None)
    tsb.tl.anova(adata, moderate=False)
    adata = adata[:, adata.var["anova_pval"] <= 0.01].copy()
    # The paper adjusts nothing. A profile needs p <= 0.01 here too, so it gets the BH level that comes to that.
    tsb.tl.quadratic(adata, time_transform="log1p", alpha0=0.01, adjust=None, moderate=False)
    tsb.tl.order_restricted(adata, moderate=False, n_tests=adata.n_vars)
    level = 0.01 * adata.n_vars / (adata.var["order_restricted_pval"] <= 0.01).sum()
    tsb.tl.order_restricted(adata, moderate=False, n_tests=adata.n_vars, alpha=float(level))
    tsb.tl.cluster(adata, key="anova", method="kmeans", k=9, alpha=1)
    rows = {}
    for name, key in [("patterns", "quadratic"), ("profiles", "order_restricted"), ("k-means", "cluster")]:
        tsb.tl.reliability(adata, key=key, n_boot=n_boot)
        share = tsb.get.results(adata, f"{key}_reliability")["reliability"]
        rows[name] = {
            "genes": share.count(),
            "mean": share.mean(),
            "at 80%": (share >= 0.8).mean(),
            "at 95%": (share >= 0.95).mean(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def enrichment():
    """The LOOCV paper's Figure 2 and Table 2, with genes chosen by the spline test."""
    adata = load("tcell_rnaseq", subject="subject", group="group", baseline="Initiation")
    tsb.tl.spline(adata)
    tsb.tl.loocv(adata)
    tsb.tl.enrichment_sweep(adata, GO, key="spline")
    tsb.tl.enrichment_contrast(adata, GO, key="spline")
    sweep = tsb.get.results(adata, "enrichment_sweep")
    shares = sweep.pivot(index=["group", "k"], columns="selection", values="share")
    summary = sweep.groupby(["group", "selection"], observed=True)[["n_genes", "share"]].mean()
    summary["k above all"] = shares.gt(shares["all"], axis=0).groupby("group", observed=True).sum().stack()
    contrast = tsb.get.results(adata, "enrichment_contrast").groupby(["group", "only_in"], observed=True)
    return summary, contrast["new"].agg(terms="size", new="sum")


def main():
    warnings.simplefilter("ignore", tsb.TsbridgeWarning)
    for technical, title in [("specimen", "pairs of arrays averaged"), (None, "each array taken as a replicate")]:
        print(f"Reliability on mcf7_estradiol, {title}\n{reliabilities(technical).round(2)}\n")
    summary, contrast = enrichment()
    print(f"Share of enriched GO terms on tcell_rnaseq, mean over 2 to 20 clusters\n{summary.round(4)}\n")
    print(f"Terms enriched on one side of the LOOCV filter only\n{contrast}")


if __name__ == "__main__":
    main()
