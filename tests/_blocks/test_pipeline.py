import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import tsbridge as tsb
from tsbridge._blocks import GeneBlocks, PerGene, genes, source

METHODS = ["quadratic", "growth_curve", "loocv", "anova", "spline", "compare_groups", "normality"]


def shifted_sums(values, weights, shift):
    return np.nansum(values, axis=0) + shift


@given(st.integers(0, 40), st.integers(1, 9), st.integers(1, 3), st.randoms())
def test_blocks_cover_each_chosen_gene_once_and_in_order(n_genes, size, n_jobs, random):
    values = np.arange(3.0 * n_genes).reshape(3, n_genes)
    chosen = np.array([random.random() < 0.6 for _ in range(n_genes)], dtype=bool)
    shift = np.arange(chosen.sum())
    blocks = GeneBlocks.of(values, n_jobs=n_jobs).select(chosen)
    found = blocks.map(shifted_sums, PerGene(shift), block_size=size)
    np.testing.assert_array_equal(found, values.sum(axis=0)[chosen] + shift)


@pytest.mark.parametrize("n_jobs", [0, -2, 1.5, "2"])
def test_a_bad_number_of_workers_is_refused(n_jobs):
    with pytest.raises(tsb.TsbridgeError, match="n_jobs"):
        tsb.tl.anova(tsb.datasets.simulate(5), n_jobs=n_jobs)


def stored_as(form, adata, folder):
    if form in ("backed", "backed csr", "lazy h5ad"):
        adata.X = sparse.csr_matrix(adata.X) if form == "backed csr" else adata.X
        tsb.write(adata, folder / "x.h5ad")
        if form == "lazy h5ad":
            return tsb.read(folder / "x.h5ad", backed=True)
        return anndata.read_h5ad(folder / "x.h5ad", backed="r")
    if form == "zarr":
        import zarr

        stored = zarr.create_array(folder / "x.zarr", shape=adata.shape, chunks=(16, 37), dtype="f8")
        stored[:] = adata.X
        return anndata.AnnData(stored, obs=adata.obs, var=adata.var, uns=adata.uns)
    adata.X = {
        "csr": sparse.csr_matrix,
        "csc": sparse.csc_array,
        "dask": lambda x: da.from_array(x, chunks=(20, 70)),
        "sparse dask": lambda x: da.from_array(x, chunks=(-1, 70)).map_blocks(sparse.csr_matrix),
    }[form](adata.X)
    return adata


def analyse(adata, **options):
    mask = np.arange(adata.n_vars) % 50 < 3
    for method in METHODS:
        getattr(tsb.tl, method)(adata, **options)
    tsb.tl.growth_curve(adata, mask_var=mask, n_tests=adata.n_vars, key_added="few", **options)
    return pd.concat([tsb.get.results(adata, key) for key in [*METHODS, "few"]])


def study():
    adata = tsb.datasets.simulate(160, groups=["a", "b"], n_subjects=4, missed=0.1)
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.02] = np.nan
    return adata


@pytest.fixture(scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(genes, "VALUES_PER_BLOCK", 1)
        for module in (genes, source):
            patch.setattr(module, "VALUES_PER_READ", 5000)
        yield analyse(study(), n_jobs=1)


@pytest.mark.parametrize(
    "form", ["csr", "csc", "backed", "backed csr", "lazy h5ad", "zarr", "dask", "sparse dask"]
)
def test_storage_and_threads_do_not_change_results(form, small_blocks, tmp_path):
    found = analyse(stored_as(form, study(), tmp_path), n_jobs=2)
    pd.testing.assert_frame_equal(found, small_blocks, check_exact=True)
