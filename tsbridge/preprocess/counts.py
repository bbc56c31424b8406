"""Which genes have enough reads, and how deep each library really is.

The expression filter is that of Chen, Lun and Smyth (2016); TMM is Robinson and Oshlack's (2010).
Where the `genes` have weights, those are factors for each gene and sample, which divide the counts.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Bools, Floats

MIN_COUNT, MIN_TOTAL = 10, 15
VALUES_PER_BATCH = 10_000_000


def library_sizes(genes: GeneBlocks) -> Floats:
    return genes.map(_sample_sums).sum(axis=0)


def expressed(genes: GeneBlocks, libraries: Floats, smallest_cell: float) -> Bools:
    """Genes with 10 reads, at the median depth, in as many samples as the smallest cell of the design has."""
    needed = min(smallest_cell, 10 + 0.7 * (smallest_cell - 10))
    return genes.map(_expressed, libraries, needed)


def tmm_factors(genes: GeneBlocks, libraries: Floats) -> Floats:
    """Each sample's trimmed mean of log ratios to a typical sample, scaled to a geometric mean of 1."""
    with _by_sample(genes) as counts_of:
        quartiles, breadth = np.array([_profile(counts_of(sample)) for sample in range(len(libraries))]).T
        quartiles /= libraries
        typical = np.argmin(np.abs(quartiles - quartiles.mean())) if np.median(quartiles) else np.argmax(breadth)
        reference = counts_of(int(typical)), libraries[typical]
        logs = np.array(
            [_trimmed_mean_ratio(counts_of(at), size, *reference) for at, size in enumerate(libraries)]
        )
    return np.exp2(logs - logs.mean())


def _sample_sums(counts: Floats, gene_factors: Floats | None) -> Floats:
    return np.nansum(_by_gene(counts, gene_factors), axis=0)[None]


def _expressed(counts: Floats, _: None, libraries: Floats, needed: float) -> Bools:
    enough = counts / libraries[:, None] >= MIN_COUNT / np.median(libraries)
    return (enough.sum(axis=0) >= needed - 1e-8) & (np.nansum(counts, axis=0) >= MIN_TOTAL)


def _by_gene(counts: Floats, gene_factors: Floats | None) -> Floats:
    return (counts if gene_factors is None else counts / gene_factors).T


@contextmanager
def _by_sample(genes: GeneBlocks) -> Iterator[Callable[[int], Floats]]:
    """A function for one sample's counts. Genes come in blocks, so they are turned round in a scratch file."""
    step = max(VALUES_PER_BATCH // genes.matrix.shape[0], 1)
    batches = []
    with SpooledTemporaryFile(8 * VALUES_PER_BATCH) as file:
        for start in range(0, genes.n_genes, step):
            batch = genes.select(slice(start, start + step))
            batches.append((file.tell(), 8 * batch.n_genes))
            file.write(np.ascontiguousarray(batch.map(_by_gene).T).data)

        def counts_of(sample: int) -> Floats:
            parts = []
            for offset, size in batches:
                file.seek(offset + sample * size)
                parts.append(np.frombuffer(file.read(size)))
            return np.concatenate(parts)

        yield counts_of


def _profile(counts: Floats) -> tuple[float, float]:
    counts = counts[~np.isnan(counts)]
    return float(np.quantile(counts, 0.75)), np.sqrt(counts).sum()


def _trimmed_mean_ratio(counts: Floats, library: float, reference: Floats, reference_library: float) -> float:
    both = (counts > 0) & (reference > 0)
    if not both.any():
        return 0.0
    counts, reference = counts[both], reference[both]
    share, reference_share = counts / library, reference / reference_library
    ratio = np.log2(share / reference_share)
    kept = _middle(ratio, 0.3) & _middle(np.log2(share) + np.log2(reference_share), 0.05)
    variance = ((1 - share) / counts + (1 - reference_share) / reference)[kept]
    if not variance.size or not variance.all():
        return 0.0
    return float(np.average(ratio[kept], weights=1 / variance))


def _middle(values: Floats, trim: float) -> Bools:
    """What is left when a share is trimmed from each end. Tied values stay or go by their mean rank."""
    ordered = np.sort(values)
    cut = int(len(values) * trim)
    inside = np.ones(len(values), dtype=bool)
    for edge, beyond in ((ordered[cut], np.less), (ordered[-1 - cut], np.greater)):
        outer, tied = beyond(values, edge), values == edge
        if np.count_nonzero(outer) + (np.count_nonzero(tied) - 1) / 2 < cut:
            outer |= tied
        inside &= ~outer
    return inside
