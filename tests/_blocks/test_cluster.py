"""A real Dask cluster of worker processes, on loopback."""

import os
import signal

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import tsbridge as tsb
from tests.helpers import analysed
from tsbridge._blocks import GeneBlocks


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as running:
        yield running


def results(adata):
    tsb.run(adata)
    return pd.concat(
        [tsb.get.results(adata, key) for key in ("loocv", "quadratic", "growth_curve", "compare_groups")]
    )


def test_blocks_run_on_the_workers(cluster):
    blocks = GeneBlocks.of(np.ones((2, 6)))
    with Client(cluster):
        processes = blocks.map(lambda values, _: np.full(values.shape[1], os.getpid()), block_size=1)
    assert os.getpid() not in processes
    assert set(blocks.map(lambda values, _: np.full(values.shape[1], os.getpid()))) == {os.getpid()}


def test_counts_from_disk_give_the_results_of_a_run_in_memory(cluster, tmp_path):
    adata = tsb.datasets.simulate(3000, groups=["a", "b"], missed=0.1)
    depth = np.geomspace(0.3, 3, adata.n_obs)[:, None]
    adata.X = np.random.default_rng(0).poisson(2 ** (np.minimum(adata.X, 14) - 2) * depth).astype(np.float32)
    tsb.write(adata, tmp_path / "counts.h5ad")
    with Client(cluster):
        distributed = results(tsb.read(tmp_path / "counts.h5ad", backed=True))
    pd.testing.assert_frame_equal(distributed, results(adata), rtol=1e-7)


def test_every_question_from_disk_gets_the_answer_that_it_gets_in_memory(cluster, tmp_path):
    adata = tsb.datasets.simulate(300, times=range(0, 24, 4), groups=["a", "b"], n_subjects=4, missed=0.1)
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.02] = np.nan
    tsb.write(adata, tmp_path / "study.h5ad")
    sets = {f"set{at}": list(adata.var_names[at::12]) for at in range(12)}
    model = {"linear_model": {"formula": "group * time", "test": "group:time"}}

    def tables(study):
        tsb.run(study, period=24, gene_sets=sets, params=model)
        tsb.tl.cluster(study, key="compare_groups", k=2)
        keys = [*study.uns["tsbridge"]["run"]["keys"], "cluster"]
        assert {"contrasts", "rhythm", "compare_rhythms", "linear_model", "enrich"} <= set(keys)
        found = [tsb.get.results(study, key) for key in keys]
        found += [tsb.get.results(tsb.get.pathways(study), "compare_groups"), tsb.get.sample_quality(study)]
        return [*found, tsb.get.means(study, "quadratic"), tsb.get.curves(study, genes=study.var_names[:3])]

    with Client(cluster):
        distributed = tables(tsb.read(tmp_path / "study.h5ad", backed=True))
    for theirs, ours in zip(distributed, tables(adata), strict=True):
        pd.testing.assert_frame_equal(theirs, ours, rtol=1e-7)


@pytest.mark.parametrize("backend", ["statsmodels", pytest.param("lme4", marks=pytest.mark.rpy2)])
def test_slow_backends_run_on_the_workers(cluster, backend):
    adata = tsb.datasets.simulate(6, times=[0, 1, 4, 8])
    options = {"backend": backend, "powers": [0, 1], "n_jobs": 1}
    local = tsb.tl.growth_curve(adata, copy=True, **options)
    with Client(cluster):
        tsb.tl.growth_curve(adata, **options)
    pd.testing.assert_frame_equal(*(tsb.get.results(each, "growth_curve") for each in (adata, local)), rtol=1e-6)


def test_an_array_that_lives_on_the_cluster(cluster):
    adata = tsb.datasets.simulate(100)
    local = analysed("anova", adata)
    with Client(cluster):
        adata.X = da.from_array(adata.X, chunks=(20, 30)).persist()
        tsb.tl.anova(adata)
    pd.testing.assert_frame_equal(tsb.get.results(adata, "anova"), local)


def test_an_error_on_a_worker_arrives_as_ours(cluster):
    adata = tsb.datasets.simulate(10)
    adata.layers["w"] = np.full(adata.shape, -1.0)
    with Client(cluster), pytest.raises(tsb.TsbridgeError, match="not negative"):
        tsb.tl.quadratic(adata, weights="w")


def test_a_worker_killed_mid_run_loses_nothing(cluster, tmp_path):
    values, marker = np.random.default_rng(0).normal(size=(5, 400)), tmp_path / "killed"

    def die_once(block, _):
        if block[0, 0] == values[0, 200] and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block.sum(axis=0)

    with Client(cluster):
        sums = GeneBlocks.of(values).map(die_once, block_size=10)
    assert marker.exists()
    np.testing.assert_allclose(sums, values.sum(axis=0))
