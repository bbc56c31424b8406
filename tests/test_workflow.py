import inspect

import numpy as np
import pandas as pd
import pytest

import tsbridge as tsb
from tsbridge._catalogue import METHODS, function_of


def cohort(**options):
    return tsb.datasets.simulate(120, n_subjects=5, changing=0.3, effect=2, **options)


def unreplicated():
    return tsb.datasets.simulate(60, n_replicates=1)


def record(adata):
    return adata.uns["tsbridge"]["run"]


def test_gives_the_results_of_the_separate_calls():
    together, apart = cohort(), cohort()
    together.X = 2**together.X
    tsb.run(together, params={"quadratic": {"time_transform": "log"}})
    tsb.tl.loocv(apart)
    tsb.tl.quadratic(apart, time_transform="log")
    tsb.tl.growth_curve(apart)
    tsb.tl.contrasts(apart)
    assert list(record(together)["keys"]) == ["loocv", "quadratic", "growth_curve", "contrasts"]
    for key in record(together)["keys"]:
        np.testing.assert_allclose(
            *(tsb.get.results(adata, key)["pval"] for adata in (together, apart)), rtol=1e-4
        )


def test_compares_groups_only_when_there_are_two():
    assert "compare_groups" in record(tsb.run(cohort(groups=["a", "b"]), copy=True))["keys"]
    assert "compare_groups" not in record(tsb.run(cohort(groups=["a"]), copy=True))["keys"]


def test_a_second_run_does_not_normalise_again():
    adata = cohort()
    logged, adata.X = adata.X, 2**adata.X
    for _ in range(2):
        tsb.run(adata, scale="linear", methods="anova")
    np.testing.assert_allclose(adata.X, logged)


def test_skips_with_the_reason_unless_the_method_is_named():
    adata = unreplicated()
    with pytest.warns(tsb.TsbridgeWarning, match="Skipped loocv"):
        tsb.run(adata)
    assert "replicate" in record(adata)["skipped"]["loocv"]
    with pytest.raises(tsb.NotApplicableError, match="replicate"):
        tsb.run(unreplicated(), methods=["quadratic", "loocv"])


def test_refuses_when_nothing_can_run():
    with pytest.raises(tsb.NotApplicableError, match="No method can run"):
        tsb.run(tsb.datasets.simulate(20, times=(0, 1), n_replicates=1))


def test_a_late_failure_leaves_the_data_as_it_was():
    adata = cohort()
    adata.X = 2**adata.X
    before = adata.copy()
    with pytest.raises(tsb.TsbridgeError, match="order"):
        tsb.run(adata, params={"growth_curve": {"order": 7}})
    np.testing.assert_array_equal(adata.X, before.X)
    pd.testing.assert_frame_equal(adata.var, before.var)
    assert (set(adata.layers), set(adata.varm), adata.uns) == (set(before.layers), set(), before.uns)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["quadratc"]}, "Did you mean 'quadratic'"),
        ({"params": {"growth": {}}}, "no step 'growth'"),
        ({"params": {"quadratic": {"alpah0": 0.1}}}, "Did you mean 'alpha0'"),
        ({"params": {"quadratic": {"copy": True}}}, "no quadratic option 'copy'"),
        ({"params": {"alpha0": 0.1}}, "under the name of their method"),
        ({"params": {"loocv": {"key_added": "quadratic"}}}, "both be stored as 'quadratic'"),
        ({"params": {"loocv": {"rng": -1}}}, "whole number"),
        ({"params": {"loocv": {"layer": ["counts"]}}}, "must be a name"),
        ({"methods": "linear_model"}, "needs a formula"),
        ({"min_change": -1}, "0 or more"),
        ({"gene_sets": "absent.gmt"}, "absent.gmt"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(options, message, monkeypatch):
    monkeypatch.setattr("tsbridge._workflow._call", lambda *_: pytest.fail("work began"))
    with pytest.raises(tsb.TsbridgeError, match=message):
        tsb.run(cohort(), **options)


def test_says_when_options_go_unused():
    with pytest.warns(tsb.TsbridgeWarning, match="'spline' are not used"):
        tsb.run(cohort(), methods="anova", params={"spline": {"df": 3}})


def test_enrichment_finds_the_planted_set():
    adata = cohort(shapes=["linear"])
    effect = adata.var["true_effect"]
    sets = {"rising": list(effect.index[effect > 0]), "others": list(effect.index[effect <= 0])}
    options = {"key_added": "steps", "time_transform": None}
    tsb.run(adata, methods="quadratic", gene_sets=sets, params={"quadratic": options})
    table = tsb.get.results(adata, "enrich").set_index(["label", "term"])
    assert list(record(adata)["keys"]) == ["steps", "enrich"]
    assert table.at[("LU", "rising"), "padj"] < 1e-6


@pytest.mark.parametrize("stages", [None, ["egg", "larva", "adult"]])
def test_two_times_or_named_stages_get_what_can_run(stages, tmp_path):
    adata = cohort(times=(0, 1, 2) if stages else (0, 1), groups=["control", "treated"])
    if stages:
        adata.obs["stage"] = np.array(stages)[adata.obs["time"].astype(int)]
        tsb.pp.setup(adata, time="stage", subject="subject", group="group", time_labels=stages)
    changing = adata.var["true_effect"] != 0
    sets = {"changing": list(adata.var_names[changing]), "rest": list(adata.var_names[~changing])}
    with pytest.warns(tsb.TsbridgeWarning, match="Skipped"):
        tsb.run(adata, gene_sets=sets, min_change=0.5)
    assert set(record(adata)["keys"]) - {"loocv"} == {"anova", "compare_groups", "contrasts", "enrich"}
    assert tsb.get.results(adata, "enrich", "treated").nsmallest(1, "pval")["term"].item() == "changing"
    tsb.report.write(adata, tmp_path / "report.html")


def test_min_change_reaches_the_contrasts_and_the_lists():
    adata, apart = cohort(), cohort()
    tsb.run(
        adata,
        methods=["growth_curve", "contrasts", "cluster"],
        gene_sets={"odd": list(adata.var_names[1::2]), "even": list(adata.var_names[::2])},
        min_change=2,
        params={"enrich": {"key": "growth_curve"}},
    )
    tsb.tl.contrasts(apart, min_change=2)
    pd.testing.assert_frame_equal(*(tsb.get.results(own, "contrasts") for own in (adata, apart)))
    table = tsb.get.results(adata, "growth_curve").query("padj <= 0.05")
    large = table["max_change"].abs() >= 2
    assert 0 < large.sum() < len(table)
    assert list(adata.var["cluster_cluster"].dropna().index) == list(table.index[large])
    lists = tsb.get.results(adata, "enrich").groupby("label", observed=True)["n_list"].first()
    assert (lists["small"], lists["up"]) == ((~large).sum(), (large & (table["shape"] == "up")).sum())


def test_a_formula_adds_its_model_to_the_run():
    adata = cohort(groups=["a", "b"])
    options = {"formula": "~ group * C(time)", "test": "group:C(time)"}
    tsb.run(adata, params={"linear_model": options})
    assert {"growth_curve", "linear_model"} < set(record(adata)["keys"])
    apart = tsb.tl.linear_model(adata, **options, copy=True)
    pd.testing.assert_frame_equal(*(tsb.get.results(own, "linear_model") for own in (adata, apart)))


@pytest.mark.parametrize("name", METHODS)
def test_a_declaration_fits_its_function(name):
    method, options = METHODS[name], set(inspect.signature(getattr(tsb.tl, function_of(name))).parameters)
    assert {*method.takes, method.needs} - {None} <= options
    assert {*method.feeds, method.stands_in_for} - {None} <= set(METHODS)


def test_the_period_serves_a_comparison_of_rhythms_that_is_named():
    adata = tsb.datasets.simulate(30, groups=["control", "treated"], times=[0, 4, 8, 12, 16, 20])
    with pytest.raises(tsb.TsbridgeError, match="needs a period"):
        tsb.run(adata, methods="compare_rhythms")
    tsb.run(adata, methods="compare_rhythms", period=24)
    assert adata.uns["compare_rhythms"]["params"]["period"] == 24
