import numpy as np
import pandas as pd
import pytest

import tsbridge as tsb
from benchmarks.nulls import TABLE2, as_adata, cohort, cohort_null, noise
from tests.helpers import assert_null_ratios, make_adata
from tsbridge.linear.layout import Layout
from tsbridge.methods.order_restricted import best_profiles

TIME = np.repeat([0, 1, 4, 12, 48.0], 3)
COURSES = {"MI": [0, 1, 2, 3, 4], "MD": [4, 3, 2, 1, 0], "UD2": [0, 4, 3, 2, 1], "DU4": [4, 3, 2, 0, 2]}


def order_restricted(adata, **options):
    tsb.tl.order_restricted(adata, **options)
    return tsb.get.results(adata, "order_restricted")


def planted():
    values = 0.2 * np.random.default_rng(0).standard_normal((15, 400))
    values[:, :4] += np.repeat(list(COURSES.values()), 3, axis=1).T
    return values


@pytest.mark.parametrize("subject", [None, np.tile(np.arange(3), 5)])
def test_profiles_are_recovered(subject):
    values = planted() + (0 if subject is None else 5 * subject[:, None])
    values[4, :2] = np.nan
    table = order_restricted(make_adata(values, TIME, subject=subject))
    assert table["profile"][:4].tolist() == list(COURSES)
    np.testing.assert_allclose(table["difference"][:4], 4, atol=0.5)
    assert (table["profile"][4:] == "FLAT").mean() > 0.99
    assert table["pval"].min() > 0


def test_p_values_are_those_of_a_plain_simulation():
    values = np.random.default_rng(1).standard_normal((15, 200_000))
    by_time = values.T.reshape(-1, 5, 3)
    sd = np.sqrt(by_time.var(axis=2, ddof=1).mean(axis=1))
    stat = best_profiles(by_time.mean(axis=2), np.ones((1, 5))).difference / sd
    table = order_restricted(make_adata(values[:, :300], TIME), moderate=False)
    np.testing.assert_allclose(table["stat"], stat[:300])
    simulated = 1 - np.searchsorted(np.sort(stat), stat[:300]) / len(stat)
    assert (np.abs(table["pval"] - simulated) < 5 * np.sqrt(simulated / 100_000)).all()


@pytest.mark.filterwarnings("ignore:order_restricted.*have no result")
@pytest.mark.parametrize(
    ("layout", "kind", "gaps", "limits"),
    [
        (Layout.of(TIME), "parallel", 0, (1.25, 1.5)),
        (Layout.of(TIME), "parallel", 0.2, (1.25, 1.5)),
        (TABLE2, "parallel", 0, (1.25, 1.5)),
        (cohort(6), "parallel", 0, (1.25, 1.5)),
        (cohort(6), "strong slopes", 0, (1.5, 2.5)),
        (cohort(8, missed=0.25, rng=0), "slopes", 0, (1.5, 2.5)),
        (cohort(6, np.arange(10)), "uneven", 0, (1.5, 2.5)),
    ],
)
def test_null_ratios(layout, kind, gaps, limits):
    rng = np.random.default_rng(2)
    values = noise(layout, 30_000, rng, kind)
    values[rng.random(values.shape) < gaps] = np.nan
    assert_null_ratios(order_restricted(as_adata(values, layout))["pval"], *limits)


@pytest.mark.usefixtures("data_dir")
@pytest.mark.filterwarnings("ignore:order_restricted.*have no result")
@pytest.mark.parametrize(
    ("name", "group", "missed"),
    [("cll_bcr", "stimulated", 0), ("cll_bcr", "stimulated", 0.2), ("tcell_rnaseq", "act", 0)],
)
def test_cohort_nulls(name, group, missed):
    rng = np.random.default_rng(3)
    draws = [cohort_null(name, group, rng, missed, 2000) for _ in range(20)]
    assert_null_ratios(np.concatenate([order_restricted(own, n_boot=10_000)["pval"] for own in draws]), 1.5, 2.5)


def test_only_the_order_of_times_matters_and_threads_do_not():
    values = np.tile(planted(), 50) + np.random.default_rng(4).standard_normal((15, 20_000))
    table = order_restricted(make_adata(values, TIME), n_jobs=1)
    other = order_restricted(make_adata(values[::-1], np.sqrt(TIME)[::-1]), n_jobs=2)
    pd.testing.assert_frame_equal(other, table, rtol=1e-8)


def test_unreplicated_times_cannot_serve():
    with pytest.raises(tsb.NotApplicableError, match="needs replicates to estimate the noise"):
        tsb.tl.order_restricted(make_adata(planted(), np.arange(15)))
