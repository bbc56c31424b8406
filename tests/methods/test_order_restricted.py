import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression

from tsbridge.linear.layout import Layout
from tsbridge.linear.time_course import TimeCourse
from tsbridge.methods.order_restricted import best_profiles, fit_profiles, profile_names


def peak_fit(means, weights, place):
    """The estimator as it is defined, from SciPy's isotonic regression."""
    order = [*range(place), *range(len(means) - 1, place, -1), place]
    fit = np.full(len(means), isotonic_regression(means[order], weights=weights[order]).x[-1])
    for arm, rising in ((slice(place), True), (slice(place + 1, None), False)):
        if len(means[arm]):
            own = isotonic_regression(means[arm], weights=weights[arm], increasing=rising).x
            fit[arm] = np.minimum(own, fit[place])
    return fit


def every_fit(means, weights):
    inner = range(1, len(means) - 1)
    peaks = [peak_fit(means, weights, place) for place in [len(means) - 1, 0, *inner]]
    return np.array(peaks + [-peak_fit(-means, weights, place) for place in inner])


@given(st.lists(st.tuples(st.integers(-20, 20), st.integers(1, 4)), min_size=3, max_size=9))
def test_the_winner_has_the_largest_difference(times):
    means, counts = np.array(times).T
    layout = Layout.of(np.repeat(np.arange(len(means)), counts))
    found = fit_profiles(np.repeat(means, counts)[:, None] + 0.5, None, TimeCourse.of(layout, as_factor=True))
    fits = every_fit(means + 0.5, counts.astype(float))
    assert found.difference[0] == pytest.approx(np.ptp(fits, axis=1).max(), abs=1e-9)
    np.testing.assert_allclose(found.fitted[0], fits[found.profile[0]], atol=1e-9)


def test_names():
    means = np.array([[1, 2, 3, 4], [4, 3, 2, 1], [0, 5, 2, 1], [0, 1, 5, 1], [5, 0, 1, 2], [5, 4, 0, 4.0]])
    assert best_profiles(means, np.ones((1, 4))).profile.tolist() == list(range(6))
    assert profile_names(4) == ["MI", "MD", "UD2", "UD3", "DU2", "DU3"]


@pytest.mark.r
def test_monotone_fits_equal_isoreg(tmp_path):
    """Repeating a mean as often as it has replicates makes isoreg weighted."""
    counts = np.array([2, 4, 3, 1, 5, 2, 3])
    layout = Layout.of(np.repeat(np.arange(7), counts))
    values = np.random.default_rng(1).standard_normal((20, 300)) + 0.6 * layout.time[:, None]
    found = fit_profiles(values, None, TimeCourse.of(layout, as_factor=True))
    rising = found.profile == 0
    np.savetxt(tmp_path / "y", np.column_stack([layout.time, values[:, rising]]))
    script = "y <- read.table('y'); for (g in y[-1]) cat(sprintf('%.15g', isoreg(ave(g, y[[1]]))$yf), '\n')"
    output = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert rising.sum() > 30
    expected = np.loadtxt(output.stdout.splitlines())
    np.testing.assert_allclose(found.fitted[rising][:, layout.time_index], expected, atol=1e-10)
