"""The R package, as R's users install and call it."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import tsbridge as tsb

ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def run(*command, cwd, **variables):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_version_is_that_of_the_python_package():
    assert f"\nVersion: {tsb.__version__}\n" in (tsb.r.package_path() / "DESCRIPTION").read_text()


@pytest.mark.r("testthat", "SummarizedExperiment", "Biobase")
def test_r_cmd_check_is_clean(tmp_path):
    run("R", "CMD", "build", tsb.r.package_path(), cwd=tmp_path)
    (archive,) = tmp_path.glob("*.tar.gz")
    # The check of dependencies stays off the network only if all four standard repositories are local.
    (tmp_path / "src" / "contrib").mkdir(parents=True)
    (tmp_path / "src" / "contrib" / "PACKAGES").touch()
    (tmp_path / "profile.R").write_text(
        'options(repos = sapply(c("CRAN", "BioCsoft", "BioCann", "BioCexp"), function(x) Sys.getenv("EMPTY")))\n'
    )
    offline = {"R_PROFILE_USER": str(tmp_path / "profile.R"), "EMPTY": tmp_path.as_uri()}
    log = run("R", "CMD", "check", "--no-manual", archive, cwd=tmp_path, CI="true", **offline)
    assert "Status: OK" in log, log


@pytest.mark.r("SummarizedExperiment")
def test_r_and_python_share_numbers_and_read_each_others_results(tmp_path):
    adata = tsb.datasets.simulate(60, missed=0.2, groups=["control", "treated"])
    tsb.tl.quadratic(adata)
    tsb.tl.contrasts(adata)
    tsb.write(adata, tmp_path / "python.rds")
    script = """
        install.packages(commandArgs(TRUE), ".", repos = NULL, type = "source", quiet = TRUE)
        library(tsbridge, lib.loc = ".")
        se <- readRDS("python.rds")
        write.csv(ts_results(se, "quadratic", "treated", sort.by = "none"), "quadratic.csv")
        write.csv(ts_results(se, "contrasts", sort.by = "none"), "contrasts.csv")
        saveRDS(ts_growth_curve(se, random = "intercept"), "r.rds")
    """
    run("Rscript", "-e", script, tsb.r.package_path(), cwd=tmp_path)
    seen_in_r = pd.read_csv(tmp_path / "quadratic.csv", index_col=0)
    pd.testing.assert_series_equal(seen_in_r["pval"], tsb.get.results(adata, "quadratic", "treated")["pval"])

    long, expected = pd.read_csv(tmp_path / "contrasts.csv", index_col="ID"), tsb.get.results(adata, "contrasts")
    pd.testing.assert_frame_equal(
        long[expected.columns], expected, check_dtype=False, check_categorical=False, check_names=False
    )

    back = tsb.read(tmp_path / "r.rds")
    tsb.tl.growth_curve(adata, random="intercept")
    for key in ("quadratic", "growth_curve"):
        pd.testing.assert_frame_equal(tsb.get.results(back, key), tsb.get.results(adata, key), check_exact=True)
        pd.testing.assert_frame_equal(*(tsb.get.curves(a, key, genes=["gene1"]) for a in (back, adata)))
