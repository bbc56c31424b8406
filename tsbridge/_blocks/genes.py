"""A samples x genes matrix, visited in blocks of genes."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse
from tqdm import tqdm

from tsbridge._types import Bools, Floats, Ints, Matrix

from .per_gene import PerGene, concatenate, take
from .source import VALUES_PER_READ, by_columns, cut_columns, in_memory, is_in_memory, is_on_cluster, read_block
from .workers import Job, count_workers, current_client, run_in_processes, run_in_threads, run_on_cluster

T = TypeVar("T")

VALUES_PER_BLOCK, SUMMARIES_PER_BLOCK = 250_000, 8000
ENOUGH_BLOCKS, MOST_GROWTH = 12, 4
"""Past this many, blocks grow up to this many times: threads wait for the GIL less in fewer, longer steps."""


@dataclass(frozen=True)
class GeneBlocks:
    """Chosen samples and genes of a matrix, with optional precision weights of the same shape.

    Blocks depend on the shape alone, never on the number of workers, so neither do results.
    """

    matrix: Matrix
    weights: Matrix | None
    columns: Ints
    rows: Ints | None = None
    replicates: sparse.csr_array | None = None
    """Samples x `rows` indicator of the technical replicates to average."""
    n_jobs: int | None = None

    @classmethod
    def of(cls, matrix: Matrix, weights: Matrix | None = None, *, n_jobs: int | None = None) -> Self:
        return cls(by_columns(matrix), by_columns(weights), np.arange(matrix.shape[1]), n_jobs=n_jobs)

    @property
    def n_genes(self) -> int:
        return len(self.columns)

    def block_size(self, least: int = 50) -> int:
        n_rows = self.matrix.shape[0] if self.rows is None else len(self.rows)
        return _grown(max(VALUES_PER_BLOCK // max(n_rows, 1), least), self.n_genes)

    def select(self, genes: slice | Ints | Bools) -> Self:
        """Keep some genes: a slice, a mask or rising positions."""
        return replace(self, columns=self.columns[genes])

    def select_any(self, genes: Ints) -> tuple[Self, Ints]:
        """For positions in any order, even repeated: the distinct genes, and where each position is among them."""
        rising, position = np.unique(genes, return_inverse=True)
        return self.select(rising), position

    def samples(self, kept: Bools) -> Self:
        """Keep some of the samples that `read` returns."""
        if self.replicates is not None:
            return replace(self, replicates=self.replicates[np.flatnonzero(kept)])
        return replace(self, rows=np.flatnonzero(kept) if self.rows is None else self.rows[kept])

    def read(self) -> tuple[Floats, Floats | None]:
        """All values and weights, samples x genes. A value of zero or missing weight is missing."""
        if (is_on_cluster(self.matrix) or is_on_cluster(self.weights)) and current_client() is not None:
            return self.loaded().read()
        values = read_block(self.matrix, self.rows, self.columns)
        weights = None if self.weights is None else read_block(self.weights, self.rows, self.columns)
        if weights is not None:
            values[~(weights > 0)] = np.nan
        if self.replicates is None:
            return values, weights
        seen = ~np.isnan(values)
        share = seen.astype(np.float64) if weights is None else np.where(seen, weights, 0)
        total = self.replicates @ share
        with np.errstate(invalid="ignore"):
            means = self.replicates @ np.where(seen, values * share, 0) / total
            # Technical replicates share their biological noise, so their weights do not add up.
            return means, None if weights is None else total / (self.replicates @ seen.astype(np.float64))

    def loaded(self) -> Self:
        """The same genes in memory, for work that goes over them many times."""
        values, weights = self.map(_by_gene)
        return self.of(values.T, None if weights is None else weights.T, n_jobs=self.n_jobs)

    def map(
        self,
        function: Callable[..., T],
        *args: Any,
        label: str | None = None,
        block_size: int | None = None,
        processes: bool = False,
    ) -> T:
        """Call `function(values, weights, *args)` on each block and join the per-gene results.

        `function` must pickle and must accept a block of no genes. An argument wrapped in `PerGene` is
        cut to the block. `label` names a progress bar. `processes` is for work that holds the GIL or R.
        """
        size = block_size or self.block_size()
        # A file is read for several blocks at once, unless a block is slow enough to be worth a job.
        at_once = 1 if is_in_memory(self.matrix) or processes else VALUES_PER_READ // (size * self.matrix.shape[0])
        spans = _spans(self.n_genes, size * max(at_once, 1))
        n_workers, client = min(count_workers(self.n_jobs), len(spans)), current_client()
        jobs = (self.select(span)._job(function, _cut(args, span), size) for span in spans)
        if client is not None:
            results = run_on_cluster(jobs, client)
        else:
            results = (run_in_processes if processes else run_in_threads)(jobs, n_workers)
        parts = []
        # disable=None shows the bar on a terminal only.
        quiet = None if label and len(spans) > 1 else True
        bar = tqdm(total=self.n_genes, desc=label, unit="gene", delay=1, leave=False, disable=quiet)
        with bar, closing(results):
            for span, part in zip(spans, results, strict=True):
                parts.append(part)
                bar.update(len(self.columns[span]))
        return concatenate(parts)

    def map_summaries(self, function: Callable[..., T], *args: Any) -> T:
        """Call `function(*args)` on blocks of the `PerGene` arguments alone, without reading the matrix."""
        spans = _spans(self.n_genes, _grown(SUMMARIES_PER_BLOCK, self.n_genes))
        return concatenate(self.in_threads([(function, _unmarked(_cut(args, span))) for span in spans]))

    def in_threads(self, jobs: Sequence[Job[T]]) -> list[T]:
        """For work on what is already in this process's memory."""
        return list(run_in_threads(jobs, min(count_workers(self.n_jobs), len(jobs))))

    def _job(self, function: Callable[..., T], args: tuple[Any, ...], size: int) -> Job[T]:
        """A job holds only its own columns, so it is cheap to send. Those of a Dask array are not yet read."""
        matrix, weights = (
            None if m is None else cut_columns(m, self.columns) for m in (self.matrix, self.weights)
        )
        return _apply, (matrix, weights, replace(self, matrix=None, weights=None), function, args, size)


def _apply(
    matrix: Matrix,
    weights: Matrix | None,
    like: GeneBlocks,
    function: Callable[..., T],
    args: tuple[Any, ...],
    size: int,
) -> T:
    own = replace(like, matrix=in_memory(matrix), weights=in_memory(weights), columns=np.arange(like.n_genes))
    spans = _spans(own.n_genes, size)
    return concatenate([function(*own.select(span).read(), *_unmarked(_cut(args, span))) for span in spans])


def _by_gene(values: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
    return values.T, None if weights is None else weights.T


def _grown(size: int, n_genes: int) -> int:
    return int(np.clip(-(-n_genes // ENOUGH_BLOCKS), size, MOST_GROWTH * size))


def _spans(n_genes: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, max(n_genes, 1), size)]


def _cut(args: tuple[Any, ...], span: slice) -> tuple[Any, ...]:
    return tuple(PerGene(take(arg.values, span)) if isinstance(arg, PerGene) else arg for arg in args)


def _unmarked(args: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(arg.values if isinstance(arg, PerGene) else arg for arg in args)
