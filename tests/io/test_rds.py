import gzip
import struct
import subprocess
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

import tsbridge as tsb
from tsbridge.r.objects import Kind, RObject, characters, integers
from tsbridge.r.serialize import serialize

FILES = """
values <- matrix(1:6 / 4, 3, dimnames = list(as.character(c(1e5, 0.1 + 0.2, 123456)), as.character(1:2)))
for (how in c("gzip", "bzip2", "xz")) saveRDS(values, paste0(how, ".rds"), compress = how)
saveRDS(values, "version2.rds", version = 2, compress = FALSE)
saveRDS(methods::as(Matrix::Matrix(values, sparse = TRUE), "TsparseMatrix"), "triplets.rds")
saveRDS(values, "ascii.rds", ascii = TRUE)
save(values, file = "workspace.rds")
saveRDS(data.frame(values, check.names = FALSE), "frame.rds")
saveRDS(data.frame(gene = rownames(values), values, check.names = FALSE, row.names = NULL), "tibble.rds")
saveRDS(list(GSE1_series_matrix.txt.gz = values), "list.rds")
saveRDS(values, "packed.rds.xz", compress = "xz")
saveRDS(values, "misnamed.dat")
saveRDS(asS4(structure(list(), class = "Seurat")), "seurat.rds")
other <- values * 2
save(values, other, file = "several.rds")
design <- data.frame(sample = 2:1, time = c(4, 0))
save(values, design, mean, pi, file = "study.RData")
when <- data.frame(when = .POSIXct(c(0, 3600), tz = "CEST"))
saveRDS(structure(list(E = values, targets = when, weights = c(1, 3)), class = "EList"), "zone.rds")
saveRDS(NULL, "null.rds")

trap <- new.env()
delayedAssign("promise", file.create("ran"), assign.env = trap)
makeActiveBinding("active", function() 1, trap)
code <- list(trap = trap, compiled = compiler::cmpfun(function(x) x + f(x, x)), call = quote(file.create("ran")))
samples <- data.frame(hour = 1:2, sorted = sort(c(2.5, 1)), level = addNA(factor(c("a", NA))))
elist <- structure(c(code, list(E = values, targets = samples)), class = "EList")
saveRDS(elist, "code.rds", compress = FALSE)
"""


def rscript(code, folder):
    done = subprocess.run(["Rscript", "-"], input=code, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("rds")


@pytest.fixture(scope="module")
def made_by_r(folder):
    rscript(FILES, folder)
    return folder


@pytest.mark.r("Matrix")
class TestFilesFromR:
    @pytest.mark.parametrize(
        "name",
        [
            "gzip",
            "bzip2",
            "xz",
            "version2",
            "triplets",
            "workspace",
            "frame",
            "tibble",
            "list",
            "packed",
            "misnamed",
            "study",
        ],
    )
    def test_every_form_of_a_matrix(self, made_by_r, name):
        adata = tsb.read(next(made_by_r.glob(f"{name}.*")))
        expected = pd.DataFrame(np.arange(1, 7).reshape(2, 3) / 4, ["1", "2"], ["1e+05", "0.3", "123456"])
        pd.testing.assert_frame_equal(adata.to_df().astype(float), expected)

    @pytest.mark.parametrize(
        ("name", "cause"),
        [
            ("ascii", "ASCII"),
            ("seurat", r"saveRDS\(Seurat::as.SingleCellExperiment"),
            ("several", "'values', 'other'.*sheet="),
            ("null", "class 'NULL'"),
        ],
    )
    def test_refusals_name_the_file_and_the_cause(self, made_by_r, name, cause):
        with pytest.raises(tsb.TsbridgeError, match=rf"{name}\.rds.*{cause}"):
            tsb.read(made_by_r / f"{name}.rds")

    def test_a_workspace_may_hold_both_tables_or_several_studies(self, made_by_r):
        assert list(tsb.read(*[made_by_r / "study.RData"] * 2, time="time").obs["time"]) == [0, 4]
        assert tsb.read(made_by_r / "several.rds", sheet="other").X.max() == 3

    def test_a_file_may_be_compressed_again(self, made_by_r, tmp_path):
        (tmp_path / "x.rds.gz").write_bytes(gzip.compress((made_by_r / "xz.rds").read_bytes()))
        assert tsb.read(tmp_path / "x.rds.gz").X.max() == 1.5

    def test_an_unknown_time_zone_keeps_the_moments(self, made_by_r):
        assert [moment.timestamp() for moment in tsb.read(made_by_r / "zone.rds").obs["when"]] == [0, 3600]

    def test_array_weights_are_used(self, made_by_r):
        assert tsb.read(made_by_r / "zone.rds").layers["weights"].tolist() == [[1] * 3, [3] * 3]

    def test_code_is_passed_over(self, made_by_r, monkeypatch):
        monkeypatch.chdir(made_by_r)
        with pytest.warns(
            tsb.TsbridgeWarning, match=r"trap \(environment\).*compiled \(function\).*call \(call\)"
        ):
            adata = tsb.read("code.rds")
        assert adata.obs[["hour", "sorted"]].to_numpy().tolist() == [[1, 1], [2, 2.5]]
        assert adata.obs["level"].isna().tolist() == [False, True]
        assert not (made_by_r / "ran").exists()


@pytest.fixture(scope="module")
def intact(folder):
    adata = anndata.AnnData(
        sparse.csr_matrix(np.eye(3)), obs=pd.DataFrame({"a": pd.Categorical(list("xyx"))}, list("pqr"))
    )
    adata.varm["table"], adata.uns["inner"] = adata.var.assign(b=1.5), {"c": "text"}
    tsb.write(adata, folder / "intact.rds")
    return (folder / "intact.rds").read_bytes()


def test_a_cut_or_altered_file_is_refused(intact, tmp_path):
    wrong_checksum = intact[:-6] + bytes([intact[-6] ^ 1]) + intact[-5:]
    for data in (b"", b"gene\ts1\n", intact[:-1], intact[: len(intact) // 2], wrong_checksum):
        (tmp_path / "bad.rds").write_bytes(data)
        with pytest.raises(tsb.TsbridgeError, match=r"bad\.rds"):
            tsb.read(tmp_path / "bad.rds")


def test_a_file_that_unpacks_beyond_reason_is_refused(tmp_path):
    header = b"X\n" + np.array([2, 0, 0, 14, 10**7], dtype=">i4").tobytes()
    (tmp_path / "zeros.rds").write_bytes(gzip.compress(header) + gzip.compress(bytes(8 * 10**6)) * 10)
    with pytest.raises(tsb.TsbridgeError, match="unpacks to over"):
        tsb.read(tmp_path / "zeros.rds")


@settings(max_examples=300)
@given(data=st.data())
def test_fuzzing_raises_only_our_error(intact, folder, data):
    plain = bytearray(gzip.decompress(intact))
    for at, byte in data.draw(
        st.lists(st.tuples(st.integers(0, len(plain) - 1), st.integers(0, 255)), min_size=1, max_size=3)
    ):
        plain[at] = byte
    (folder / "fuzzed.rds").write_bytes(plain)
    try:
        with warnings.catch_warnings(action="ignore"):
            assert tsb.read(folder / "fuzzed.rds").X.ndim == 2
    except tsb.TsbridgeError as error:
        assert "fuzzed.rds" in str(error)


@given(
    values=arrays(np.float64, array_shapes(min_dims=2, max_dims=2)), text=st.text().filter(lambda s: "\0" not in s)
)
def test_values_and_text_survive_bit_for_bit(folder, values, text):
    adata = anndata.AnnData(values, uns={"text": text, "one": np.array([text], dtype=object), "none": {}})
    tsb.write(adata, folder / "values.rds")
    back = tsb.read(folder / "values.rds")
    assert back.X.shape == values.shape and back.X.tobytes() == values.tobytes()
    assert (back.uns["text"], back.uns["one"].tolist(), back.uns["none"]) == (text, [text], {})


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_matrix_on_disk_is_written(tmp_path, form):
    values = np.arange(6.0).reshape(2, 3)
    tsb.write(anndata.AnnData(form(values)), tmp_path / "x.h5ad")
    for backed in (anndata.read_h5ad(tmp_path / "x.h5ad", backed="r"), tsb.read(tmp_path / "x.h5ad", backed=True)):
        tsb.write(backed, tmp_path / "x.rds")
        np.testing.assert_array_equal(tsb.read(tmp_path / "x.rds").to_df(), values)


def test_another_assay_is_not_taken_for_the_normalised_one(tmp_path):
    adata = tsb.datasets.simulate(20)
    adata.X = 2**adata.X
    tsb.pp.normalize(adata)
    tsb.write(adata, tmp_path / "x.rds")
    raw = tsb.read(tmp_path / "x.rds", layer="linear")
    tsb.run(raw, methods="quadratic")
    np.testing.assert_array_equal(raw.X, adata.X)


def test_real_dgelist_and_expression_set(data_dir):
    counts = tsb.read(data_dir / "formats/rds/dge.rds")
    assert counts.shape == (9, 16624) and list(counts.var) == ["ENTREZID", "SYMBOL", "TXCHROM"]
    np.testing.assert_array_equal(counts.X.sum(axis=1), counts.obs["lib.size"])
    with pytest.warns(tsb.TsbridgeWarning, match="varMetadata"):
        yeast = tsb.read(data_dir / "formats/rds/yeast_ExpressionSet.resaved.rds", time="time")
    expected = pd.read_table(data_dir / "yeast_cdc28/expression.tsv.gz", index_col=0)
    np.testing.assert_allclose(yeast.X.T, expected)


@pytest.mark.r("SummarizedExperiment")
def test_fission_from_rds_through_an_analysis_to_plain_r(data_dir, tmp_path):
    with pytest.warns(tsb.TsbridgeWarning, match="MIAME"):
        adata = tsb.read(
            data_dir / "formats/rds/fission_RangedSummarizedExperiment.resaved.rds", time="minute", group="strain"
        )
    expected = pd.read_table(data_dir / "fission/expression.tsv.gz", index_col=0)
    np.testing.assert_array_equal(adata.to_df().T.loc[expected.index], expected)
    with warnings.catch_warnings(action="ignore", category=tsb.TsbridgeWarning):
        tsb.run(adata, methods="quadratic")
    tsb.write(adata, tmp_path / "out.rds")
    rscript(
        """suppressMessages(library(SummarizedExperiment))
        se <- readRDS("out.rds")
        stopifnot(validObject(se, complete = TRUE), assayNames(se)[1:2] == c("logcounts", "counts"))
        stopifnot(is.integer(assay(se, "counts")), metadata(se)$tsbridge$design$time == "minute")
        writeBin(rowData(se)$quadratic_wt_padj, "padj.bin")
        """,
        tmp_path,
    )
    np.testing.assert_array_equal(np.fromfile(tmp_path / "padj.bin"), adata.var["quadratic_wt_padj"])


def with_row_names(path, vector):
    """A 2 x 1 matrix whose row names are these bytes of R's serialisation."""
    names = RObject(Kind.LIST, [characters(["a", "b"]), characters(["s"])])
    matrix = RObject(Kind.DOUBLE, np.array([1.0, 2.0]), {"dim": integers([2, 1]), "dimnames": names})
    plain = strings(b"a", b"b")
    data = b"".join(serialize(matrix))
    start = data.index(plain[:8])
    path.write_bytes(data[:start] + vector + data[start + len(plain) :])
    return path


def ints(*numbers):
    return struct.pack(f">{len(numbers)}i", *numbers)


def strings(*texts):
    return ints(16, len(texts)) + b"".join(ints(9, len(text)) + text for text in texts)


def altrep(package, state):
    symbols = b"".join(ints(2, 1, 9, len(name)) + name for name in (b"lazy_text", package))
    return ints(238) + symbols + ints(2, 13, 1, 16, 254) + state + ints(254)


def test_names_are_never_replaced_or_altered(tmp_path):
    path = tmp_path / "x.rds"
    assert list(tsb.read(with_row_names(path, altrep(b"arrow", strings(b"A", b"B")))).var_names) == ["A", "B"]
    with pytest.raises(tsb.TsbridgeError, match="package other can read"):
        tsb.read(with_row_names(path, altrep(b"other", strings(b"a file", b"an offset"))))
    with pytest.raises(tsb.TsbridgeError, match="iconv"), pytest.warns(tsb.TsbridgeWarning, match="escapes"):
        tsb.read(with_row_names(path, strings(b"IFN\xe3", b"B")))
