"""Whole processes, as a user waits for them."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import DATA, TSBRIDGE, Row, time_command


def rows(quick: bool) -> Iterator[Row]:
    ours, peer = (
        time_command(*command, repeats=3)[0]
        for command in ((*TSBRIDGE, "--help"), (sys.executable, "-c", "import anndata"))
    )
    yield Row("tsbridge --help", ours, "import anndata", peer, 1 / 1.2)
    if not quick:
        with tempfile.TemporaryDirectory() as folder:
            yield from _cohort(Path(folder))


def _cohort(folder: Path) -> Iterator[Row]:
    expression, samples = (DATA / "cll_bcr" / name for name in ("expression.tsv.gz", "samples.tsv"))
    design = ("--time", "time", "--subject", "subject", "--group", "group")
    command = (*TSBRIDGE, "run", expression, "--samples", samples, *design, "--out", folder / "out")
    first, first_peak = time_command(*command, NUMBA_CACHE_DIR=str(folder / "compiled"))
    later, peak = time_command(*command, repeats=3, NUMBA_CACHE_DIR=str(folder / "compiled"))
    script = Path(__file__).with_name("limma_workflow.R")
    peer = time_command("Rscript", script, expression, samples, folder / "R.tsv")[0]
    written = sum(file.stat().st_size for file in (folder / "out").iterdir()) / 1e6
    work = f"tsbridge run on cll_bcr, with the report, writing {written:.0f} MB"
    yield Row(work, later, "limma with duplicateCorrelation", peer, 10, peak)
    yield Row("the same, with nothing compiled yet", first, "a later run", later, 1 / 2, first_peak)
