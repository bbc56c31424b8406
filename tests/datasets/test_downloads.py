import gzip
import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import tsbridge as tsb
from tsbridge._adata.courses import read_courses
from tsbridge.datasets._cache import PinnedFile

GDS = gzip.compress(b"^DATASET = GDS1\nID_REF\tIDENTIFIER\tGSM1\tGSM2\np\tIL2\t1\t2\n")
SERIES = gzip.compress(
    b"!Series_title\tx\n!Sample_geo_accession\tGSM1\tGSM2\n!series_matrix_table_begin\n"
    b"ID_REF\tGSM1\tGSM2\np\t1\t2\n!series_matrix_table_end\n"
)


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """Paths and their contents on a loopback server, which stands in for every host."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = files.get(self.path, 404)
            answer = answer.pop(0) if isinstance(answer, list) else answer
            self.send_response(answer if isinstance(answer, int) else 200)
            self.end_headers()
            self.wfile.write(b"" if isinstance(answer, int) else answer)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for constant in ("tsbridge.datasets._geo.GEO", "tsbridge.datasets._cache.GITHUB"):
            monkeypatch.setattr(constant, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TSBRIDGE_CACHE", str(tmp_path))
        yield files
        server.shutdown()


@pytest.mark.parametrize(
    ("accession", "platform", "path", "content"),
    [
        ("gds507", None, "/datasets/GDSnnn/GDS507/soft/GDS507_full.soft.gz", GDS),
        ("GDS1001", None, "/datasets/GDS1nnn/GDS1001/soft/GDS1001_full.soft.gz", GDS),
        ("GSE9", None, "/series/GSEnnn/GSE9/matrix/GSE9_series_matrix.txt.gz", SERIES),
        ("GSE39411", "GPL570", "/series/GSE39nnn/GSE39411/matrix/GSE39411-GPL570_series_matrix.txt.gz", SERIES),
    ],
    ids=range(4),
)
def test_geo_downloads_once(served, accession, platform, path, content):
    served[path] = content
    for _ in range(2):
        assert tsb.datasets.geo(accession, platform=platform).X.tolist() == [[1], [2]]
        served.clear()


@pytest.mark.parametrize("content", [GDS[:-5], b"", b"<html>Busy</html>", None], ids=range(4))
def test_a_broken_download_leaves_nothing(served, tmp_path, content):
    if content is not None:
        served["/datasets/GDSnnn/GDS1/soft/GDS1_full.soft.gz"] = content
    with pytest.raises(tsb.TsbridgeError, match=r"(?s)Cannot download.*TSBRIDGE_CACHE"):
        tsb.datasets.geo("GDS1")
    assert not list(tmp_path.iterdir())


def test_a_passing_fault_is_tried_again_and_an_absent_file_is_not(served):
    answers = served["/datasets/GDSnnn/GDS1/soft/GDS1_full.soft.gz"] = [404, 429, 503, GDS[:-5], GDS]
    with pytest.raises(tsb.TsbridgeError, match="404"):
        tsb.datasets.geo("GDS1")
    assert len(answers) == 4
    assert tsb.datasets.geo("GDS1").X.tolist() == [[1], [2]]


def test_checksums(served, tmp_path):
    pinned = PinnedFile("a/b", "c", "data/x.rda", hashlib.sha256(b"right").hexdigest())
    served["/a/b/c/data/x.rda"] = b"wrong"
    with pytest.raises(tsb.TsbridgeError, match="SHA256"):
        pinned.fetch()
    assert not list(tmp_path.iterdir())
    served["/a/b/c/data/x.rda"] = b"right"
    assert pinned.fetch().read_bytes() == b"right"


@pytest.mark.parametrize("accession", ["GSM1", "../GDS1", ""])
def test_only_data_sets_and_series(accession):
    with pytest.raises(tsb.TsbridgeError, match="not a GEO data set or series"):
        tsb.datasets.geo(accession)


@pytest.mark.parametrize(
    ("name", "folder", "design"),
    [
        ("tcell_activation", "tcell_rnaseq", {"subject": "subject", "group": "group", "baseline": "Initiation"}),
        ("cll_bcr", "cll_bcr", {"subject": "subject", "group": "group"}),
        ("mcf7_estradiol", "mcf7_estradiol", {"technical": "specimen", "independent": True}),
        ("liver_circadian", "liver_circadian_hfd", {"group": "group"}),
        ("pig_lps", "pig_lps_rnaseq", {"subject": "subject", "group": "group"}),
        ("preeclampsia", "preeclampsia_somascan", {"subject": "subject", "group": "group"}),
    ],
)
def test_named_sets_from_a_seeded_cache(data_dir, tmp_path, name, folder, design):
    folder = data_dir / folder
    for file in (folder / "original").iterdir():
        shutil.copy(file, tmp_path)
    adata = getattr(tsb.datasets, name)()
    expected = tsb.read(folder / "expression.tsv.gz", folder / "samples.tsv", time="time", **design)
    # That one table was saved with six significant digits, and the original has seven.
    values = np.char.mod("%.6g", adata.X).astype(float) if name == "preeclampsia" else adata.X
    np.testing.assert_allclose(values, expected.X, rtol=1e-12)
    if name == "preeclampsia":  # the table's names are an ID and then the symbols
        assert list(adata.var_names) == list(expected.var_names.str[:8])
        assert list(expected.var_names[adata.var["symbol"] == "PGF"]) == ["SL002640_PGF"]
    for ours, theirs in zip(read_courses(adata), read_courses(expected), strict=True):
        assert (ours.group, list(ours.names)) == (theirs.group, list(theirs.names))
        np.testing.assert_array_equal(ours.layout.time, theirs.layout.time)
        np.testing.assert_array_equal(ours.subjects, theirs.subjects)
