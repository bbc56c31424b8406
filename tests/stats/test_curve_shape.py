import numpy as np
import pytest

from tsbridge.stats.curve_shape import SHAPES, describe_curves


@pytest.mark.parametrize(
    ("curve", "shape", "max_change", "peak_time"),
    [
        ([1, 2, 3, 4], "up", 3, 30),
        ([0, -1, -2, -1.9], "down", -2, 20),
        ([0, 2, 1, 0.5], "peak", 2, 10),
        ([0, -1, 0, 2], "trough", 2, 10),
        ([np.nan, 5, 4, np.nan], "down", -1, 20),
    ],
)
def test_shapes(curve, shape, max_change, peak_time):
    found = describe_curves(np.array([curve], dtype=float), np.arange(4) * 10.0)
    assert (SHAPES[found.code[0]], found.max_change[0], found.peak_time[0]) == (shape, max_change, peak_time)
