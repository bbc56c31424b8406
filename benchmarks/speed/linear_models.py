"""The linear methods, and planning, beside limma."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from anndata import AnnData

import tsbridge as tsb
from benchmarks.harness import Row, best_time, peak_mb

TIMES = (0, 2, 8, 16, 48)
# duplicateCorrelation fits a mixed model to each gene, so it is timed on this many.
SAMPLE = 1000


def _limma(adata: AnnData, method: str) -> float:
    some = adata[:, :SAMPLE] if "subject" in adata.obs else adata
    with tempfile.TemporaryDirectory() as folder:
        some.obs.to_csv(Path(folder) / "samples.csv")
        np.ascontiguousarray(some.X).tofile(Path(folder) / "values")
        command = ["Rscript", Path(__file__).with_suffix(".R"), folder, method]
        return float(subprocess.run(command, check=True, capture_output=True).stdout) * adata.n_vars / some.n_vars


def _row(method: str, adata: AnnData, note: str = "", target: float | None = 2) -> Row:
    call = partial(getattr(tsb.tl, method), adata, n_jobs=1)
    steps = "lmFit, contrasts.fit, eBayes" if method == "contrasts" else "lmFit, eBayes, topTable"
    peer = "limma with duplicateCorrelation" if "subject" in adata.obs else f"limma {steps}"
    work = f"{method}, {adata.n_vars:,} genes x {adata.n_obs:,} samples{note}"
    return Row(work, best_time(call, 5), peer, _limma(adata, method), target, peak_mb(call))


def rows(quick: bool) -> Iterator[Row]:
    n_genes = 5000 if quick else 50_000
    series = partial(tsb.datasets.simulate, times=TIMES, n_replicates=3)
    plain, holed = series(n_genes), series(n_genes)
    holed.X[np.random.default_rng(0).random(holed.shape) < 0.05] = np.nan
    yield _row("contrasts", plain, target=None)
    for method in ("contrasts", "quadratic", "anova"):
        yield _row(method, holed, ", 5% NaN")
    daily = tsb.datasets.simulate(n_genes, times=range(0, 24, 4), n_subjects=6, missed=0.2)
    yield _row("rhythm", daily, ", 6 subjects")
    for method in ("contrasts", "quadratic", "anova", "spline"):
        yield _row(method, tsb.datasets.simulate(n_genes, n_subjects=6, missed=0.2), ", 6 subjects")
    yield _row("compare_groups", tsb.datasets.simulate(n_genes, n_subjects=6, groups=["a", "b"]), ", 12 subjects")
    planning = partial(tsb.tl.plan, TIMES, n_subjects=6, n_studies=1)
    peer_seconds = _limma(tsb.datasets.simulate(5000, times=TIMES, n_subjects=6), "spline")
    yield Row("plan, one study of 5,000 genes", best_time(planning), "limma on one study", peer_seconds, 2)
