"""850,000 genes x 500 samples from disk on a Dask cluster, with a worker killed on the way.

    python -m benchmarks.out_of_core [--genes N] [--folder DIR]

Prints each process's peak memory, and checks the results against a run without the cluster.
"""

import argparse
import os
import resource
import signal
import tempfile
import threading
import time
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
from anndata import AnnData
from distributed import Client, LocalCluster

import tsbridge as tsb

METHODS = ("quadratic", "growth_curve", "loocv")


def write_study(path, n_genes):
    obs = tsb.datasets.simulate(1, times=(0, 1, 2, 4, 8), n_subjects=100).obs
    rng, subject = da.random.default_rng(0), pd.factorize(obs["subject"])[0]
    noise = rng.standard_normal((len(obs), n_genes), chunks=(-1, 10_000), dtype=np.float32)
    level = rng.standard_normal((100, n_genes), chunks=(-1, 10_000), dtype=np.float32)
    slope = da.arange(n_genes, chunks=10_000) % 10 == 0
    values = noise + level.map_blocks(lambda block: block[subject], chunks=noise.chunks, dtype=np.float32)
    values = values + 0.1 * obs["time"].to_numpy()[:, None] * slope
    AnnData(values.astype(np.float32), obs=obs).write_h5ad(path)


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def analyse(path, method):
    adata = tsb.read(path, backed=True, time="time", subject="subject")
    getattr(tsb.tl, method)(adata)
    return adata.var[f"{method}_pval"].to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--genes", type=int, default=850_000)
    parser.add_argument("--folder", help="where the 1.7 GB file goes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = Path(folder) / "study.h5ad"
        write_study(path, options.genes)
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
        with cluster, Client(cluster) as client:
            adata = tsb.read(path, backed=True, time="time", subject="subject")
            victim = next(iter(client.run(os.getpid).values()))
            killer = threading.Timer(10, os.kill, (victim, signal.SIGKILL))
            killer.start()
            for method in METHODS:
                start = time.perf_counter()
                getattr(tsb.tl, method)(adata)
                print(f"{method}: {time.perf_counter() - start:.0f} s on two workers", flush=True)
            killer.cancel()
            print(f"a worker was killed and replaced: {victim not in client.run(os.getpid).values()}")
            workers = ", ".join(f"{peak:.2f}" for peak in client.run(peak_gb).values())
            print(f"peak memory: {peak_gb():.2f} GB in the client, {workers} GB in the workers", flush=True)
        for method in METHODS:
            start = time.perf_counter()
            gap = np.abs(analyse(path, method) / adata.var[f"{method}_pval"].to_numpy() - 1).max()
            print(f"{method}: {time.perf_counter() - start:.0f} s on local threads; p-values differ by {gap:.1g}")


if __name__ == "__main__":
    main()
