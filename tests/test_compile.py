from tsbridge._compile import kernel
from tsbridge.linear.least_squares import _orthonormalise


def test_kernels_are_cached():
    assert _orthonormalise.stats.cache_path


def test_a_kernel_with_nowhere_to_cache_still_runs():
    without_a_file = eval("lambda x: x + 1")
    assert kernel(without_a_file)(1) == 2
