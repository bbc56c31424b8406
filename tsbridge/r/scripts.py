"""Where the R code is."""

from pathlib import Path


def package_path() -> Path:
    """The folder of the R package, for ``install.packages(path, repos = NULL, type = "source")``."""
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "r_scripts"
    return in_wheel if in_wheel.is_dir() else package.parent / "r_scripts"
