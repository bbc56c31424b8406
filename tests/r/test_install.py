"""The commands that are offered when R, rpy2 or an R package is missing or mismatched."""

import importlib.metadata
import os
import subprocess
import sys

import pytest

from tsbridge._doctor import diagnose
from tsbridge.r import install, session


@pytest.fixture
def fresh_session(monkeypatch):
    """As if R had not been started in this process."""
    for name in ("_start", "require_package"):
        monkeypatch.setattr(session, name, getattr(session, name).__wrapped__)


def pretend_r(folder, monkeypatch, version):
    (folder / "bin").mkdir()
    (folder / "bin" / "R").write_text(f"#!/bin/sh\necho 'R version {version} (2022-11-10)'\n")
    (folder / "bin" / "R").chmod(0o755)
    monkeypatch.setenv("R_HOME", str(folder))


def test_without_r_the_python_backends_work_and_the_remedy_is_given_once(fresh_session, monkeypatch, tmp_path):
    monkeypatch.delenv("R_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    findings = diagnose()
    assert [finding.name for finding in findings if finding.works] == ["backend batched", "backend statsmodels"]
    (mendable,) = (finding for finding in findings if finding.remedy)
    assert mendable.name == "backend lme4" and "apt install r-base-dev r-cran-lme4" in mendable.remedy


def test_a_wrong_r_home_is_named(fresh_session, monkeypatch, tmp_path):
    monkeypatch.setenv("R_HOME", str(tmp_path))
    with pytest.raises(install.SetupError, match="unset R_HOME"):
        session.require_package("lme4")


@pytest.mark.skipif(os.name == "nt", reason="needs a shell script")
@pytest.mark.parametrize(("version", "wanted"), [("4.2.2", "rpy2==3.5.17"), ("4.5.1", "'rpy2>=3.6'")])
def test_the_release_of_rpy2_suits_r(fresh_session, monkeypatch, tmp_path, version, wanted):
    pretend_r(tmp_path, monkeypatch, version)
    monkeypatch.setitem(sys.modules, "rpy2", None)
    monkeypatch.setattr(importlib.metadata, "version", lambda _: "9.9")
    with pytest.raises(install.SetupError, match=f"rpy2 9.9 does not work with R {version}") as caught:
        session.require_package("lme4")
    assert caught.value.remedy.endswith(wanted)


@pytest.mark.rpy2
@pytest.mark.r("lme4")
def test_r_packages():
    assert session.require_package("lme4")[0].isdigit()
    with pytest.raises(install.SetupError, match=r'no package called(.|\n)*install.packages\("absent"'):
        session.require_package("absent")


def test_finding_the_r_package_imports_nothing_scientific():
    code = "import sys, tsbridge._doctor as d, tsbridge; tsbridge.r.package_path(); print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.rpy2
def test_processes_started_after_r_run_the_same_python():
    code = """if True:
        import os, subprocess, sys
        from tsbridge.r.session import require_package
        before = os.environ.get("LD_LIBRARY_PATH")
        require_package("stats")
        assert os.environ.get("LD_LIBRARY_PATH") == before
        subprocess.run([sys.executable, "-c", "import sys; print(sys.version)"])
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == sys.version
