"""The likelihood of plain genes, against the one that is summed over groups."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tsbridge.lmm import batched
from tsbridge.lmm.fits import Fits
from tsbridge.lmm.inference import estimate
from tsbridge.lmm.problem import Problem


@given(st.lists(st.integers(1, 9), min_size=3, max_size=30), st.booleans(), st.integers(0, 10**6))
def test_weights_of_1_change_nothing(sizes, reml, seed):
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(len(sizes) + 1), [*sizes, 7])
    n = len(groups)
    common = np.column_stack([np.ones(n), rng.normal(size=len(sizes) + 1)[groups]])
    problem, contrasts = Problem(groups, common, rng.normal(size=(3, n, 2))), rng.normal(size=(3, 2, 4))
    values = rng.standard_t(4, (n, 8)) + rng.normal(size=(len(sizes) + 1, 8))[groups] * np.geomspace(0.1, 100, 8)
    plain = Fits.of(problem, values, None).where(np.ones((3, 8), dtype=bool))
    weighted = replace(plain, weights=np.ones(values.shape), shrunk=values[:0])
    ours, general = (batched.maximise(fits, reml) for fits in (plain, weighted))
    assert ours.converged.all()
    assert_allclose(ours.loglik, general.loglik, atol=1e-7)
    found = estimate(plain, ours.relative_cov, contrasts, 2, reml)
    for compiled in (True, False):
        expected = estimate(replace(weighted, compiled=compiled), ours.relative_cov, contrasts, 2, reml)
        for name in ("value", "se", "cov", "df", "sigma2"):
            assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-5, atol=1e-8)
