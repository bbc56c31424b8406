import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsbridge import TsbridgeError
from tsbridge._adata.times import holds_dates, parse_dates, parse_times


@pytest.mark.parametrize(
    ("labels", "unit", "times", "found"),
    [
        (["30 min", "2h", "Day 3", "0"], None, [0.5, 2, 72, 0], "h"),
        (["30 min", "2h"], "minutes", [30, 120], "min"),
        (["d1", "D10", "day_2", "3 dpi", "day -1"], None, [1, 10, 2, 3, -1], "d"),
        (["T30min", "6 min", "0,1 h"], None, [0.5, 0.1, 0.1], "h"),
        (["10", "2", "1.5"], None, [10, 2, 1.5], None),
        (pd.Categorical([24, 0, 6], categories=[6, 24, 0]), None, [24, 0, 6], None),
        (pd.to_timedelta(["90min", "1D"]), None, [1.5, 24], "h"),
    ],
)
def test_times(labels, unit, times, found):
    values, unit = parse_times(pd.Series(labels), unit)
    assert (list(values), unit) == (times, found)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        *((label, "cannot read") for label in ("T3", "5 m", "1,000 min", "1-2 h", "early", "2h30")),
        ("5", "no unit"),
        ("1e999 h", "infinite"),
    ],
)
def test_doubtful_labels_are_refused(label, message):
    with pytest.raises(TsbridgeError, match=message):
        parse_times(pd.Series(["1 h", label]), None)


@given(st.integers(0, 100_000))
def test_one_time_in_two_units_is_one_time(minutes):
    first, second = parse_times(pd.Series([f"{minutes} min", f"{minutes * 60} s"]), "h")[0]
    assert first == second == pytest.approx(minutes / 60)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y %H:%M", "%d.%m.%Y", "%d %b %Y"])
def test_dates(form):
    dates = pd.Series(pd.to_datetime(["2024-01-02", "2024-01-31"], utc=True))
    text = dates.dt.strftime(form)
    assert holds_dates(text)
    assert list(parse_dates(text)) == list(dates)


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/02/2024", "01/03/2024"], "day could come first"),
        (["2024-01-02", "soon"], "'soon'"),
        ([45301, 45302], "as numbers"),
    ],
)
def test_doubtful_dates_are_refused(dates, message):
    column = pd.Series(dates, name="Date")
    with pytest.raises(TsbridgeError, match="holds dates"):
        parse_times(column, None)
    with pytest.raises(TsbridgeError, match=message):
        parse_dates(column)
