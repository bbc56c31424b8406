"""A samples x genes matrix, visited in blocks of genes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse
from tqdm import tqdm

from tsbridge._types import Bools, Floats, Ints, Matrix

from .per_gene import PerGene, concatenate, take
from .source import by_columns, read_block
from .workers import count_workers, run_jobs

T = TypeVar("T")

VALUES_PER_BLOCK = 250_000
SUMMARIES_PER_BLOCK = 4000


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

    def select(self, genes: slice | Ints | Bools) -> Self:
        """Keep some genes: a slice, a mask or rising positions."""
        return replace(self, columns=self.columns[genes])

    def samples(self, kept: Bools) -> Self:
        """Keep some of the samples that `read` returns."""
        if self.replicates is not None:
            return replace(self, replicates=self.replicates[np.flatnonzero(kept)])
        return replace(self, rows=np.flatnonzero(kept) if self.rows is None else self.rows[kept])

    def read(self) -> tuple[Floats, Floats | None]:
        """All values and weights, samples x genes. A value of zero or missing weight is missing."""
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
        n_rows = self.matrix.shape[0] if self.rows is None else len(self.rows)
        size = block_size or max(VALUES_PER_BLOCK // max(n_rows, 1), 50)
        spans = [slice(start, start + size) for start in range(0, max(self.n_genes, 1), size)]

        def jobs() -> Iterator[Callable[[], T]]:
            for span in spans:
                block = self.select(span)
                yield partial(_apply, function, block._loaded() if processes else block, _cut(args, span))

        n_workers = min(count_workers(self.n_jobs), len(spans))
        parts = []
        # disable=None shows the bar on a terminal only.
        with tqdm(
            total=self.n_genes, desc=label, unit="gene", delay=1, leave=False, disable=None if label else True
        ) as bar:
            for span, part in zip(spans, run_jobs(jobs(), n_workers, processes=processes), strict=True):
                parts.append(part)
                bar.update(len(self.columns[span]))
        return concatenate(parts)

    def map_summaries(self, function: Callable[..., T], *args: Any) -> T:
        """Call `function(*args)` on blocks of the `PerGene` arguments alone, without reading the matrix."""
        n_genes = self.n_genes
        spans = [slice(at, at + SUMMARIES_PER_BLOCK) for at in range(0, max(n_genes, 1), SUMMARIES_PER_BLOCK)]
        jobs = (partial(function, *_cut(args, span)) for span in spans)
        return concatenate(list(run_jobs(jobs, min(count_workers(self.n_jobs), len(spans)), processes=False)))

    def _loaded(self) -> Self:
        """Only this block's values, so that the whole matrix is not sent to another process."""
        return self.of(*self.read())


def _apply(function: Callable[..., T], block: GeneBlocks, args: list[Any]) -> T:
    return function(*block.read(), *args)


def _cut(args: tuple[Any, ...], span: slice) -> list[Any]:
    return [take(arg.values, span) if isinstance(arg, PerGene) else arg for arg in args]
