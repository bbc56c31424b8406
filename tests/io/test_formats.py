"""GEO, GCT and featureCounts files: made-up ones, real ones, damaged ones and oversized ones."""

import csv
import gzip
import io
import random
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import tsbridge as tsb
from tsbridge._adata.courses import read_courses
from tsbridge.io.tables import limits


def subset(kind, label, samples):
    return f"^SUBSET = x\n!subset_description = {label}\n!subset_sample_id = {samples}\n!subset_type = {kind}\n"


GDS = (
    "^DATASET = GDS1\n!dataset_feature_count = 2\n"
    + subset("time", "30 min", "GSM1,GSM3")
    + subset("time", "2 h", "GSM2,GSM4")
    + subset("individual", "007", "GSM1,GSM2,GSM3,GSM4")
    + subset("agent", "drug", "GSM3,GSM4")
    + subset("agent", "none", "GSM1,GSM2")
    + "#GSM1 = Value for GSM1: first array; src: blood\n!dataset_table_begin\n"
    + "ID_REF\tIDENTIFIER\tGSM1\tGSM2\tGSM3\tGSM4\tGene title\n"
    + 'p1\tIL2\t1\t2\tnull\t4\t"open quote\np2\tMYC\t5\t6\t7\t8\t\n!dataset_table_end\n'
)
SERIES = """!Series_title\t"A study"

!Sample_title\t"d1_0h"\t"d1_4h"\t"d2_4h"
!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_characteristics_ch1\t"time: 0 h"\t"donor: 01"\t"Time: 4 h"
!Sample_characteristics_ch1\t"donor: 01"\t"time: 4 h"\t"dose: 1:100"
!Sample_characteristics_ch1\t""\t""\t"donor: 02"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
"p1"\t1\t\t3
"p2"\t4\t5\tnull
!series_matrix_table_end
"""
GCT = "#1.3\n2\t2\t1\t1\nid\tsymbol\ta\tb\ntime\t\t0\t1\np1\tIL2\t1\t2\np2\tMYC\t3\t4\n"
COUNTS = "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\t{}\ng1\t1;1\t1;9\t5;20\t+;+\t17\t{}\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="file.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tsb.read(tmp_path / name, **options)

    return read


def test_gds_subsets_are_the_design_and_treatments_are_not_averaged(read):
    adata = read(GDS)
    assert [(c.group, list(c.layout.time), list(c.subjects)) for c in read_courses(adata)] == [
        (group, [0.5, 2], ["007", "007"]) for group in ("none", "drug")
    ]
    np.testing.assert_array_equal(adata.X[:, 0], [1, 2, np.nan, 4])
    assert adata.var.loc["p1"].to_dict() == {"IDENTIFIER": "IL2", "Gene title": '"open quote'}
    assert adata.obs["title"].iloc[0] == "first array"


def test_gds_with_unreadable_times_loads_without_a_design(read):
    with pytest.warns(tsb.TsbridgeWarning, match="cannot read 'control'"):
        assert "tsbridge" not in read(GDS.replace("30 min", "control")).uns


def test_gds_treatments_of_different_individuals_are_groups(read):
    adata = read(GDS.replace(subset("individual", "007", "GSM1,GSM2,GSM3,GSM4"), ""))
    assert {course.group for course in read_courses(adata)} == {"drug", "none"}


def test_a_full_gds_has_an_annotation_block(read):
    block = "^Annotation\n!Annotation_platform = GPL97\n^DATASET = GDS1\n"
    pd.testing.assert_frame_equal(read(GDS.replace("#GSM1", f"{block}#GSM1")).obs, read(GDS).obs)


@pytest.mark.parametrize("end", ["\r", "\n", "\r\n"])
def test_a_line_break_in_a_quoted_cell_loses_nothing(read, end):
    broken = SERIES.replace('h"', f'h{end}"').replace("A study", f"A{end}study")
    pd.testing.assert_frame_equal(read(broken).obs, read(SERIES).obs)


def test_a_series_matrix_is_the_sample_table_of_ncbis_counts(read, tmp_path):
    (tmp_path / "series.txt").write_text(SERIES.replace('"p1"\t1\t\t3\n"p2"\t4\t5\tnull\n', ""))
    with pytest.warns(tsb.TsbridgeWarning, match="no values.*'GSM2'"):
        adata = read("GeneID\tGSM3\tGSM1\n7157\t5\t6\n672\t0\t1\n", samples=tmp_path / "series.txt", time="time")
    assert (adata.X.tolist(), list(adata.obs["time"])) == ([[5, 0], [6, 1]], ["4 h", "0 h"])


def test_geos_own_annotation(data_dir):
    geo = data_dir / "formats" / "geo"
    var = tsb.read(geo / "GDS507.soft.gz", genes=geo / "GPL97.annot.gz").var
    assert var.loc["200000_s_at", "Gene symbol"] == "PRPF8"


@pytest.mark.parametrize("content", [GCT, SERIES], ids=["gct", "series"])
def test_a_file_that_was_saved_from_excel(read, content):
    rows = [
        [int(cell) if cell.isdigit() else cell for cell in row]
        for row in csv.reader(content.splitlines(), "excel-tab")
    ]
    saved, plain = read(workbook(rows), "saved.xlsx"), read(content)
    pd.testing.assert_frame_equal(saved.to_df().join(saved.obs), plain.to_df().join(plain.obs))


def test_characteristics_are_read_by_key(read):
    obs = read(SERIES, time="time", subject="donor").obs
    assert list(obs["time"]) == ["0 h", "4 h", "4 h"]
    assert list(obs["donor"]) == ["01", "01", "02"]
    assert list(obs["dose"].fillna("")) == ["", "", "1:100"]


def test_pattern_on_titles(read):
    (course,) = read_courses(read(SERIES, pattern=r"(?P<subject>d\d)_(?P<time>\d+h)"))
    assert (list(course.subjects), list(course.layout.time)) == (["d1", "d1", "d2"], [0, 4, 4])


def test_gct_annotations(read):
    adata = read(GCT, time="time")
    assert adata.X.tolist() == [[1, 3], [2, 4]]
    assert (list(adata.obs["time"]), list(adata.var["symbol"])) == ([0, 1], ["IL2", "MYC"])


@pytest.mark.parametrize("bam", ["/bam/{}.bam", "{}/Aligned.out.bam"])
def test_featurecounts_files_are_joined(tmp_path, bam):
    files = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for file, count in zip(files, (3, 8), strict=True):
        file.write_text(COUNTS.format(bam.format(file.stem), count))
    adata = tsb.read(files, pd.DataFrame({"time": [1, 0]}, index=["b", "a"]), time="time")
    assert (adata.X.tolist(), list(adata.obs["time"])) == ([[3], [8]], [0, 1])
    files[1].write_text(COUNTS.format("b.bam", 1).replace("g1", "g2"))
    with pytest.raises(tsb.TsbridgeError, match="different genes"):
        tsb.read(files)


@pytest.mark.parametrize("content", [GDS, SERIES, GCT], ids=["gds", "series", "gct"])
def test_a_file_cut_at_any_line_is_refused(read, content):
    lines = content.splitlines(keepends=True)
    for count in range(len(lines)):
        with pytest.raises(tsb.TsbridgeError):
            read("".join(lines[:count]))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("^DATABASE = Geo\n^SERIES = GSE1\n", "family.soft", "series matrix"),
        ("#1.2\n900000\t2000\nName\tDescription\n", "huge.gct", "too large"),
        (gzip.compress(b"gene,a\n" + b"g,1\n" * 5_000_000), "bomb.gz", "unpacks to over"),
        (b"\x0b\x0e\xff", "study.qs", "qs::qread"),
        (GCT, "text.parquet", "damaged"),
        (GCT, "text.xlsx", "not a workbook"),
        (GCT, "text.h5ad", "not an .h5ad"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_refusals(read, content, name, message):
    with pytest.raises(tsb.TsbridgeError, match=message):
        read(content, name)


def test_an_oversized_table_is_refused_before_its_end(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 30_000)
    monkeypatch.setattr("tsbridge.io.tables.text.BLOCK", 20_000)
    with pytest.raises(tsb.TsbridgeError, match="too large"):
        read("gene,a,b\n" + "g,1,2\n" * 5_000 + "g,1,unread\n" * 100_000)


def workbook(rows, stray=None):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        if stray:
            sheet.write(stray, 1)
    return file.getvalue()


def test_a_stray_cell_far_away_is_refused(read):
    with pytest.raises(tsb.TsbridgeError, match="XFD9000"):
        read(workbook([["gene", "a"], ["g", 1]], stray="XFD9000"), "far.xlsx")


FUZZED = {
    "gds": (GDS, {}),
    "series": (SERIES, {"time": "time"}),
    "gct": (GCT, {"time": "time"}),
    "counts": (COUNTS.format("a.bam", 1), {}),
    "matrix": ("gene;a;b\nx;1,5;2\ny;3;4\n", {"samples": pd.DataFrame({"time": [0, 1]}, index=["a", "b"])}),
    "long": ("subject,time,gene,value\na,1 h,x,1\na,2 h,x,2\nb,1 h,y,3\n", {"time": "time", "subject": "subject"}),
    "wide": ("sample,time,x,y\na,2024-01-01,1,2\nb,2024-01-13,3,4\n", {"time": "time"}),
    "book.xlsx": (workbook([["gene", "a", "b"], ["x", 1, 2], ["y", 3, 4]]), {}),
}
PIECES = [*(piece.encode() for piece in '\t\n\r,;"!^#=: -0é²'), b"", b"\xff", b"NA", b"1e999", b"9" * 30, b"time"]


@pytest.mark.parametrize("name", FUZZED)
def test_fuzzing_raises_only_our_error(read, name, rounds=80):
    content, options = FUZZED[name]
    chance, outcomes = random.Random(0), set()
    for _ in range(rounds):
        damaged = bytearray(content if isinstance(content, bytes) else content.encode())
        for _ in range(chance.randint(0, 4)):
            start, other = chance.randrange(len(damaged) + 1), chance.randrange(len(damaged) + 1)
            piece = chance.choice([*PIECES, *[damaged[other : other + 20]] * 3])
            damaged[start : start + chance.choice([0, 1, 1, 5, 40])] = piece
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tsb.TsbridgeWarning)
            try:
                outcomes.add(type(read(bytes(damaged), name, **options)).__name__)
            except tsb.TsbridgeError:
                outcomes.add("refused")
    assert outcomes == {"AnnData", "refused"}


@pytest.mark.filterwarnings("ignore::tsbridge.TsbridgeWarning")
@pytest.mark.parametrize(
    ("file", "shape", "n_times"),
    [
        ("geo/GDS5652.soft", (6, 4100), 6),
        ("geo/GDS100.soft.txt.gz", (8, 5764), 6),
        ("geo/GDS234_truncated.soft.gz", (54, 18), 27),
        ("gct/all_aml_train.gct", (38, 7129), None),
        ("gct/test_p100.gct", (96, 96), None),
        ("featurecounts/all_features.out", (6, 198), None),
    ],
)
def test_real_files(data_dir, file, shape, n_times):
    adata = tsb.read(data_dir / "formats" / file)
    assert adata.shape == shape
    assert n_times is None or len({t for x in read_courses(adata) for t in x.layout.times}) == n_times


def test_real_files_that_need_a_message(data_dir):
    geo = data_dir / "formats" / "geo"
    with pytest.warns(tsb.TsbridgeWarning, match="18 of the 12,488"):
        tsb.read(geo / "GDS234_truncated.soft.gz")
    for file, message in [
        ("GDS507.soft.gz", "no time column.*'disease state', 'individual'"),
        ("GSE51280_series_matrix.txt.gz", "no time column.*'pam50_call'"),
        ("GSE99709_series_matrix.txt.gz", "empty table.*counts.csv.gz"),
    ]:
        with pytest.raises(tsb.TsbridgeError, match=message):
            tsb.read(geo / file, time="time")


def test_real_featurecounts_files_agree(data_dir):
    folder = data_dir / "formats" / "featurecounts"
    joined, merged = tsb.read(sorted(folder.glob("WT*"))), tsb.read(folder / "all_features.out")
    pd.testing.assert_frame_equal(joined.to_df(), merged.to_df().loc[["WT__1_S1", "WT__2_S2"]])


@pytest.mark.r("GEOquery")
@pytest.mark.filterwarnings("ignore::tsbridge.TsbridgeWarning")
def test_geo_values_equal_geoquery(data_dir, tmp_path):
    names = ["GDS5652.soft", "GDS507.soft.gz", "GDS234_truncated.soft.gz", "GSE51280_series_matrix.txt.gz"]
    script = """for (file in commandArgs(TRUE)) {
        x <- GEOquery::getGEO(filename = file, getGPL = FALSE)
        is_gds <- methods::is(x, "GDS")
        table <- if (is_gds) GEOquery::Table(x)[-2] else data.frame(id = rownames(x), Biobase::exprs(x))
        write.csv(table, paste0(basename(file), ".csv"), row.names = FALSE)
    }"""
    files = [data_dir / "formats" / "geo" / name for name in names]
    subprocess.run(["Rscript", "-e", script, *files], cwd=tmp_path, check=True, capture_output=True)
    for file in files:
        theirs, ours = pd.read_csv(tmp_path / f"{file.name}.csv", index_col=0), tsb.read(file).to_df().T
        assert (list(ours.index), list(ours)) == (list(theirs.index.astype(str)), list(theirs))
        np.testing.assert_allclose(ours, theirs, rtol=1e-14)
