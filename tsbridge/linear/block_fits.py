"""The fit of all genes, block by block, with a question asked of each part."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tsbridge._blocks import GeneBlocks, PerGene, concatenate, take
from tsbridge._blocks.workers import Job
from tsbridge._types import Floats, Ints

from .least_squares import LinearFit, least_squares
from .model import LinearModel

T = TypeVar("T")

USUAL_EXCESS = 3
"""A gene whose subjects differ this many times more than the model allows gets a variance ratio of its own."""
_LEAST_BLOCK, _VALUES_AT_ONCE, _MOST_REFITS = 400, 250_000, 4
_MOST_KEPT = 10_000_000
"""Numbers in the axes of the fits that are kept, if every gene has its own."""


@dataclass(frozen=True)
class KeptFits:
    """Genes in memory with their fits, for asking many questions of one model."""

    genes: GeneBlocks
    parts: list[tuple[Ints, LinearFit]]

    @property
    def n_genes(self) -> int:
        return self.genes.n_genes

    def in_threads(self, jobs: Sequence[Job[T]]) -> list[T]:
        return self.genes.in_threads(jobs)


Genes: TypeAlias = GeneBlocks | KeptFits


def keep_fits(genes: GeneBlocks, model: LinearModel) -> Genes:
    """Too many are not kept, and are fitted again for each question."""
    if not 0 < genes.n_genes * model.basis.size <= _MOST_KEPT:
        return genes

    def fit_block(start: int) -> list[tuple[Ints, LinearFit]]:
        values, weights = genes.select(slice(start, start + size)).read()
        return [(part + start, fit) for part, fit in _fits(values, weights, model)]

    size = min(genes.block_size(_LEAST_BLOCK), 2500)  # several blocks, for several threads
    blocks = genes.in_threads([(fit_block, (start,)) for start in range(0, genes.n_genes, size)])
    return KeptFits(genes, [part for block in blocks for part in block])


def map_fits(
    genes: Genes, model: LinearModel, question: Callable[..., T], *args: Any, label: str | None = None
) -> T:
    """Join what `question(fit, *args)` says of each gene."""
    return _map(genes, model, question, args, _in_order, label)


def sum_fits(genes: Genes, model: LinearModel, question: Callable[..., Floats], *args: Any) -> Floats:
    """The same for a question whose answer is a sum over genes."""
    return _map(genes, model, question, args, _summed, None).sum(axis=0)


def _map(
    genes: Genes,
    model: LinearModel,
    question: Callable[..., T],
    args: tuple[Any, ...],
    join: Callable[[list[T], list[Ints]], T],
    label: str | None,
) -> T:
    ask = partial(_ask, question, [isinstance(arg, PerGene) for arg in args])
    if isinstance(genes, GeneBlocks):
        return genes.map(
            partial(_ask_block, model, ask, join), *args, label=label, block_size=genes.block_size(_LEAST_BLOCK)
        )
    plain = [arg.values if isinstance(arg, PerGene) else arg for arg in args]
    answers = genes.in_threads([(ask, (part, fit, *plain)) for part, fit in genes.parts])
    return join(answers, [part for part, _ in genes.parts])


def _ask(question: Callable[..., T], per_gene: list[bool], part: Ints, fit: LinearFit, *args: Any) -> T:
    return question(fit, *(take(arg, part) if cut else arg for arg, cut in zip(args, per_gene, strict=True)))


def _ask_block(
    model: LinearModel,
    ask: Callable[..., T],
    join: Callable[[list[T], list[Ints]], T],
    values: Floats,
    weights: Floats | None,
    *args: Any,
) -> T:
    said = [(ask(part, fit, *args), part) for part, fit in _fits(values, weights, model)]
    return join([answer for answer, _ in said], [part for _, part in said])


def _fits(values: Floats, weights: Floats | None, model: LinearModel) -> Iterator[tuple[Ints, LinearFit]]:
    """Complete genes share one decomposition. The others have their own, a few at a time."""
    shared = np.asarray(~np.isnan(values).any(axis=0) & (weights is None))
    parts: list[Ints] = [np.flatnonzero(shared)] if shared.any() or not len(shared) else []
    parts += _few_at_a_time(np.flatnonzero(~shared), model)
    ratios = np.tile(np.array(model.ratios), (len(shared), 1))
    size = np.array([model.n_samples / members.shape[0] for members in model.members])
    for refits in range(_MOST_REFITS + 1):
        again = np.zeros(len(shared), dtype=np.bool_)
        for part in parts:
            own = slice(None) if len(part) == len(shared) else part
            own_weights = None if weights is None else weights[:, own]
            fit = least_squares(take(values.T, own).T, own_weights, model, ratios[own] if refits else None)
            if model.between_df and refits < _MOST_REFITS:
                excess = _excess(fit)
                over = (excess > USUAL_EXCESS).any(axis=1)
                excess, grown = excess[over], part[over]
                growth = np.clip((excess / USUAL_EXCESS) ** 2, 1, np.maximum(2 * excess, 1))
                again[grown], ratios[grown] = True, (ratios[grown] + 1 / size) * growth - 1 / size
            if not again[part].any():
                yield part, fit
            elif not again[part].all():
                yield part[~again[part]], fit.of_genes(~again[part])
        parts = _few_at_a_time(np.flatnonzero(again), model)
        if not parts:
            return


def _few_at_a_time(genes: Ints, model: LinearModel) -> list[Ints]:
    size = max(_VALUES_AT_ONCE // model.basis.size, 1)
    return [genes[start : start + size] for start in range(0, len(genes), size)]


def _excess(fit: LinearFit) -> Floats:
    """Genes x kinds of intercept: the mean square of the residuals between those units, over that within.

    It is 0 for a gene that has no degrees of freedom for one of the two.
    """
    root, model = np.ascontiguousarray(fit.root_weights.T), fit.model
    weighted = np.multiply(fit.residuals.T, root, order="C")
    sums, absent = (
        np.zeros((len(model.members) + 1, len(fit.rss))),
        np.zeros((len(model.members) + 1, root.shape[1])),
    )
    for level, members in enumerate(model.members):
        size = members @ root**2
        sums[level], absent[level] = (
            (np.square(members @ weighted) / (size + 1e-300)).sum(axis=0),
            (size == 0).sum(axis=0),
        )
    between_df = np.maximum(np.array(model.between_df)[:, None] + np.diff(absent, axis=0), 0)
    within_df = fit.df - between_df.sum(axis=0)
    within = np.maximum(fit.rss - sums[0], 1e-12 * fit.rss) / np.maximum(within_df, 1)
    return (-np.diff(sums, axis=0) / np.maximum(between_df, 1) / within * ((between_df > 0) & (within_df > 0))).T


def _in_order(answers: list[T], parts: list[Ints]) -> T:
    return (
        take(concatenate(answers), np.argsort(np.concatenate(parts), kind="stable"))
        if len(parts) > 1
        else answers[0]
    )


def _summed(answers: list[Floats], _: list[Ints]) -> Floats:
    return np.sum(answers, axis=0)[None]
