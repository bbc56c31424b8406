"""Markers and fixtures for what a checkout may lack: R, rpy2 and the real data."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

DATA = Path(os.environ.get("TSBRIDGE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def unavailable(reason):
    """Skip visibly, except in CI, where everything must be there."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@functools.cache
def succeeds(*command):
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0


def pytest_runtest_setup(item):
    for marker in item.iter_markers("r"):
        check = "for (name in commandArgs(TRUE)) find.package(name)"
        if not succeeds("Rscript", "-e", check, *marker.args):
            unavailable(f"needs R with {', '.join(marker.args) or 'its base packages'}")
    if item.get_closest_marker("rpy2") and not succeeds(sys.executable, "-c", "import rpy2.robjects"):
        unavailable("needs rpy2")


@pytest.fixture(scope="session")
def data_dir():
    if not DATA.is_dir():
        unavailable("needs the real data sets; set TSBRIDGE_TEST_DATA to their folder")
    return DATA
