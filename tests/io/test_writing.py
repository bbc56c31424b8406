import anndata
import dask.array
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook
from scipy import sparse

import tsbridge as tsb
from tests.helpers import ask_r
from tsbridge._adata.design import read_design
from tsbridge._adata.slots import Run, Stored, result_record, store_runs
from tsbridge.io.results import write_table

AWKWARD = ["SEPT2", "=1+1", "<b>&amp;", "001", "_x0041_\x01", " é "]


@pytest.fixture
def adata():
    adata = tsb.datasets.simulate(6, n_subjects=2, times=(0, 1))
    adata.var_names = AWKWARD
    columns = {
        "pval": [1e-300, 0.1 + 0.2, np.nan, 1, np.inf, 0],
        "passed": [True, False] * 3,
        "pattern": pd.Categorical(["LU", None, "=x", "LU", "LU", "LU"]),
        "n_obs": range(6),
    }
    runs = [Run(group, pd.DataFrame(columns, index=adata.var_names)) for group in ("a", "b")]
    store_runs(adata, "quadratic", Stored("quadratic", {}, runs), ["pval"])
    adata.uns["enrich"] = result_record("enrich", {}, table=pd.DataFrame({"term": ["x"], "pval": [0.5]}))
    return adata


def test_h5ad_uses_plain_encodings_and_leaves_the_object_alone(adata, tmp_path):
    adata.obs["nullable"] = pd.array(["a", None, "a", "b"], dtype="string")
    adata.obs["whole"] = pd.array([1, None, 3, 4], dtype="Int64")
    adata.obs["mg/kg"] = pd.array([1.5, None, 3, 4], dtype="Float64")
    adata.obs["date"] = pd.date_range("2024-01-30", periods=4)
    adata.obs[7] = [None] * 4
    adata.obs_names = adata.obs_names.astype("string")
    adata.uns["mine"] = {"nothing": None, "pair": (1, 2)}
    adata.raw = adata
    before = adata.obs.copy()
    tsb.write(adata, tmp_path / "x.h5ad")
    pd.testing.assert_frame_equal(adata.obs, before)
    encodings = set()
    with h5py.File(tmp_path / "x.h5ad") as file:
        file.visititems(lambda _, item: encodings.add(item.attrs.get("encoding-type")))
    assert not encodings & {"nullable-string-array", "null"}
    back = tsb.read(tmp_path / "x.h5ad")
    np.testing.assert_array_equal(back.X, adata.X)
    np.testing.assert_array_equal(back.raw.X, adata.X)
    np.testing.assert_array_equal(back.obs["mg_kg"], [1.5, np.nan, 3, 4])
    assert list(back.obs["nullable"].isna()) == list(back.obs["whole"].isna()) == [False, True, False, False]
    assert back.obs["date"].iloc[2] == "2024-02-01"
    pd.testing.assert_frame_equal(tsb.get.results(back, "quadratic"), tsb.get.results(adata, "quadratic"))


def test_a_failed_write_keeps_the_earlier_file(adata, tmp_path):
    (tmp_path / "x.h5ad").write_text("earlier")
    adata.obsm["odd"] = np.full((adata.n_obs, 1), object())
    with pytest.raises(tsb.TsbridgeError, match="odd"):
        tsb.write(adata, tmp_path / "x.h5ad")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
    for path, message in ((tmp_path / "x.csv", "must end in"), (tmp_path / "no" / "x.h5ad", "No such")):
        with pytest.raises(tsb.TsbridgeError, match=message):
            tsb.write(adata, path)


@pytest.mark.filterwarnings("ignore:Writing zarr v2|.*[Cc]onsolidated metadata|.*autosharding")
@pytest.mark.parametrize("name", ["x.h5ad", "x.zarr"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_backed_matrices_stay_on_disk(tmp_path, name, form):
    adata = tsb.datasets.simulate(20)
    values = adata.X
    adata.X, adata.layers["more"] = form(values), values + 1
    adata.write_zarr(tmp_path / name) if name == "x.zarr" else tsb.write(adata, tmp_path / name)
    lazy = tsb.read(tmp_path / name, backed=True)
    assert isinstance(lazy.X, dask.array.Array) and isinstance(lazy.layers["more"], dask.array.Array)
    np.testing.assert_array_equal(tsb.read(tmp_path / name, layer="more").X, values + 1)
    tsb.write(lazy, tmp_path / "x.h5ad")
    for back in (tsb.read(tmp_path / name), tsb.read(tmp_path / "x.h5ad")):
        np.testing.assert_array_equal(back.to_df(), values)
        np.testing.assert_array_equal(back.layers["more"], values + 1)
        assert back.uns["tsbridge"]["design"]["subject"] == "subject"


def test_workbook_keeps_text_as_text(adata, tmp_path):
    tsb.write(adata, tmp_path / "x.xlsx")
    book = openpyxl.load_workbook(tmp_path / "x.xlsx")
    assert book.sheetnames == ["quadratic", "enrich"]
    assert list(book["enrich"].values) == [("term", "pval"), ("x", 0.5)]
    assert {cell.data_type for cell in book["quadratic"]["A"]} == {"s"}
    assert list(book["quadratic"].values)[2:4] == [
        ("=1+1", "a", 0.3, False, None, 1),
        ("<b>&amp;", "a", None, True, "=x", 2),
    ]
    rows = (
        CalamineWorkbook.from_path(tmp_path / "x.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    assert [row[0] for row in rows] == ["gene", *AWKWARD * 2]


def test_a_long_result_goes_on_in_another_sheet(adata, tmp_path, monkeypatch):
    monkeypatch.setattr("tsbridge.io.formats.xlsx.ROWS_PER_SHEET", 7)
    tsb.write(adata, tmp_path / "x.xlsx")
    assert [sheet.max_row - 1 for sheet in openpyxl.load_workbook(tmp_path / "x.xlsx")] == [7, 5, 1]


@pytest.mark.parametrize("last", ["plain", 'tab\tand "quote"'])
def test_tsv_keeps_six_digits_and_runs_no_formula(adata, tmp_path, last):
    table = tsb.get.results(adata, "quadratic", "a").set_axis(["SEPT2", "=1+1", "@SUM(A1)", "-1.5", "+A1", last])
    write_table(table, tmp_path / "x.tsv")
    back = (
        pd.read_table(tmp_path / "x.tsv", dtype={"gene": str, "pval": str})
        .set_index("gene")
        .astype({"pval": float})
    )
    assert list(back.index) == ["SEPT2", "'=1+1", "'@SUM(A1)", "-1.5", "'+A1", last]
    np.testing.assert_array_equal(back["pval"], [1e-300, 0.3, np.nan, 1, np.inf, 0])
    for name in ("passed", "n_obs"):
        np.testing.assert_array_equal(back[name], table[name])


@given(st.lists(st.floats(-1e300, 1e300) | st.floats(-10, 10), min_size=1))
def test_tsv_rounds_as_printf_does_and_keeps_times_whole(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "rounded.tsv"
    write_table(pd.DataFrame({"pval": values, "peak_time_treated": values}), path)
    for value, line in zip(values, path.read_text().splitlines()[1:], strict=True):
        pval, time = map(float, line.split("\t"))
        assert time == value and pval == float(f"{pval:.6g}")
        assert pval in {
            float(f"{value * nudge:.6g}") for nudge in (1 - 1e-15, 1, 1 + 1e-15)
        }  # a tie goes either way


def test_h5ad_holds_a_repeated_column_once_and_loses_no_bit(tmp_path):
    adata = tsb.datasets.simulate(3000, n_replicates=2, groups=["control", "treated"])
    adata.X = adata.X.round(1)
    tsb.tl.anova(adata)
    adata.var = adata.var.assign(zeros=0.0, signed=np.where(np.arange(3000) == 1, -0.0, 0.0), whole=0)
    tsb.write(adata, tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad") as file:
        assert file["var/anova_treated_pval"] == file["varm/anova_treated/pval"] != file["varm/anova_control/pval"]
        assert file["var/_index"] == file["varm/anova_treated/_index"]
        assert file["X"].id.get_storage_size() < adata.X.nbytes / 2
    back = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert np.array_equal(back.X, adata.X) and np.signbit(back.var["signed"]).sum() == 1
    for ours, theirs in zip(
        [adata.var, *adata.varm.values()], [back.var, *map(back.varm.get, adata.varm)], strict=True
    ):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    back.var["anova_treated_pval"].to_numpy()[:] = 2
    assert back.varm["anova_treated"]["pval"].max() <= 1


def test_h5ad_is_encoded_as_anndata_would(tmp_path):
    adata = tsb.datasets.simulate(1200, n_replicates=2, groups=["control", "é treated"])
    tsb.tl.quadratic(adata)
    adata.obs["count"] = pd.array([None, *range(adata.n_obs - 1)], dtype="Int64")
    adata.obsm["map"], adata.layers["few"] = np.asfortranarray(adata.X[:, :2]), sparse.csr_matrix(adata.X > 9)
    adata.uns["own"] = {"yes": True, "n": 3, "x": np.float32(0.5), "word": "é", "none": np.empty(0), "list": [1]}
    adata.uns["bare"] = pd.DataFrame(index=pd.Index([4, 2], name="row"))
    adata.raw = adata
    tsb.write(adata, tmp_path / "ours.h5ad")
    adata.write_h5ad(tmp_path / "theirs.h5ad", convert_strings_to_categoricals=False)

    def compare(ours, theirs):
        marks = [{name: np.asarray(value).tolist() for name, value in own.attrs.items()} for own in (ours, theirs)]
        assert marks[0] == marks[1], ours.name
        if isinstance(ours, h5py.Group):
            assert list(ours) == list(theirs)
            for name in ours:
                compare(ours[name], theirs[name])
        else:
            np.testing.assert_array_equal(ours[()], theirs[()], ours.name, strict=True)

    with h5py.File(tmp_path / "ours.h5ad") as ours, h5py.File(tmp_path / "theirs.h5ad") as theirs:
        compare(ours, theirs)
        assert np.array_equal(ours["obsm/map"], adata.obsm["map"]) and ours["uns/own/word"].asstr()[()] == "é"


@pytest.mark.parametrize("shape", [(70_001,), (7, 20_003), (70_000, 2), (3, 5, 9001)])
@pytest.mark.parametrize("dtype", [bool, "i1", ">i4", "f2", "f8"])
def test_compressed_arrays_come_back_whole(adata, tmp_path, shape, dtype):
    values = np.asfortranarray(np.random.default_rng(0).integers(3, size=shape).astype(dtype))
    adata.uns["own"] = values
    tsb.write(adata, tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad") as file:
        assert file["uns/own"].compression == "gzip"
        np.testing.assert_array_equal(file["uns/own"][()], values, strict=True)


def test_h5ad_holds_a_table_of_more_names_than_fit_in_a_header(adata, tmp_path):
    names = [f"logfc_{at}" for at in range(4300)]
    adata.varm["wide"] = pd.DataFrame(0.5, index=adata.var_names, columns=names)
    tsb.write(adata, tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad") as file:
        assert list(file["varm/wide"].attrs["column-order"]) == names and file["varm/wide/logfc_4299"][0] == 0.5


def test_a_design_column_with_a_slash_is_found_again(tmp_path):
    adata = tsb.datasets.simulate(6, n_subjects=4, times=(0, 1, 2))
    adata.obs = adata.obs.assign(**{"t/h": adata.obs["time"], "mg/kg": np.arange(12.0) ** 2})
    tsb.pp.setup(adata, time="t/h", subject="subject", covariates="mg/kg")
    tsb.write(adata, tmp_path / "a.h5ad")
    design = read_design(tsb.read(tmp_path / "a.h5ad"))
    assert (design.time, design.covariates) == ("t_h", ("mg_kg",))
    assert read_design(adata).time == "t/h"


def test_columns_that_would_share_a_name_are_refused(adata, tmp_path):
    adata.obs[["a/b", "a_b"]] = 1
    with pytest.raises(tsb.TsbridgeError, match="both be written as 'a_b'"):
        tsb.write(adata, tmp_path / "a.h5ad")


@pytest.mark.parametrize("odd", [[{"a": 1}, {"a": 2}], object(), {1, 2}, [[1], [2, 3]], len, "a\0b", 2**70])
def test_what_cannot_be_stored_does_not_cost_the_results(adata, tmp_path, odd):
    adata.uns["mine"] = {"odd": odd, "a/b": 1, "a_b": 2}
    with pytest.warns(tsb.TsbridgeWarning, match=r"\.uns\['mine'\]\['odd'\].*'a_b'"):
        tsb.write(adata, tmp_path / "a.h5ad")
    back = tsb.read(tmp_path / "a.h5ad")
    assert back.uns["mine"] == {"a_b": 1}
    pd.testing.assert_frame_equal(tsb.get.results(back, "quadratic"), tsb.get.results(adata, "quadratic"))


@pytest.mark.r("openxlsx", "rhdf5")
@pytest.mark.parametrize(("first", "n_genes"), [("é", 1000), ("R&D <1>", 30)])
def test_r_reads_what_we_write(tmp_path, first, n_genes):
    adata = tsb.datasets.simulate(n_genes, n_subjects=4, groups=["control", "treated"])
    adata.var_names, adata.X = [first, *adata.var_names[1:]], adata.X.round(1)
    tsb.run(adata, methods="quadratic")
    for name in ("x.xlsx", "x.h5ad"):
        tsb.write(adata, tmp_path / name)
    ours = tsb.get.results(adata, "quadratic").reset_index(names="gene")
    theirs = ask_r(f"""table <- openxlsx::read.xlsx('{(tmp_path / "x.xlsx").as_posix()}')
        transform(table, pval = sprintf('%.16e', pval))""")  # pandas would count leading zeros as digits
    assert list(theirs) == list(ours)
    assert [list(theirs[name].str.strip()) for name in ("gene", "pattern")] == [
        list(ours["gene"]),
        list(ours["pattern"]),
    ]
    np.testing.assert_allclose(theirs["pval"], ours["pval"], rtol=1e-14)
    ordered = ask_r(f"""options(warn = 2)
        file <- '{(tmp_path / "x.h5ad").as_posix()}'
        all <- rhdf5::h5dump(file)
        stopifnot(abs(sum(all$X) - {adata.X.sum()}) < 1e-6, length(all$varm$quadratic_treated$pval) == {n_genes})
        stopifnot(identical(all$varm$quadratic_treated$pval, all$var$quadratic_treated_pval))
        places <- with(rhdf5::h5ls(file), file.path(group, name))
        found <- lapply(places, function(x) rhdf5::h5readAttributes(file, x)$ordered)
        data.frame(ordered = as.integer(unlist(found)))""")
    assert set(ordered["ordered"]) == {0}


def test_reading_a_layer_keeps_the_others_and_drops_the_scale_of_x(adata, tmp_path):
    adata.layers.update({"X": adata.X + 1, "other": adata.X + 2})
    adata.uns["tsbridge"]["scale"] = {"scale": "as_is", "weights": "X"}
    tsb.write(adata, tmp_path / "a.h5ad")
    back = tsb.read(tmp_path / "a.h5ad", layer="other")
    np.testing.assert_array_equal([back.layers["X-1"], back.layers["X"]], [adata.X, adata.X + 1])
    assert "scale" not in back.uns["tsbridge"]


def test_h5ad_keeps_every_digit_of_odd_integers(adata, tmp_path):
    odd = [2**60 + 1, None]
    columns = {"arrow": pd.array(odd, dtype="int64[pyarrow]"), "huge": np.array([2**70, 1], dtype=object)}
    adata.uns["table"] = pd.DataFrame(columns, index=pd.Index(odd, dtype="Int64"))
    tsb.write(adata, tmp_path / "a.h5ad")
    back = anndata.read_h5ad(tmp_path / "a.h5ad").uns["table"]
    assert list(back.index) == list(back["arrow"]) == [2**60 + 1, pd.NA]
    assert list(back["huge"]) == [str(2**70), "1"]
