"""The default analysis on studies of unusual shape: in Python, on the command line and from R."""

import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from anndata import AnnData

import tsbridge as tsb
from benchmarks.harness import TSBRIDGE, Row, time_command

Study = AnnData | dict[str, AnnData]
TWO_GROUPS = ("control", "treated")


def _studies(share: float) -> Iterator[tuple[str, Study]]:
    rng = np.random.default_rng(1)

    def study(
        n_genes: int, n_subjects: int = 8, groups: tuple[str, ...] | None = TWO_GROUPS, **options
    ) -> AnnData:
        n_genes = max(int(share * n_genes), 10)
        return tsb.datasets.simulate(n_genes, n_subjects=n_subjects, groups=groups, missed=0.1, rng=rng, **options)

    yield "20,000 genes, 16 subjects", study(20_000)
    yield "10 genes", study(10)
    yield "850,000 genes", study(850_000)
    yield "4 subjects", study(20_000, 2)
    yield "500 subjects, 5,000 genes", study(5000, 250)
    irregular, gappy = study(20_000), study(20_000)
    irregular.obs["time"] += rng.uniform(0, 0.9, irregular.n_obs)
    gappy.X[rng.random(gappy.shape) < 0.3] = np.nan
    yield "all times differ", irregular
    yield "30% missing", gappy
    yield "40 groups, 5,000 genes", study(5000, 3, ("control", *(f"drug{number}" for number in range(39))))
    yield "50 cell types, 5,000 genes", {f"type{number}": study(5000, groups=None) for number in range(50)}
    wide = study(5000, 4, ("control", *(f"drug{number}" for number in range(7))))
    wide.X[rng.random(wide.shape) < 0.2] = np.nan
    yield "8 groups, 20% missing, 5,000 genes", wide


def _in_python(path: Path) -> float:
    study = tsb.read(path)
    start = time.perf_counter()
    tsb.run(study, n_jobs=1)
    return time.perf_counter() - start


def _in_r(*arguments: object) -> float:
    command = ["Rscript", Path(__file__).with_suffix(".R"), *map(str, arguments)]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def rows(quick: bool) -> Iterator[Row]:
    warnings.simplefilter("ignore", tsb.TsbridgeWarning)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _in_r("install", name, tsb.r.package_path())
        for _, study in _studies(0):  # compiles what each needs
            tsb.run(study if isinstance(study, AnnData) else study["type0"], n_jobs=1)
        for shape, study in _studies(0.1 if quick else 1):
            for suffix in ("h5ad", "rds"):
                tsb.write(study, folder / f"study.{suffix}")
            peer = "duplicateCorrelation alone", _in_r("limma", name)
            yield Row(f"{shape}: tsb.run", _in_python(folder / "study.h5ad"), *peer)
            command = "run", folder / "study.h5ad", "--out", folder / "out", "--n-jobs", 1
            seconds, peak = time_command(*TSBRIDGE, *command)
            shutil.rmtree(folder / "out")  # or the next run would check and replace it
            yield Row(f"{shape}: tsbridge run", seconds, *peer, peak_mb=peak)
            yield Row(f"{shape}: ts_run", _in_r("run", name), *peer)
