import subprocess

import anndata
import dask.array
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

import tsbridge as tsb
from tests.helpers import make_adata

TIME = np.repeat([0, 1, 2, 4], 3)


def counts(spread=2.0, n_genes=600):
    rng = np.random.default_rng(1)
    means = np.geomspace(1, spread, 12)[:, None] * rng.lognormal(3, 2, n_genes)
    return make_adata(rng.negative_binomial(8, 8 / (8 + means)).astype(float), TIME)


def record(adata):
    return adata.uns["tsbridge"]["scale"]


EDGER = """
y <- as.matrix(read.csv("counts.csv")); s <- read.csv("samples.csv")
cell <- factor(paste(s$group, s$time))
keep <- edgeR::filterByExpr(y, group = cell)
d <- edgeR::calcNormFactors(edgeR::DGEList(y[keep, ]))
design <- if (is.null(s$subject)) model.matrix(~cell) else model.matrix(~cell + s$subject)
v <- limma::voom(d, design)
writeBin(as.numeric(c(keep, d$samples$norm.factors, edgeR::cpm(d, log = TRUE), v$E, v$weights)), "answer")
"""


@pytest.mark.r("edgeR", "limma")
@pytest.mark.parametrize(
    ("study", "design"),
    [("fission", {}), ("tcell_rnaseq", {"subject": "subject", "baseline": "Initiation"})],
)
def test_counts_agree_with_edger_and_voom(data_dir, tmp_path, study, design):
    files = (data_dir / study / name for name in ("expression.tsv.gz", "samples.tsv"))
    adata = tsb.read(*files, time="time", group="group", **design)[:, :12_000].copy()
    adata.to_df().T.astype(int).to_csv(tmp_path / "counts.csv", index=False)
    adata.obs.to_csv(tmp_path / "samples.csv")
    subprocess.run(["Rscript", "-e", EDGER], cwd=tmp_path, check=True, capture_output=True)
    keep, factors, rest = np.split(np.fromfile(tmp_path / "answer"), np.cumsum(adata.shape[::-1]))
    keep, (cpm, log_counts, weights) = keep.astype(bool), rest.reshape(3, adata.n_obs, -1)

    tsb.pp.normalize(adata)
    np.testing.assert_array_equal(~adata.var["low_expression"], keep)
    np.testing.assert_allclose(adata.obs["norm_factor"], factors, rtol=1e-10)
    np.testing.assert_allclose(adata.X[:, keep], cpm, atol=1e-9)
    tsb.pp.normalize(adata, voom=True)
    np.testing.assert_allclose(adata.X[:, keep], log_counts, atol=1e-9)
    np.testing.assert_allclose(adata.layers["voom_weights"][:, keep], weights, rtol=1e-3)


def test_tmm_sees_through_a_few_huge_genes():
    adata = counts(spread=1, n_genes=3000)
    adata.X[0, :100] *= 30
    with pytest.warns(tsb.TsbridgeWarning, match="'x000' is an outlier"):
        tsb.pp.normalize(adata, voom=False)
    others = adata.X[:, 100:][:, adata.X[:, 100:].min(axis=0) > 5]
    assert abs(np.mean(others[0] - others[1:].mean(axis=0))) < 0.1


@pytest.mark.parametrize(("spread", "weighted"), [(1.5, False), (6, True)])
def test_voom_is_chosen_by_library_sizes(spread, weighted):
    adata = tsb.pp.normalize(counts(spread), copy=True)
    assert ("voom_weights" in adata.layers) == ("weights" in record(adata)) == weighted
    tsb.pp.normalize(adata, voom=not weighted)
    assert sorted(filter(None, adata.layers)) == ["counts", "voom_weights"][: 2 - weighted]


@pytest.mark.parametrize("times", [np.arange(12.0), np.arange(12.0) ** 2 // 5])
def test_voom_without_replicates_and_with_missing_counts(times):
    adata = make_adata(counts(6).X, times)
    adata.X[0, :50] = np.nan
    tsb.pp.normalize(adata)
    assert np.isnan(adata.X).sum() == 50
    assert (adata.layers["voom_weights"] > 0).all()


def test_linear_values():
    values = counts(spread=1).X - 20
    adata = make_adata(values, TIME)
    tsb.pp.normalize(adata)
    np.testing.assert_array_equal(adata.X, np.log2(np.maximum(values, -np.median(values[values < 0]))))
    np.testing.assert_array_equal(adata.layers["linear"], values)
    tpm = (values + 20) / (values + 20).sum(axis=1, keepdims=True) * 1e6
    adata = tsb.pp.normalize(make_adata(tpm, TIME), between=None, copy=True)
    np.testing.assert_array_equal(adata.X, np.log2(tpm + 1))


def test_a_rising_analyte_does_not_move_the_rest_of_a_panel():
    panel = np.column_stack([TIME * 500.5, np.full(12, 32.0)])
    assert np.ptp(tsb.pp.normalize(make_adata(panel, TIME), copy=True).X[:, 1]) == 0


@pytest.mark.parametrize(("offset", "scale"), [(0, "counts"), (0.5, "linear")])
def test_nothing_is_logged_twice(offset, scale):
    adata = make_adata(counts(6).X + offset, TIME)
    tsb.pp.normalize(adata)
    once, layers = adata.X.copy(), set(adata.layers)
    for again in ("auto", scale, "as_is"):
        tsb.pp.normalize(adata, again)
        np.testing.assert_array_equal(adata.X, once)
    adata.X = adata.layers[scale].copy()
    tsb.pp.normalize(adata)
    np.testing.assert_array_equal(adata.X, once)
    assert set(adata.layers) == layers
    np.testing.assert_array_equal(tsb.pp.normalize(adata[:, :40], copy=True).X, once[:, :40])


def test_the_users_own_work_is_kept():
    adata = counts()
    adata.layers["counts"] = adata.X + 1
    raw = adata.X.copy()
    tsb.pp.normalize(adata)
    np.testing.assert_array_equal(adata.layers["counts"], raw + 1)
    np.testing.assert_array_equal(adata.layers[record(adata)["layer"]], raw)
    adata.X = corrected = adata.X - adata.X[0]
    tsb.pp.normalize(adata)
    with pytest.raises(tsb.TsbridgeError, match="logged twice"):
        tsb.pp.normalize(adata, "linear")
    np.testing.assert_array_equal(adata.X, corrected)


def test_a_design_declared_later_is_used():
    adata = anndata.AnnData(counts().X, obs=counts().obs)
    with pytest.warns(tsb.TsbridgeWarning, match="No design"):
        tsb.pp.normalize(adata)
    tsb.pp.setup(adata, time="time")
    tsb.pp.normalize(adata)
    np.testing.assert_array_equal(adata.X, tsb.pp.normalize(counts(), copy=True).X)


def test_a_view_leaves_its_parent_alone():
    parent = counts()
    view = parent[:9]
    tsb.pp.normalize(view)
    np.testing.assert_array_equal(parent.X, counts().X)
    np.testing.assert_array_equal(view.layers["counts"], parent.X[:9])


def with_sample(values):
    adata = counts()
    adata.X[3] = values
    return adata


@pytest.mark.parametrize(
    ("adata", "options", "message"),
    [
        (with_sample(np.inf), {}, "'x003' has infinite"),
        (with_sample(-1), {"scale": "counts"}, "'x003' has negative"),
        (counts(), {"scale": "linear", "voom": True}, "for counts"),
        (counts(), {"scale": "log"}, "not one of"),
        (make_adata(np.linspace(0.5, 1.5, 24).reshape(12, 2), TIME), {}, "unlogged ratios"),
        (make_adata(sparse.csr_matrix(np.eye(600) * 40), np.arange(600) % 3), {}, "pseudobulk"),
    ],
)
def test_refusals_change_nothing(adata, options, message):
    before = adata.X
    with pytest.raises(tsb.TsbridgeError, match=message):
        tsb.pp.normalize(adata, **options)
    assert adata.X is before
    assert "scale" not in adata.uns["tsbridge"]


@pytest.mark.parametrize("form", ["sparse", "float32", "lazy", "lazy sparse", "backed", "zarr", "dask"])
def test_every_kind_of_matrix_gives_the_same(tmp_path, monkeypatch, form):
    expected, adata, path = tsb.pp.normalize(counts(6), copy=True), counts(6), tmp_path / "x.h5ad"
    monkeypatch.setattr("tsbridge.preprocess.counts.VALUES_PER_BATCH", 2500)
    monkeypatch.setattr("tsbridge._adata.derived.VALUES_PER_CHUNK", 2500)
    adata.X = sparse.csr_matrix(adata.X) if "sparse" in form else adata.X.astype(np.float32)
    tsb.write(adata, path)
    stored = path.read_bytes()
    if form.startswith("lazy"):
        adata = tsb.read(path, backed=True)
    elif form == "backed":
        adata = anndata.read_h5ad(path, backed="r+")
    elif form in ("zarr", "dask"):
        matrix = zarr.array(adata.X) if form == "zarr" else dask.array.from_array(adata.X, chunks=(5, 250))
        adata = anndata.AnnData(matrix, obs=adata.obs, var=adata.var, uns=adata.uns)
    tsb.pp.normalize(adata)
    tsb.pp.normalize(adata)
    assert isinstance(adata.X, np.ndarray if form in ("sparse", "float32") else dask.array.Array)
    np.testing.assert_allclose(np.asarray(adata.X), expected.X, atol=1e-10)
    np.testing.assert_allclose(np.asarray(adata.layers["voom_weights"]), expected.layers["voom_weights"])
    pd.testing.assert_frame_equal(adata.var, expected.var)
    assert path.read_bytes() == stored


@pytest.mark.parametrize(("n_genes", "summed"), [(1000, False), (30, True)])
def test_counts_without_zeros_are_still_corrected_for_depth(n_genes, summed):
    depth = np.geomspace(1, 2.5, 8)[:, None]
    counts = np.random.default_rng(0).poisson(depth * np.geomspace(50, 5000, n_genes))
    adata = make_adata(counts, np.arange(8) % 4)
    if summed:
        adata.obs["sample"] = adata.obs_names
        adata = tsb.pp.pseudobulk(adata, sample="sample", min_cells=1)
    tsb.pp.normalize(adata)
    assert np.ptp(adata.X.mean(axis=1)) < 0.1


def test_the_users_library_sizes_are_kept():
    adata = counts()
    adata.obs["library_size"] = 7
    with pytest.warns(tsb.TsbridgeWarning, match="library_size_input"):
        tsb.pp.normalize(adata)
    tsb.pp.normalize(adata, voom=True)
    assert list(adata.obs.filter(like="library")) == ["library_size", "library_size_input"]
    assert set(adata.obs["library_size_input"]) == {7}


def test_a_column_of_cell_numbers_does_not_make_concentrations_counts():
    adata = make_adata(np.random.default_rng(0).lognormal(6, 1, (12, 10)), TIME)
    adata.obs["n_cells"] = 1e6
    tsb.pp.normalize(adata)
    assert record(adata)["scale"] == "linear"
