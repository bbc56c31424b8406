"""Sums, small matrices and triangular systems, in lanes."""

import math
from collections.abc import Iterable, Iterator

from .vectors import LaneArray, Lanes, frexp, log, span, sqrt, variables, where


def add_up(terms: Iterable[Lanes], start: Lanes = -0.0) -> Lanes:
    """Unlike 0, the start -0 changes no number, so compiled code leaves it out."""
    running = variables(total=start)
    for term in terms:
        running.total = running.total + term
    return running.total


def log_product(factors: Iterable[Lanes]) -> Lanes:
    """With one logarithm. The product's exponent is kept apart, so that it cannot overflow."""
    running = variables(product=1.0, exponent=0.0)
    for factor in factors:
        running.product, exponent = frexp(running.product * factor)
        running.exponent += exponent
    return log(running.product) + math.log(2) * running.exponent


def larger(one: Lanes, other: Lanes) -> Lanes:
    return where(one > other, one, other)


def smaller(one: Lanes, other: Lanes) -> Lanes:
    return where(one < other, one, other)


def each_entry(size: int) -> Iterator[tuple[int, int]]:
    return ((a, b) for a in span(size) for b in span(size))


def pair(a: int, b: int) -> int:
    """The index of an entry of a symmetric matrix."""
    return where(a > b, a * (a + 1) // 2 + b, b * (b + 1) // 2 + a)


def each_pair(size: int) -> Iterator[tuple[int, int, int]]:
    """The entries of a lower triangle, each with its index."""
    for a in span(size):
        for b in span(a + 1):
            yield a, b, a * (a + 1) // 2 + b


def cholesky(matrix: LaneArray, count: int) -> Lanes:
    """Eliminate `count` columns of a lower triangle in place, leaving the reciprocals of the factor's diagonal.

    Return their product. From a negative pivot on, all is NaN.
    """
    running = variables(product=1.0)
    for k in span(count):
        matrix[k, k] = scale = 1.0 / sqrt(matrix[k, k])
        running.product *= scale
        for i in span(k + 1, matrix.shape[0]):
            matrix[i, k] = entry = matrix[i, k] * scale
            for j in span(k + 1, i + 1):
                matrix[i, j] -= entry * matrix[j, k]
    return running.product


def forward_solve(factor: LaneArray, vector: LaneArray, count: int) -> None:
    for i in span(count):
        vector[i] = add_up((-factor[i, j] * vector[j] for j in span(i)), vector[i]) * factor[i, i]


def back_solve(factor: LaneArray, vector: LaneArray, count: int) -> None:
    for done in span(count):
        i = count - 1 - done
        vector[i] = add_up((-factor[j, i] * vector[j] for j in span(i + 1, count)), vector[i]) * factor[i, i]
