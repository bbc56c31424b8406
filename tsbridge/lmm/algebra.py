"""Sums and small triangular systems, in lanes."""

from collections.abc import Iterable

import numpy as np

from .vectors import LaneArray, Lanes, log, span, sqrt, variables, when, where


def add_up(terms: Iterable[Lanes], start: Lanes = -0.0) -> Lanes:
    """Unlike 0, the start -0 changes no number, so compiled code leaves it out."""
    running = variables(total=start)
    for term in terms:
        running.total = running.total + term
    return running.total


def log_product(factors: Iterable[Lanes]) -> Lanes:
    """With as few logarithms as keep the product in range."""
    running = variables(logged=0.0, product=1.0)
    for factor in factors:
        running.product = running.product * factor
        extreme = (running.product > 1e100) | (running.product < 1e-100)
        for _ in when(extreme):
            running.logged += where(extreme, log(running.product), 0.0)
            running.product = where(extreme, 1.0, running.product)
    return running.logged + log(running.product)


def larger(one: Lanes, other: Lanes) -> Lanes:
    return where(one > other, one, other)


def smaller(one: Lanes, other: Lanes) -> Lanes:
    return where(one < other, one, other)


def cholesky(matrix: LaneArray, count: int) -> Lanes:
    """Eliminate `count` columns of a lower triangle in place, and return the product of their pivots.

    The diagonal gets the reciprocals of the factor's. The product is NaN unless every pivot is positive.
    """
    running = variables(product=1.0)
    for k in span(count):
        pivot = where(matrix[k, k] > 0.0, matrix[k, k], np.nan)
        running.product = running.product * pivot
        matrix[k, k] = scale = 1.0 / sqrt(pivot)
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
