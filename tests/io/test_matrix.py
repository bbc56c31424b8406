import numpy as np
import pandas as pd
import pytest

import tsbridge as tsb
from tsbridge._adata.courses import read_courses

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


def test_annotation_in_numbers_is_no_sample():
    table = EXPRESSION.assign(Length=[900, 20, 31], Geneid=[7157, 672, 1]).reset_index(drop=True)
    for adata in (tsb.from_matrix(table), tsb.from_matrix(table, SAMPLES)):
        assert list(adata.obs_names) == ["x", "y", "z"]
        assert list(adata.var["Length"].items()) == [("7157", 900), ("672", 20), ("1", 31)]


def test_genes_keep_their_names_once_rows_are_dropped():
    table = EXPRESSION.reset_index(names="gene").iloc[[2, 0, 1]]
    assert list(tsb.from_matrix(table).var_names) == ["C", "A", "B"]


def test_unnamed_samples_are_not_matched_to_their_times():
    with pytest.raises(tsb.TsbridgeError, match="in different orders"):
        tsb.from_matrix(EXPRESSION.set_axis(range(3), axis=1), SAMPLES.reset_index(drop=True), time="time")


def test_batch_numbers_as_text_do_not_become_a_slope():
    with pytest.raises(tsb.TsbridgeError, match="numbers as text"):
        tsb.from_matrix(EXPRESSION, SAMPLES.assign(time=0, batch=["1", "2", "3"]), time="time", covariates="batch")


def test_elapsed_time_does_not_replace_the_users_column():
    samples = SAMPLES.assign(time=pd.to_datetime(SAMPLES["time"], unit="D"), elapsed="long")
    with pytest.warns(tsb.TsbridgeWarning, match="elapsed_input"):
        obs = tsb.from_matrix(EXPRESSION, samples, time="time").obs
    assert (list(obs["elapsed"]), set(obs["elapsed_input"])) == ([0, 1, 2], {"long"})


def test_a_dose_of_zero_can_be_the_baseline():
    adata = tsb.from_matrix(EXPRESSION, SAMPLES.assign(dose=[0.5, 0, 0.5]))
    tsb.pp.setup(adata, time="time", group="dose", baseline=0, covariates=None)
    assert adata.uns["tsbridge"]["design"]["baseline"] == "0.0"


@pytest.mark.parametrize(
    ("times", "message"),
    [(["day-3", "day-2", "day-1"], "hyphen or a minus"), ([20240201, 20240130, 20240131], "dates as numbers")],
)
def test_times_with_two_readings_are_refused(times, message):
    with pytest.raises(tsb.TsbridgeError, match=message):
        tsb.from_matrix(EXPRESSION, SAMPLES.assign(time=times), time="time")


def test_the_sample_tables_order_decides_the_reference():
    adata = tsb.from_matrix(EXPRESSION, SAMPLES.assign(strain=["kim", "abe", "abe"]), time="time", group="strain")
    assert [course.group for course in read_courses(adata)] == ["kim", "abe"]
