"""Delimited and Excel tables, clean and as people save them."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsbridge as tsb
from tsbridge._adata.courses import read_courses

MATRIX = "gene,001,002,003,004\nNA,1.5,2,3,4\nSEPT2,5,,7.25,8\n0012,-1,1e3,0,2\n"
SAMPLES = "sample,time,subject\n004,1 h,02\n001,0,01\n002,60 min,01\n003,0,02\n"
VALUES = np.array([[1.5, 2, 3, 4], [5, np.nan, 7.25, 8], [-1, 1000, 0, 2]]).T
GENES = ["NA", "SEPT2", "0012"]


@pytest.fixture
def read(tmp_path):
    def read(matrix=MATRIX, samples=SAMPLES, **options):
        for name, text in (("matrix.csv", matrix), ("samples.csv", samples or "")):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        options = {"time": "time", "subject": "subject", **options}
        return tsb.read(tmp_path / "matrix.csv", samples and tmp_path / "samples.csv", **options)

    return read


def assert_clean(adata):
    assert list(adata.var_names) == GENES
    assert list(adata.obs_names) == ["001", "002", "003", "004"]
    np.testing.assert_array_equal(adata.X, VALUES)
    (course,) = read_courses(adata)
    assert list(course.layout.time) == [0, 1, 0, 1]
    assert list(course.subjects) == ["01", "01", "02", "02"]


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED_AS = {
    "clean": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "title": lambda text: "My experiment, March\n\n" + text,
    "padded title": lambda text: "Results,,\n,,\n" + text,
    "comments": lambda text: "# a, b, c\n" * 80 + text,
    "blank rows": lambda text: text.replace("\n", "\n\n", 2) + " \n,,\n",
    "spaces": each_line(lambda line: " " + line.replace(",", " , ") + " "),
    "quotes": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "trailing separator": each_line(lambda line: line + ","),
    "trailing separator in rows": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "no last line end": str.rstrip,
    "R's header": lambda text: text.partition(",")[2],
    "pandas' header": lambda text: "," + text.partition(",")[2],
    "header case": lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "columns reversed but for samples": each_line(lambda line: ",".join(np.roll(line.split(","), -1))),
    **{word: (lambda text, word=word: text.replace(",,", f",{word},")) for word in ("NA", "null", "#N/A")},
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_save_them(read, way):
    assert_clean(read(SAVED_AS[way](MATRIX), SAVED_AS[way](SAMPLES)))


def test_r_write_table_with_spaces(read):
    assert_clean(read(MATRIX.replace(",,", ",NA,").partition(",")[2].replace(",", " ")))


@pytest.mark.parametrize("start", ["X00", ""])
def test_names_as_r_and_spreadsheets_mangle_them(read, start):
    assert_clean(read(MATRIX.replace(",00", f",{start}")))


def test_samples_in_rows(read):
    assert_clean(read("id,NA,SEPT2,0012\n001,1.5,5,-1\n002,2,,1e3\n003,3,7.25,0\n004,4,8,2\n"))


def test_samples_in_rows_beside_their_design(read):
    rows = "001,0,01,1.5,5,-1\n002,1,01,2,,1e3\n003,0,02,3,7.25,0\n004,1,02,4,8,2\n"
    assert_clean(read("Sample,Time,Subject,NA,SEPT2,0012\n" + rows, None))


def test_annotation_goes_to_var(read):
    adata = read('gene,note,Length,001,002,003,004\nA,"x, ""y""\nz",900,1,2,3,4\nB,,800,1,2,3,4\n')
    assert adata.var["note"].iloc[0] == 'x, "y"\nz'
    assert list(adata.var["Length"]) == [900, 800]


def test_annotation_file(read, tmp_path):
    (tmp_path / "genes.tsv").write_text("id\tterm\n0012\tGO:1\nNA\tGO:2\n0012\tGO:3\n")
    assert list(read(genes=tmp_path / "genes.tsv").var["term"].fillna("")) == ["GO:2", "", "GO:1///GO:3"]


@pytest.mark.parametrize("extra", ["Total,5.5,1002,10.25,14\n", "__no_feature,9,9,9,9\n"])
def test_rows_that_are_no_genes_are_left_out(read, extra):
    with pytest.warns(tsb.TsbridgeWarning, match="left out"):
        assert_clean(read(MATRIX + extra))


def test_repeated_genes_are_kept(read):
    with pytest.warns(tsb.TsbridgeWarning, match="repeat.*'NA'"):
        adata = read(MATRIX + "NA,1,1,1,1\nNA-1,2,2,2,2\n")
    assert list(adata.var_names) == [*GENES, "NA-2", "NA-1"]


def test_genes_that_became_dates_are_noticed(read):
    with pytest.warns(tsb.TsbridgeWarning, match="2-Sep"):
        read(MATRIX.replace("SEPT2", "2-Sep"))


@pytest.mark.parametrize(
    ("matrix", "samples", "message"),
    [
        (MATRIX.replace("7.25", "<LOD"), SAMPLES, r"matrix.csv, line 3, column '003': '<LOD'"),
        (MATRIX.replace("7.25", "-Inf"), SAMPLES, "'SEPT2' is infinite in sample '003'"),
        (MATRIX.replace("7.25", '"7,250"'), SAMPLES, "thousands"),
        ("gene;001;002;003;004\nA;1.250;2;3;4\n", SAMPLES, "decimal mark or a thousands"),
        ("gene\t001\t002\t003\t004\nA\t1,250\t2\t3\t4\n", SAMPLES, "decimal mark or a thousands"),
        ("gene;001;002;003;004\nA;1,5;2,5;3.5;4\n", SAMPLES, "'3.5' is not a number"),
        (MATRIX.replace("004", "005"), SAMPLES, "Only in matrix.csv: '005'. Only in samples.csv: '004'"),
        (MATRIX, SAMPLES.replace("003,0,02\n", ""), "Only in matrix.csv: '003'"),
        (MATRIX.replace("004", "003"), SAMPLES, "matrix.csv: sample names repeat: '003'"),
        (MATRIX, SAMPLES + "003,5,02\n", "samples.csv: sample names repeat: '003'"),
        (MATRIX, SAMPLES.replace("1 h", ""), "no time for sample '004'"),
        (MATRIX, SAMPLES.replace("1 h", "late"), "sample '004': cannot read 'late'"),
        (MATRIX, SAMPLES.replace("time", "hour"), "no time column.*'hour', 'subject'"),
        (MATRIX, SAMPLES.replace("h,02", "h,b").replace("0,02", "0,B"), "labels 'B', 'b'"),
        (MATRIX, SAMPLES.replace(",", ";").replace("60 min", "1.440"), "decimal mark or a thousands"),
        ("IL2,5,3\nMYC,7,1\n", None, "no header"),
        ("subject,time,IL2,IL6\na,0,1,<LOD\na,1,2,ND\nb,0,1,3\n", None, "column 'IL6': '<LOD'"),
        (MATRIX, None, "Give a table of samples"),
        (MATRIX[:-5], SAMPLES, "line 4.*cut short"),
        (MATRIX.replace("SEPT2", '"SEPT2').replace("0012", '0012"'), SAMPLES, "line 3: a quotation mark"),
        (gzip.compress(MATRIX.encode())[:-9], SAMPLES, "cut short"),
        (MATRIX.encode("utf-16"), SAMPLES, "UTF-8"),
        (MATRIX.partition("\n")[0], SAMPLES, "no rows"),
        ("", SAMPLES, "is empty"),
        ("<html><body>Not, found</body>\n", SAMPLES, "web page"),
        ("ACGT\nTTGA\n", SAMPLES, "not a table"),
    ],
)
def test_bad_input_names_its_cause(read, matrix, samples, message):
    with pytest.raises(tsb.TsbridgeError, match=message):
        read(matrix, samples)


def test_decimal_option_settles_doubt(read):
    assert read("gene;001;002;003;004\nA;1,250;2;3;4\n", decimal=",").X[0, 0] == 1.25


def test_mistyped_covariate_does_not_become_a_factor(read):
    samples = "sample,time,age\n001,0,30\n002,1,41\n003,0,5O\n004,1,28\n"
    with pytest.raises(tsb.TsbridgeError, match="'003' has '5O'"):
        read(samples=samples, subject=None, covariates=["age"])


def test_misspelt_option(read):
    with pytest.raises(tsb.TsbridgeError, match="Did you mean 'group'"):
        read(groups="x")


def test_pattern_gives_the_design(read):
    matrix = MATRIX.replace("001,002,003,004", "01_0h,01_60min,02_0h,02_1h")
    adata = read(matrix, None, time=None, subject=None, pattern=r"(?P<subject>\d+)_(?P<time>\w+)")
    adata.obs_names = ["001", "002", "003", "004"]
    assert_clean(adata)
    with pytest.raises(tsb.TsbridgeError, match="does not match sample '01_60min'"):
        read(matrix, None, pattern=r"(?P<subject>\d+)_(?P<time>\d)h")


def test_dates_as_times(read):
    samples = "sample,time,subject\n001,2024-01-31,01\n002,2024-02-01,01\n003,{},02\n004,{},02\n"
    assert_clean(read(samples=samples.format("2024-01-31", "2024-02-01")))
    staggered = samples.format("2024-02-28", "2024-02-29")
    with pytest.raises(tsb.TsbridgeError, match="since='subject'"):
        read(samples=staggered)
    assert_clean(read(samples=staggered, since="subject"))
    assert list(read(samples=staggered, since="study", time_unit="h").obs["elapsed"]) == [0, 24, 672, 696]


def long_table(gene="analyte", value="value"):
    wide = pd.DataFrame(VALUES, columns=GENES).assign(sample=["001", "002", "003", "004"])
    wide = wide.assign(time=[0, 1, 0, 1], subject=["01", "01", "02", "02"])
    return wide.melt(["sample", "time", "subject"], var_name=gene, value_name=value).dropna()


def test_long_tables(read):
    assert_clean(read(long_table().to_csv(index=False), None))
    assert_clean(read(long_table().drop(columns=["time", "subject"]).to_csv(index=False)))
    assert_clean(read(long_table("what", "pg").to_csv(index=False), None, gene="what", value="pg"))
    nameless = read(long_table().drop(columns="sample").to_csv(index=False), None)
    assert list(nameless.obs_names) == ["0_01", "1_01", "0_02", "1_02"]
    np.testing.assert_array_equal(nameless.X, VALUES)


def test_unknown_analyte_column_is_not_taken_for_replicates(read):
    with pytest.raises(tsb.TsbridgeError, match="gene='what'"):
        read(long_table("what").to_csv(index=False), None)


def test_long_repeats_are_replicates_unless_they_name_one_sample(read):
    adata = read("time,gene,value\n0,A,1\n0,A,3\n1,A,5\n1,A,7\n", None, subject=None)
    assert list(adata.X[:, 0]) == [1, 3, 5, 7]
    with pytest.warns(tsb.TsbridgeWarning, match="averaged"):
        adata = read("sample,time,gene,value\na,0,A,1\na,0,A,3\nb,1,A,5\n", None, subject=None)
    assert list(adata.X[:, 0]) == [2, 5]


def test_one_workbook_with_notes_values_and_samples(tmp_path):
    names, path = ["001", "002", "003", "004"], tmp_path / "study.xlsx"
    values = pd.DataFrame(VALUES.T, index=GENES, columns=names)
    days = pd.to_datetime(["2024-01-01", "2024-01-02"] * 2)
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["see the next sheet"]}).to_excel(book, sheet_name="notes", index=False)
        values.to_excel(book, sheet_name="raw", startrow=2, startcol=1)
        values.to_excel(book, sheet_name="again")
        design = {"sample": names, "time": days, "subject": ["01", "01", "02", "02"]}
        pd.DataFrame(design).to_excel(book, sheet_name="design", index=False)
    assert_clean(tsb.read(path, path, sheet="raw", time="time", subject="subject"))
    with pytest.raises(tsb.TsbridgeError, match="sheets 'raw', 'again'"):
        tsb.read(path)


def test_block_boundaries_do_not_matter(read, monkeypatch):
    rows = [f'g{i},"one\ntwo",{i},1,2,3\n' if i % 7 == 0 else f"g{i},x,{i},1,2,3\n" for i in range(900)]
    monkeypatch.setattr("tsbridge.io.tables.text.BLOCK", 101)
    matrix = "gene,note,001,002,003,004\n" + "".join(rows)
    assert list(read(matrix).X[0]) == list(range(900))
    with pytest.raises(tsb.TsbridgeError, match=f"line {matrix.count(chr(10)) + 1},"):
        read(matrix + "last,x,1,2,oops,3\n")


@given(st.lists(st.floats(allow_infinity=False), min_size=4, max_size=4), st.booleans())
def test_numbers_come_back_exactly(tmp_path_factory, numbers, irregular):
    path = tmp_path_factory.mktemp("exact") / "x.csv"
    path.write_text("gene,a,b,c,d\nfirst,1,2,3,4\n" + "\n" * irregular + "g," + ",".join(map(repr, numbers)))
    np.testing.assert_array_equal(tsb.read(path).X[:, 1], numbers)


@pytest.mark.parametrize("study", ["fission", "potato_abiotic", "yeast_cdc28", "sleep_blood"])
def test_real_tables_equal_pandas(data_dir, study):
    files = [data_dir / study / name for name in ("expression.tsv.gz", "samples.tsv")]
    adata = tsb.read(*files, time="time", independent=True)
    expression, samples = (pd.read_table(file, index_col=0) for file in files)
    np.testing.assert_allclose(adata.X, expression.T, rtol=1e-12)  # pandas 2 does not round correctly
    pd.testing.assert_frame_equal(adata.obs, samples.rename_axis(None))


TWO_GENES = "A,1.5,2,3\nB,4,5.5,6\n"


@pytest.mark.parametrize(
    ("names", "pattern", "times"),
    [
        ("a_0h,a_0.5h,a_24h", r"_(?P<time>[0-9.]+)h", [0, 0.5, 24]),
        ("r1.0h,r1.5h,r1.24h", r"\.(?P<time>\d+)h", [0, 5, 24]),
        ("S0110,S0112,S0124", r"(?P<mouse>\d\d)(?P<time>\d\d)", [10, 12, 24]),
        ("a_0h,a_0.5h,a_24h", r"(?P<time>\d+)h", None),
        ("a_0h,a_0.5h,a_24h", r"_(?P<time>\d+)", None),
        ("a0h,a6h,a24h", r"(?P<mouse>\w+)(?P<time>\d+)h", None),
    ],
)
def test_a_pattern_must_take_the_whole_time(read, names, pattern, times):
    arguments = {"matrix": f"gene,{names}\n{TWO_GENES}", "samples": None, "subject": None, "pattern": pattern}
    if times is None:
        with pytest.raises(tsb.TsbridgeError, match="only part of the number"):
            read(**arguments)
    else:
        assert list(read(**arguments).obs["time"]) == times


@pytest.mark.parametrize(
    ("matrix", "samples", "message"),
    [
        ("gene,a,b,c\nTime,0,1,2\n" + TWO_GENES, "sample,time\na,0\nb,1\nc,2\n", "row 'Time' among its genes"),
        ("a_0,a_1,a_2\n1.5,2,3\n4,5.5,6\n", None, "seems to have no gene names"),
        ("gene,1,2,3\n" + TWO_GENES, ",mouse,time\n1,3,2\n2,2,1\n3,1,0\n", "in different orders"),
        ("gene,a,b,c\n" + TWO_GENES, "time,dose\n0,1\n0,1\n1,2\n", "No column of samples.csv has the names"),
        ("gene,a,b,c\n" + TWO_GENES, "sample,time\na,0\nb,null\nc,2\n", "null mark a missing value"),
        ("time,analyte,value\n0,IL6,1\n1,il6,2\n2,IL6,3\n", None, "'IL6', 'il6'"),
    ],
)
def test_what_would_be_misread_is_refused(read, matrix, samples, message):
    with pytest.raises(tsb.TsbridgeError, match=message):
        read(matrix, samples, subject=None)


def test_genes_that_differ_in_case_are_kept_apart(read):
    adata = read("time,gene,value\n0,dl,1\n0,Dl,2\n1,dl,3\n", None, subject=None)
    assert list(adata.var_names) == ["dl", "Dl"]


def test_a_last_row_of_means_is_no_gene(read):
    with pytest.warns(tsb.TsbridgeWarning, match="last row"):
        assert_clean(read(MATRIX + "Average,1,2,3,4\n"))


def test_only_the_listed_samples_on_request(read):
    matrix = "".join(
        line + more
        for line, more in zip(MATRIX.splitlines(), [",005,mz\n", ",1,2\n", ",3,4\n", ",x,6\n"], strict=True)
    )
    study_wide = SAMPLES + "101,to come,\n101,to come,\n,,total\n"
    for files in ((matrix, SAMPLES), (MATRIX, study_wide), (matrix, study_wide)):
        with pytest.raises(tsb.TsbridgeError, match="--only-listed"):
            read(*files)
        with pytest.warns(tsb.TsbridgeWarning, match="left out"):
            assert_clean(adata := read(*files, only_listed=True))
    assert list(adata.var["mz"]) == [2, 4, 6]
    with pytest.warns(tsb.TsbridgeWarning, match="does not list: '004'"):
        assert (
            read(long_table().to_csv(index=False), SAMPLES.replace("004,1 h,02\n", ""), only_listed=True).n_obs
            == 3
        )


def test_a_sheet_with_a_row_for_each_lane(read):
    head, *rows = SAMPLES.splitlines()
    adata = read(
        samples=f"{head},lane,note,note\n" + "".join(f"{row},{lane},a,b\n" for lane in range(4) for row in rows)
    )
    assert_clean(adata)
    assert list(adata.obs) == ["time", "subject", "note", "note-1"]


@pytest.mark.parametrize(
    "bam", ["/x/{}.markdup.sorted.bam", "{}Aligned.sortedByCoord.out.bam", "x/{}/Aligned.out.bam"]
)
def test_what_aligners_add_to_a_name_does_not_matter(read, bam):
    assert_clean(read(re.sub(r",(00\d)", lambda found: "," + bam.format(found[1]), MATRIX)))
