import numpy as np
import pandas as pd
import pytest

import tsbridge as tsb

EXPRESSION = pd.DataFrame(np.arange(9.0).reshape(3, 3), index=["A", "B", "C"], columns=["x", "y", "z"])
SAMPLES = pd.DataFrame({"time": [2, 0, 1]}, index=["z", "x", "y"])


@pytest.mark.parametrize(
    "expression", [EXPRESSION, EXPRESSION.T, EXPRESSION.reset_index(), EXPRESSION.astype(str)]
)
@pytest.mark.parametrize("samples", [SAMPLES, SAMPLES.reset_index()])
def test_samples_are_matched_by_name(expression, samples):
    adata = tsb.from_matrix(expression, samples, time="time")
    pd.testing.assert_frame_equal(adata.to_df(), EXPRESSION.T)
    assert list(adata.obs["time"]) == [0, 1, 2]


def test_tables_are_copied_and_float32_stays():
    expression, samples = EXPRESSION.astype(np.float32), SAMPLES.copy()
    adata = tsb.from_matrix(expression, samples)
    adata.X[:], adata.obs["time"] = -1, -1
    assert adata.X.dtype == np.float32
    assert expression.min(axis=None) == samples["time"].min() == 0


@pytest.mark.parametrize(
    ("expression", "samples", "message"),
    [
        (EXPRESSION.assign(y=[1, "low", 3]), SAMPLES, "'y', gene 'B': 'low'"),
        (EXPRESSION.assign(y=[1, np.inf, 3]), SAMPLES, "'B' is infinite in sample 'y'"),
        (EXPRESSION, SAMPLES.reset_index(drop=True), "do not match"),
        (EXPRESSION.set_axis(["x", "x", "z"], axis=1), SAMPLES, "repeat: 'x'"),
        (EXPRESSION.iloc[:0], SAMPLES, "no genes"),
        (EXPRESSION.to_numpy(), SAMPLES, "DataFrames"),
    ],
)
def test_bad_input(expression, samples, message):
    with pytest.raises(tsb.TsbridgeError, match=message):
        tsb.from_matrix(expression, samples, time="time")
