"""`tsbridge run --by` on a single-cell file, whole process, beside pseudobulk and limma-voom in R."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import sparse_dataset, write_elem
from scipy import sparse

from benchmarks.harness import TSBRIDGE, Row, time_command

N_GENES, READS, N_DONORS, TIMES = 20_000, 1500, 8, (0, 6, 24, 72)
R_CELLS, R_TYPES, R_GENES = 20_000, 3, 500
"""R reads and sums this many cells, and fits this many genes of this many cell types. Its times are scaled."""


def write_cells(path: Path, n_cells: int, n_types: int) -> dict[str, pd.DataFrame]:
    """Cell types from common to rare, in which 5% of the genes respond. Returns each one's sums."""
    rng, cells, sums = np.random.default_rng(0), [], {}
    shares = np.geomspace(1, 0.03, n_types)
    with h5py.File(path, "w") as file:
        empty = sparse.csr_matrix((0, N_GENES), dtype=np.float32)
        empty.indptr = empty.indptr.astype(np.int64)
        write_elem(file, "X", empty, dataset_kwargs={"chunks": (1 << 18,)})
        for number, share in enumerate(shares / shares.sum()):
            level, donors = rng.normal(0, 2, N_GENES), rng.normal(0, 0.2, (N_DONORS, N_GENES))
            response, kind, own = rng.normal(0, 1, N_GENES) * (rng.random(N_GENES) < 0.05), f"type{number}", {}
            for donor, time in np.ndindex(N_DONORS, len(TIMES)):
                size = int(n_cells * share / N_DONORS / len(TIMES) * rng.uniform(0.5, 1.5)) + 1
                rate = np.exp(level + donors[donor] + response * time / 3 + rng.normal(0, 0.1, N_GENES))
                own[f"d{donor}", TIMES[time]] = totals = rng.multinomial(size * READS, rate / rate.sum())
                gene = np.repeat(np.arange(N_GENES, dtype=np.int32), totals)
                reads = np.ones(len(gene), np.float32), (rng.integers(size, size=len(gene), dtype=np.int32), gene)
                sparse_dataset(file["X"]).append(sparse.csr_matrix(reads, shape=(size, N_GENES)))
                cells += [(f"d{donor}", TIMES[time], kind)] * size
            sums[kind] = pd.DataFrame(own).T.rename_axis(["donor", "time"])
        obs = pd.DataFrame(cells, columns=["donor", "time", "cell_type"]).rename(index=str)
        rest = AnnData(obs=obs.astype({"donor": "category", "cell_type": "category"}), shape=(len(obs), N_GENES))
        write_elem(file, "obs", rest.obs)
        write_elem(file, "var", rest.var)
    return sums


def _limma(folder: Path, n_cells: int, sums: dict[str, pd.DataFrame]) -> float:
    def seconds(*arguments: object) -> float:
        command = ["Rscript", Path(__file__).with_suffix(".R"), *map(str, arguments)]
        return float(subprocess.run(command, check=True, capture_output=True).stdout)

    fits = []
    for at in np.linspace(0, len(sums) - 1, R_TYPES).astype(int):
        list(sums.values())[at].to_csv(folder / "sums.csv")
        fits.append(seconds("fit", folder / "sums.csv", R_GENES))
    return seconds("sum", folder / "cells.h5ad", R_CELLS) * n_cells / R_CELLS + np.mean(fits) * len(sums)


def rows(quick: bool) -> Iterator[Row]:
    n_cells, n_types = (50_000, 4) if quick else (500_000, 20)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sums = write_cells(folder / "cells.h5ad", n_cells, n_types)
        design = ["--by", "cell_type", "--time", "time", "--subject", "donor", "--n-jobs", "1"]
        seconds, memory = time_command(
            *TSBRIDGE, "run", folder / "cells.h5ad", *design, "--out", folder / "out", repeats=2
        )
        work = f"tsbridge run --by, {n_cells:,} cells of {n_types} types, with the report"
        peer = "R: pseudobulk, and voom with duplicateCorrelation"
        yield Row(work, seconds, peer, _limma(folder, n_cells, sums), 10, memory)
