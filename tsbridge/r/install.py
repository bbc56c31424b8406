"""What to run when R, rpy2 or an R package is missing or does not match the rest."""

import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tsbridge._errors import TsbridgeError

_BIOCONDUCTOR = ("Biobase", "SummarizedExperiment", "SingleCellExperiment")


class SetupError(TsbridgeError):
    """Software that is missing or broken, with the commands that mend it."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem, remedy)
        self.problem, self.remedy = problem, remedy

    def __str__(self) -> str:
        return f"{self.problem} To mend it, run:\n{self.remedy}"


def r_version() -> tuple[int, ...]:
    """The version of the R that rpy2 would use: that of R_HOME, or else of the PATH."""
    home = os.environ.get("R_HOME")
    program = shutil.which("R", path=str(Path(home) / "bin") if home else None)
    if program is None and home:
        raise SetupError(f"R_HOME is {home}, which holds no R.", "unset R_HOME")
    banner = subprocess.run([program, "--version"], capture_output=True, text=True) if program else None
    found = banner and re.search(r"R version (\d+)\.(\d+)\.(\d+)", banner.stdout + banner.stderr)
    if not found:
        raise SetupError(
            f"{program} does not start." if program else "R is not on the PATH.",
            "sudo apt install r-base-dev r-cran-lme4  # Debian, Ubuntu\n"
            "conda install -c conda-forge r-base r-lme4 rpy2  # or, in a conda environment",
        )
    return tuple(map(int, found.groups()))


def rpy2_error(cause: BaseException) -> SetupError:
    """Why rpy2 did not start, and the release of it that suits this R."""
    version = r_version()
    # rpy2 is compiled against one R, so a cached build will not do.
    remedy = pip_command("install", "--no-cache-dir", "rpy2>=3.6" if version >= (4, 5) else "rpy2==3.5.17")
    try:
        problem = (
            f"rpy2 {importlib.metadata.version('rpy2')} does not work with R {'.'.join(map(str, version))} "
            f"({str(cause).strip() or type(cause).__name__})."
        )
    except importlib.metadata.PackageNotFoundError:
        return SetupError("rpy2 is not installed.", remedy)
    # rpy2 3.6 is three distributions, and the two that a downgrade leaves behind would hide 3.5's modules.
    removal = pip_command("uninstall", "-y", "rpy2", "rpy2-rinterface", "rpy2-robjects")
    return SetupError(problem, f"{removal} && {remedy}")


def pip_command(*arguments: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", *arguments])


def r_package_error(package: str, cause: str) -> SetupError:
    install = f'install.packages("{package}", type = "source")'
    if package in _BIOCONDUCTOR:
        install = f'install.packages("BiocManager"); BiocManager::install("{package}")'
    return SetupError(
        f"The R package {package} does not work ({cause}).",
        f"Rscript -e 'chooseCRANmirror(FALSE, 1); {install}'\n"
        f"sudo apt install r-{'bioc' if package in _BIOCONDUCTOR else 'cran'}-{package.lower()}"
        "  # or, on Debian and Ubuntu",
    )
