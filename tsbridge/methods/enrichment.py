"""Over-representation of terms in lists of genes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from tsbridge._compile import kernel
from tsbridge._types import Bools, Floats, Ints


@dataclass(frozen=True)
class Enrichment:
    """Lists x terms."""

    n_hits: Ints
    pval: Floats
    n_list: Ints
    listed: sparse.csr_array
    """Lists x genes."""


@dataclass(frozen=True)
class Background:
    """The tested genes that have a term, each once however many rows of the data measure it."""

    gene_of_row: Ints
    """-1 for a row outside the background."""
    members: sparse.csr_array
    """Genes x terms."""
    terms: Ints
    """The positions of these terms among all."""
    n_term: Ints
    size: int

    @classmethod
    def of(cls, members: sparse.csr_array, gene_of_row: Ints, tested: Bools, sizes: tuple[int, float]) -> Self:
        """Only terms with a number of background genes within `sizes` are tested."""
        gene_of_row = np.where(tested, gene_of_row, -1)
        inside = np.bincount(gene_of_row[gene_of_row >= 0], minlength=members.shape[0]) > 0
        n_term = inside.astype(np.intp) @ members
        terms = np.flatnonzero((n_term >= sizes[0]) & (n_term <= sizes[1]))
        return cls(gene_of_row, members[:, terms], terms, n_term[terms], int(inside.sum()))

    def test(self, labels: Ints, n_labels: int, *, ease: bool) -> Enrichment:
        """`labels` gives each row's list, or -1. EASE takes one hit out of the list, and so one draw."""
        rows = (labels >= 0) & (self.gene_of_row >= 0)
        pairs = (np.ones(rows.sum(), dtype=bool), (labels[rows], self.gene_of_row[rows]))
        listed = sparse.csr_array(pairs, shape=(n_labels, self.members.shape[0])).astype(np.intp)
        n_hits, n_list = (listed @ self.members).toarray(), listed.sum(axis=1)
        pval = hypergeometric_tail(n_hits - ease, n_list[:, None] - ease, self.n_term, self.size)
        return Enrichment(n_hits, pval, n_list, listed)


def hypergeometric_tail(hits: Ints, draws: Ints, marked: Ints, total: int) -> Floats:
    """P(X >= hits) for `draws` from `total`, of which `marked` count."""
    counts = np.array(np.broadcast_arrays(hits, draws, marked), dtype=np.float64)
    tail = np.empty(counts.shape[1:])
    _fill_tails(counts.reshape(3, -1), float(total), tail.reshape(-1))
    return tail


@kernel
def _log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@kernel
def _fill_tails(counts: Floats, total: float, tail: Floats) -> None:
    for at in range(len(tail)):
        k, draws, marked = counts[0, at], counts[1, at], counts[2, at]
        if k <= max(0, draws + marked - total):
            tail[at] = 1.0
            continue
        # Terms must fall from the first, so below the mean it is the misses that are counted.
        common = k * total < draws * marked
        if common:
            k, marked = draws - k + 1, total - marked
        term = math.exp(
            _log_choose(marked, k) + _log_choose(total - marked, draws - k) - _log_choose(total, draws)
        )
        summed = 0.0
        while term > 1e-17 * summed:
            summed += term
            term *= (marked - k) * (draws - k) / ((k + 1) * (total - marked - draws + k + 1))
            k += 1
        tail[at] = 1 - summed if common else min(max(summed, 1e-300), 1.0)
