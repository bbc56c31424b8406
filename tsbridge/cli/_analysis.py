"""From the options of a command to its output."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import typer

import tsbridge as tsb
from tsbridge._adata.cell_types import CellTypes, Study, keys_of
from tsbridge._adata.pathways import current_pathways
from tsbridge._blocks.workers import count_workers
from tsbridge._catalogue import CHOICES, METHODS
from tsbridge._errors import TsbridgeError
from tsbridge._steps import OptionsByStep, check_request
from tsbridge.io.results import write_table
from tsbridge.report._summary import summary_text

from ._folder import OutputFolder, Writer

REPORT = "report.html"


@dataclass(frozen=True)
class RunOptions:
    out: Path
    title: str | None
    inputs: Sequence[Path] = ()
    scale: str = "auto"
    methods: Sequence[str] = ()
    params: OptionsByStep = field(default_factory=dict)
    gene_sets: str | None = None
    period: str | None = None
    min_change: float = 0
    n_jobs: int | None = None
    scheduler: str | None = None
    formats: Sequence[str] = ("h5ad",)
    report: bool = True


def read_params(
    path: Path | None, normalize: Mapping[str, object], flags: Mapping[str, object], methods: Sequence[str]
) -> OptionsByStep:
    """The file's options, overridden by those that have a flag of their own. A flag spells None "none"."""
    try:
        params = {} if path is None else json.loads(path.read_bytes())
    except ValueError as error:
        raise TsbridgeError(f"{path} is not valid JSON: {error}.") from None
    check_request((), params)
    for name, value in {**normalize, **flags}.items():
        if value is not None:
            for step in ["normalize"] if name in normalize else _takers(name, methods):
                # A group may well be called "none".
                params.setdefault(step, {})[name] = None if value == "none" and name != "reference" else value
    return params


def _takers(flag: str, methods: Sequence[str]) -> list[str]:
    """If none is part of the run, the first stands for them, and the run says that its options go unused."""
    takers = [name for name, method in METHODS.items() if flag in method.takes]
    return [name for name in takers if not methods or name in methods] or takers[:1]


def analyse(load: Callable[[], Study], request: RunOptions) -> None:
    check_request(request.methods, request.params, period=request.period)
    n_workers = count_workers(request.n_jobs)
    folder = OutputFolder(request.out, request.inputs)
    objects = [f"results.{suffix}" for suffix in request.formats]
    folder.check([*objects, *(f"{method}.tsv" for method in request.methods or CHOICES)])
    with _cluster(request.scheduler):
        adata = load()
        tsb.run(
            adata,
            scale=request.scale,
            methods=request.methods,
            params=request.params,
            gene_sets=request.gene_sets,
            period=request.period,
            min_change=request.min_change,
            n_jobs=request.n_jobs,
        )
        keys = keys_of(adata)
        writers: dict[str, Writer] = {name: partial(tsb.write, adata) for name in objects}
        writers |= _tables(adata, "")
        if request.gene_sets is not None:
            writers |= _tables(_pathways(adata), "pathways_")
        if isinstance(adata, Mapping) and len(left_out := CellTypes.of(adata).left_out_table()):
            writers["left_out.tsv"] = partial(write_table, left_out)
        if request.report:
            writers[REPORT] = partial(tsb.report.write, adata, keys=keys, title=request.title)
        summary = summary_text(adata, keys)
        folder.write(writers, n_workers)
    typer.echo(f"{summary}\n\nWritten to {request.out}: {', '.join(writers)}")


def _tables(study: Study, prefix: str) -> dict[str, Writer]:
    """The run has named the cell types that lack a result."""

    def write(key: str, path: Path) -> None:
        write_table(
            tsb.get.results(CellTypes.of(study).having(key) if isinstance(study, Mapping) else study, key), path
        )

    return {f"{prefix}{key}.tsv": partial(write, key) for key in keys_of(study)}


def _pathways(study: Study) -> Study:
    if not isinstance(study, Mapping):
        return {} if (scores := current_pathways(study)) is None else scores
    return {name: scores for name, own in study.items() if (scores := current_pathways(own)) is not None}


def _cluster(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise TsbridgeError("--scheduler needs Dask: pip install 'dask[array,distributed]'") from None
    try:
        return Client(address)
    except (OSError, ValueError) as error:
        raise TsbridgeError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
