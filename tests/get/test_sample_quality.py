import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsbridge as tsb
from tests.helpers import make_adata


@given(seed=st.integers(0, 10_000), n_samples=st.integers(3, 12))
def test_agrees_with_direct_calculation(seed, n_samples):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_samples, 60))
    values[1:][rng.random((n_samples - 1, 60)) < 0.1] = np.nan
    quality = tsb.get.sample_quality(make_adata(values, np.arange(n_samples)))

    relative = values - np.nanmedian(values, axis=0)
    np.testing.assert_allclose(
        quality[["q05", "q75"]].T, np.nanquantile(relative, [0.05, 0.75], axis=1), atol=1e-12
    )
    squares = np.nanmean((values[:, None] - values) ** 2, axis=2)
    np.testing.assert_allclose(quality["distance"], np.sqrt(np.sort(squares)[:, 1:3].mean(axis=1)))
    filled = np.nan_to_num(relative)
    axes, sizes, _ = np.linalg.svd(filled - filled.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(np.abs(quality["pc1"]), np.abs(axes[:, 0]) * sizes[0] / np.sqrt(60), atol=1e-8)
    np.testing.assert_allclose(quality.attrs["explained"], sizes[:2] ** 2 / np.sum(sizes**2))


@pytest.mark.parametrize("damage", ["noise", "shift", "blank"])
def test_marks_the_damaged_array_only(damage):
    adata = tsb.datasets.simulate(1000)
    assert not tsb.get.sample_quality(adata)["outlier"].any()
    adata.X[7] += {"noise": np.random.default_rng(0).normal(0, 0.7, 1000), "shift": 1, "blank": np.nan}[damage]
    assert list(np.flatnonzero(tsb.get.sample_quality(adata)["outlier"])) == [7]
