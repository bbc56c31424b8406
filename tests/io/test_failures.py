"""Saving over the source, a full disk, too little memory and a killed run lose nothing."""

import errno
import pickle
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pytest
from scipy import sparse

import tsbridge as tsb
from tsbridge._files import replacing
from tsbridge.cli._folder import OutputFolder

ZARR_NOTES = "ignore:Writing zarr v2|.*[Cc]onsolidated metadata|.*autosharding"


@pytest.fixture
def study():
    adata = tsb.datasets.simulate(30, n_subjects=3)
    adata.X = 2**adata.X
    return adata


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize(
    "opener", [lambda path: tsb.read(path, backed=True), lambda path: anndata.read_h5ad(path, "r")]
)
def test_a_backed_study_can_be_saved_over_its_file(study, tmp_path, opener, form):
    path, values = tmp_path / "study.h5ad", study.X
    study.X = form(values)
    tsb.write(study, path)
    backed = opener(path)
    for adata in (backed, study):
        tsb.pp.normalize(adata, scale="linear")
    with pytest.raises(OSError, match="already open"):
        backed.write_h5ad(path)
    for _ in range(2):
        tsb.write(backed, path)
        saved = tsb.read(path)
        np.testing.assert_allclose([backed.X.compute(), saved.X], [study.X, study.X])
        (original,) = saved.layers
        np.testing.assert_array_equal(saved.to_df(original), values)
    with pytest.raises(tsb.TsbridgeError, match="has changed"):  # as on a worker, which opens the file anew
        pickle.loads(pickle.dumps(backed.X)).compute()


@pytest.mark.filterwarnings(ZARR_NOTES)
def test_a_backed_zarr_store_is_not_emptied_or_mistaken(study, tmp_path):
    study.write_zarr(path := tmp_path / "study.zarr")
    backed = tsb.read(path, backed=True)
    with pytest.raises(tsb.TsbridgeError, match="another name"):
        backed.write_zarr(path)
    backed.write_zarr(tmp_path / "copy.zarr")
    np.testing.assert_array_equal([tsb.read(path).X, tsb.read(tmp_path / "copy.zarr").X], [study.X, study.X])
    study[::-1].copy().write_zarr(path)
    with pytest.raises(tsb.TsbridgeError, match="has changed"):
        backed.X.compute()


FULL_DISK = """
import resource, signal, tsbridge as tsb
from tsbridge._adata.slots import result_record
adata = tsb.datasets.simulate(3000)
adata.uns["enrich"] = result_record("enrich", {}, table=adata.to_df().T.iloc[:, :9])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for size in (1_000, 100_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
    for name in ("x.h5ad", "x.rds", "x.xlsx"):
        try:
            tsb.write(adata, name)
        except tsb.TsbridgeError as error:
            print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_a_full_disk_is_one_line(tmp_path):
    done = subprocess.run([sys.executable, "-B", "-c", FULL_DISK], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert (
        done.stdout.splitlines()
        == [f"Cannot write x.{end}: File too large." for end in ("h5ad", "rds", "xlsx")] * 2
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "reader"), [("x.h5ad", "anndata.read_h5ad"), ("x.rds", "tsbridge.r.unserialize._Reader.numbers")]
)
def test_a_file_too_large_for_memory_is_not_called_damaged(study, tmp_path, monkeypatch, name, reader):
    tsb.write(study, tmp_path / name)
    monkeypatch.setattr(reader, lambda *_: np.empty(2**59))
    with pytest.raises(tsb.TsbridgeError, match="not enough memory"):
        tsb.read(tmp_path / name)


@pytest.mark.parametrize("locked", ["a.tsv", "b.xlsx", "c.html"])
def test_a_locked_file_leaves_the_earlier_results_whole(tmp_path, monkeypatch, locked):
    def run(text):
        names = ["a.tsv", "b.xlsx", "c.html"]
        OutputFolder(tmp_path, []).write(dict.fromkeys(names, lambda path: path.write_text(text)), 1)

    def replace(source, target):
        if tmp_path / locked in (source, target):
            raise PermissionError(errno.EACCES, "Access is denied")
        return source.rename(target)

    run("old")
    (tmp_path / "a.tsv").write_text("edited")
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(OSError, match=f"Cannot replace {locked}"):
        run("new")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before


def test_what_a_killed_run_left_is_removed_and_a_live_one_is_spared(tmp_path):
    code = "import os, pathlib, tsbridge._files as f\n"
    code += "with f.replacing(pathlib.Path('a')) as x: x.touch(); os._exit(0)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert len(list(tmp_path.iterdir())) == 1
    with replacing(tmp_path / "b") as outer:
        outer.touch()
        with replacing(tmp_path / "c") as inner:
            inner.touch()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "c"]
