import numpy as np
import pytest

import tsbridge as tsb
from benchmarks.nulls import as_adata, cohort, noise
from tests.helpers import analysed, assert_null_ratios
from tsbridge.linear.layout import Layout

COHORT = cohort(6, [0, 1, 2, 4, 8])
LAYOUTS = [COHORT, Layout.of(COHORT.time)]


def weights_of(adata, **options):
    info = tsb.tl.growth_curve(adata, copy=True, **options).uns["growth_curve"]["runs"]["growth_curve"]
    return dict(zip(info.get("weighted_samples", []), info.get("sample_weights", []), strict=True))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n_genes", [5, 40, 3000])
def test_even_samples_keep_their_weight(layout, n_genes):
    assert not weights_of(as_adata(noise(layout, n_genes, np.random.default_rng(0)), layout))


def test_subjects_who_differ_most_at_the_ends_are_not_noisy_samples():
    assert not weights_of(as_adata(0.2 * noise(COHORT, 3000, np.random.default_rng(0), "strong slopes"), COHORT))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_noisy_sample_gets_the_inverse_of_its_variance(layout):
    rng = np.random.default_rng(1)
    values = noise(layout, 10_000, rng, prior_df=np.inf)
    values[[4, 17]] += rng.normal(size=(2, 10_000)) * np.sqrt([[4], [24]])
    adata = as_adata(0.5 * values, layout)
    assert weights_of(adata) == pytest.approx({"x004": 1 / 5, "x017": 1 / 25}, rel=0.2)
    assert not weights_of(adata, weights=None) and not weights_of(adata, moderate=False)
    assert_null_ratios(analysed("growth_curve", adata)["pval"])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("method", ["growth_curve", "quadratic", "anova", "contrasts"])
def test_one_bad_array_costs_little_more_than_its_loss(layout, method):
    values = 0.5 * noise(layout, 2000, np.random.default_rng(2), prior_df=np.inf)
    values[:, :100] += 0.4 * layout.time_index[:, None]
    hits = []
    for shift in (0, 4):
        values[7] += shift
        adata = getattr(tsb.tl, method)(as_adata(values, layout), copy=True)
        hits.append((adata.var[f"{method}_padj"].iloc[:100] <= 0.05).sum())
    assert hits[1] >= 0.9 * hits[0] > 60
