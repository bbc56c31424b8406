"""The linear methods beside limma; resampling and planning beside stated baselines."""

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


def _row(method: str, adata: AnnData, note: str = "", target: float = 2) -> Row:
    call = partial(getattr(tsb.tl, method), adata, n_jobs=1)
    steps = "lmFit, contrasts.fit, eBayes" if method == "contrasts" else "lmFit, eBayes, topTable"
    peer = "limma with duplicateCorrelation" if "subject" in adata.obs else f"limma {steps}"
    work = f"{method}, {adata.n_vars:,} genes x {adata.n_obs:,} samples{note}"
    return Row(work, best_time(call, 5), peer, _limma(adata, method), target, peak_mb(call))


def _numpy_bootstrap(adata: AnnData, n_boot: int) -> None:
    """EDGE's null statistics with one matrix product a draw, and no missing values."""
    rng, basis = np.random.default_rng(0), np.linalg.qr(np.vander(adata.obs["time"], 3, increasing=True))[0]
    residuals = (adata.X - basis @ (basis.T @ adata.X)) / np.sqrt(1 - (basis**2).sum(axis=1))[:, None]
    null = []
    for _ in range(n_boot):
        drawn = np.take_along_axis(residuals, rng.integers(adata.n_obs, size=adata.shape), axis=0)
        effects = (basis.T @ drawn) ** 2
        null.append(effects[1:].sum(axis=0) / ((drawn**2).sum(axis=0) - effects.sum(axis=0)))
    np.sort(null, axis=None)


def _numpy_permutation(adata: AnnData, n_draws: int) -> None:
    """Westfall and Young's successive maxima with one matrix product a permutation."""
    rng, plane = np.random.default_rng(0), np.linalg.qr(np.vander(adata.obs["time"], 3, increasing=True))[0][:, 1:]
    unit = adata.X - adata.X.mean(axis=0)
    unit /= np.linalg.norm(unit, axis=0)
    observed, beaten = np.sort(((plane.T @ unit) ** 2).sum(axis=0)), np.zeros(adata.n_vars)
    for _ in range(n_draws):
        beaten += np.maximum.accumulate(((rng.permutation(plane).T @ unit) ** 2).sum(axis=0)) >= observed


def rows(quick: bool) -> Iterator[Row]:
    n_genes = 5000 if quick else 50_000
    series = partial(tsb.datasets.simulate, times=TIMES, n_replicates=3)
    plain, holed = series(n_genes), series(n_genes)
    holed.X[np.random.default_rng(0).random(holed.shape) < 0.05] = np.nan
    yield _row("contrasts", plain)
    yield _row("contrasts", holed, ", 5% NaN")
    for method in ("quadratic", "anova"):
        yield _row(method, plain)
        yield _row(method, holed, ", 5% NaN", 10 if method == "quadratic" else 2)
        yield _row(method, series(n_genes // 10, n_replicates=400))
        yield _row(method, series(10))
    yield _row("compare_groups", series(n_genes, groups=["a", "b"]))
    for method in ("contrasts", "quadratic", "anova", "spline"):
        yield _row(method, tsb.datasets.simulate(n_genes, n_subjects=6, missed=0.2), ", 6 subjects")
    yield _row("compare_groups", tsb.datasets.simulate(n_genes, n_subjects=6, groups=["a", "b"]), ", 12 subjects")

    adata = series(n_genes // 5)
    for work, call, peer in (
        ("spline, 100 bootstrap draws", partial(tsb.tl.spline), partial(_numpy_bootstrap, adata, 100)),
        (
            "quadratic, Westfall-Young, 2,000 draws",
            partial(tsb.tl.quadratic, adjust="westfall_young"),
            partial(_numpy_permutation, adata, 2000),
        ),
    ):
        ours = partial(call, adata, n_jobs=1)
        work = f"{work}, {adata.n_vars:,} genes"
        yield Row(
            work, best_time(ours), "vectorised NumPy, null statistics alone", best_time(peer), 2, peak_mb(ours)
        )
    planning = partial(tsb.tl.plan, TIMES, n_subjects=6, n_studies=1)
    peer_seconds = _limma(tsb.datasets.simulate(5000, times=TIMES, n_subjects=6), "spline")
    yield Row("plan, one study of 5,000 genes", best_time(planning), "limma on one study", peer_seconds, 2)
