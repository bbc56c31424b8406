"""Run the vignettes, each in a scratch folder, and fail on any error."""

import argparse
import base64
import io
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image


def run_notebook(path: Path, folder: str, save: bool) -> None:
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
    # The inline backend keeps the figures, whatever the shell has chosen.
    client.execute(cwd=folder, env={name: value for name, value in os.environ.items() if name != "MPLBACKEND"})
    if save:
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.outputs = [output for output in map(tidy, cell.outputs) if output.get("text") != ""]
        nbformat.write(notebook, path)


def run_r_markdown(path: Path, folder: str, save: bool) -> None:
    """Knitting writes the Markdown and its figures beside the source."""
    source = path if save else Path(shutil.copy(path, folder))
    knit = "invisible(knitr::knit(commandArgs(TRUE), quiet = TRUE))"
    subprocess.run(["Rscript", "-e", knit, source.name], cwd=source.parent, check=True)


def tidy(output: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Drop the kernel's paths and its want of widgets from warnings, and shrink pictures to a palette."""
    if output.get("name") == "stderr":
        output.text = re.sub(r".*IProgress not found.*\n.*\n", "", output.text)
        output.text = re.sub(r"^\S+:\d+: (\w+Warning: .*\n)(  .*\n)?", r"\1", output.text, flags=re.MULTILINE)
    if "image/png" in output.get("data", {}):
        picture, small = Image.open(io.BytesIO(base64.b64decode(output.data["image/png"]))), io.BytesIO()
        picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(small, "png", optimize=True)
        output.data["image/png"] = base64.b64encode(small.getvalue()).decode()
    return output


def main() -> None:
    runners = {".ipynb": run_notebook, ".Rmd": run_r_markdown}
    every = sorted(path for path in Path(__file__).parent.iterdir() if path.suffix in runners)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vignettes", nargs="*", type=Path, default=every, help="by default, all")
    parser.add_argument("--save", action="store_true", help="store the new output")
    arguments = parser.parse_args()
    for path in arguments.vignettes:
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            runners[path.suffix](path, folder, arguments.save)
        print(f"{path.name}: {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
