import numpy as np
import pandas as pd
import pytest

import tsbridge as tsb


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
