"""Routines give the same compiled as on NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tsbridge.lmm.algebra import add_up, log_product
from tsbridge.lmm.vectors import WIDTH, Fixed, LaneArray, log, run, span, sqrt, variables, where


def exercise(numbers, positions, memory, out):
    for batch in span(positions.shape[0]):
        own = positions[batch]
        x = numbers[own]
        for i in span(memory.shape[0]):
            for j in span(memory.shape[1]):
                memory[i, j] = abs(i - j * x)
        halving = variables(x=x, steps=0.0)
        for _ in span(2000, while_any=lambda: halving.x > 1.0):  # noqa: B023
            halving.steps += where(halving.x > 1.0, 1.0, 0.0)
            halving.x *= 0.5
        out[own, 0] = log(x)
        out[own, 1] = where((x > 1.0) & ~(x > 1e9) | (x < 1e-9), sqrt(x) - 1.0 / x, halving.steps)
        out[own, 2] = add_up(memory[i, j] for i in span(memory.shape[0]) for j in span(i // 2))
        out[own, 3] = log_product(1.0 + sqrt(sqrt(x)) for _ in span(50))


@pytest.mark.parametrize("compiled", [False, True])
def test_lanes_compute_as_numpy_does(compiled):
    rng = np.random.default_rng(0)
    x = np.exp(rng.normal(size=100 * WIDTH) * np.geomspace(1e-9, 150, 100 * WIDTH))[::-1]
    out = np.empty((len(x), 4), order="F")
    run(exercise, x, rng.permutation(len(x)).reshape(-1, WIDTH), LaneArray(5, Fixed(2)), out, compiled=compiled)
    steps = np.ceil(np.log2(x)).clip(0)
    picked = np.where((x > 1) & (x <= 1e9) | (x < 1e-9), np.sqrt(x) - 1 / x, steps)
    assert_allclose(out[:, 0], np.log(x), rtol=1e-15)
    assert_allclose(out[:, 1:].T, [picked, 9 + abs(4 - x), 50 * np.log1p(x**0.25)], rtol=1e-12, atol=1e-13)


def test_a_routine_cannot_branch_as_python_does():
    def branching(numbers):
        return 1 if numbers[0] > 0.0 else 0

    with pytest.raises(TypeError, match="`where` or `when`"):
        run(branching, np.ones(1))
