"""k-means and average linkage on unit vectors, held as times x genes so that loops run along the genes."""

import numpy as np

from tsbridge._compile import kernel
from tsbridge._types import Floats, Ints

MAX_ITERATIONS = 300


@kernel
def _correlate(columns: Floats, size: int, centre: Floats, out: Floats) -> None:
    for gene in range(size):
        out[gene] = 0.0
    for time in range(len(centre)):
        value = centre[time]
        for gene in range(size):
            out[gene] += value * columns[time, gene]


@kernel
def _seed(columns: Floats, chances: Floats, centres: Floats) -> None:
    """k-means++: each centre is a gene, drawn in proportion to its distance from the centres before."""
    n_genes = columns.shape[1]
    distance, along = np.full(n_genes, 2.0), np.empty(n_genes)
    for turn in range(len(chances)):
        left, chosen = 0.0, 0
        for gene in range(n_genes):
            left += chances[turn] * distance[gene]
        while chosen < n_genes - 1 and left >= distance[chosen]:
            left, chosen = left - distance[chosen], chosen + 1
        for time in range(len(columns)):
            centres[turn, time] = columns[time, chosen]
        _correlate(columns, n_genes, centres[turn], along)
        for gene in range(n_genes):
            distance[gene] = min(distance[gene], 1 - along[gene])


@kernel
def refine(columns: Floats, chances: Floats, centres: Floats, labels: Ints) -> float:
    """Lloyd's algorithm from `centres`, or from those that `chances` draw. Returns the sum of correlations."""
    n_times, n_genes = columns.shape
    _seed(columns, chances, centres)
    sums, along, top = np.zeros(centres.shape), np.empty(n_genes), np.empty(n_genes)
    nearest, cohesion = np.empty(n_genes, dtype=np.intp), 0.0
    for iteration in range(MAX_ITERATIONS):
        top.fill(-np.inf)
        for centre in range(len(centres)):
            _correlate(columns, n_genes, centres[centre], along)
            for gene in range(n_genes):
                closer = along[gene] > top[gene] + 1e-12
                top[gene], nearest[gene] = (
                    along[gene] if closer else top[gene],
                    centre if closer else nearest[gene],
                )
        n_moved = 0
        for gene in range(n_genes):
            if iteration == 0 or nearest[gene] != labels[gene]:
                for time in range(n_times):
                    sums[nearest[gene], time] += columns[time, gene]
                    if iteration:
                        sums[labels[gene], time] -= columns[time, gene]
                labels[gene], n_moved = nearest[gene], n_moved + 1
        if not n_moved:
            break
        cohesion = 0.0
        for centre in range(len(centres)):
            square = 0.0
            for time in range(n_times):
                square += sums[centre, time] ** 2
            cohesion += np.sqrt(square)
            for time in range(n_times if square > 1e-12 else 0):
                centres[centre, time] = sums[centre, time] / np.sqrt(square)
    return cohesion


@kernel
def fill_leaves(means: Floats, leaves: Ints, gaps: Floats) -> None:
    """Average linkage: the genes in the tree's order, and the height at which each joins the next.

    The mean correlation between two clusters is the product of their mean vectors, so a cluster is one column of
    `means`, which is used up. Clusters merge at the end of a chain of nearest neighbours.
    """
    n_times, size = means.shape
    first, last, count = np.arange(size), np.arange(size), np.ones(size)
    following, height = np.zeros(size, dtype=np.intp), np.zeros(size)
    chain, depth = np.empty(size, dtype=np.intp), 0
    centre, along = np.empty(n_times), np.empty(size)
    while size > 1:
        if depth == 0:
            chain[0], depth = 0, 1
        tip, before = chain[depth - 1], chain[max(depth - 2, 0)]
        for time in range(n_times):
            centre[time] = means[time, tip]
        _correlate(means, size, centre, along)
        along[tip] = -np.inf
        nearest, top = before, along[before] + 1e-14
        for other in range(size):
            if along[other] > top:
                nearest, top = other, along[other]
        # Rounding could lead a chain back to an earlier link. Its last two are then as near as any.
        for link in range(depth - 2):
            nearest = before if chain[link] == nearest else nearest
        if nearest != before:
            chain[depth], depth = nearest, depth + 1
            continue
        kept, gone, size, depth = min(tip, before), max(tip, before), size - 1, depth - 2
        following[last[kept]], height[last[kept]] = first[gone], 1 - along[before]
        share = count[gone] / (count[kept] + count[gone])
        for time in range(n_times):
            means[time, kept] += share * (means[time, gone] - means[time, kept])
            means[time, gone] = means[time, size]
        last[kept], count[kept] = last[gone], count[kept] + count[gone]
        first[gone], last[gone], count[gone] = first[size], last[size], count[size]
        for link in range(depth):
            chain[link] = gone if chain[link] == size else chain[link]
    gene = first[0]
    for place in range(len(leaves)):
        leaves[place], gaps[place], gene = gene, height[gene], following[gene]
