import numpy as np
import pytest

import tsbridge as tsb
from benchmarks.nulls import cohort, noise
from tests.helpers import make_adata
from tsbridge.linear.layout import Layout
from tsbridge.linear.time_course import TimeCourse
from tsbridge.methods.reliability import Bootstrap
from tsbridge.methods.time_means import time_means

TIME, SUBJECT = np.repeat([0, 1, 2, 4, 8.0], 6), np.tile(np.arange(6), 5)


def reliability(adata, key, **options):
    tsb.tl.reliability(adata, key=key, **{"n_boot": 10, **options})
    return tsb.get.results(adata, f"{key}_reliability")["reliability"]


def test_clusters_of_differences_in_rhythm():
    time, fed = np.tile(np.arange(0, 24, 4.0), 6), np.arange(36) >= 18
    values = np.random.default_rng(0).normal(0, 0.1, (36, 40))
    values[:, :20] += np.outer(np.cos(2 * np.pi * time / 24) * fed, np.tile([2, -2], 10))
    adata = make_adata(values, time, group=np.where(fed, "fed", "control"))
    tsb.tl.compare_groups(adata, period=24)
    tsb.tl.cluster(adata, key="compare_groups", k=2)
    assert (reliability(adata, "cluster", n_boot=3)[:20] == 1).all()


def study(subject=None, sd=1):
    """50 strong genes, 100 that are barely significant, and 150 flat ones, with some gaps."""
    rng = np.random.default_rng(0)
    effect = np.r_[np.full(50, 3), np.full(100, 0.2), np.zeros(150)] * np.tile([1, -1], 150)
    values = np.outer(TIME, effect) + sd * rng.standard_normal((30, 300))
    values[3, ::3] = np.nan
    return make_adata(values, TIME, subject=subject, batch=np.tile(["a", "b", "b"], 10))


@pytest.mark.parametrize("method", ["quadratic", "growth_curve", "order_restricted"])
@pytest.mark.parametrize("subject", [None, SUBJECT])
def test_strong_genes_are_reliable(method, subject):
    adata = study(subject)
    getattr(tsb.tl, method)(adata)
    found = reliability(adata, method)
    assert found.between(0, 1).all()
    assert found[:50].mean() > 0.8
    assert found[50:150].mean() < found[:50].mean() - 0.1


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("quadratic", {"time_transform": "log", "adjust": None, "alpha0": 0.01}),
        ("quadratic", {"adjust": "westfall_young"}),
        ("growth_curve", {"order": 1, "powers": [1, 2]}),
        ("order_restricted", {"alpha": 0.2}),
    ],
)
def test_unchanged_values_keep_every_label(monkeypatch, tmp_path, method, options):
    """So a repeat has the stored options, design, weights and cut, even after a trip through a file."""
    adata = study(SUBJECT)
    adata.layers["w"] = np.random.default_rng(1).uniform(0.2, 5, adata.shape)
    getattr(tsb.tl, method)(adata, weights="w", key_added="mine", **options)
    tsb.write(adata, tmp_path / "x.h5ad")
    monkeypatch.setattr(Bootstrap, "draw", lambda self, rng: self.fitted + self.residuals)
    monkeypatch.setattr(Bootstrap, "of", lambda values, weights, layout, groups: Bootstrap(layout, values, 0, 1))
    assert reliability(tsb.read(tmp_path / "x.h5ad"), "mine", n_boot=1).eq(1).all()


@pytest.mark.parametrize("key", ["compare_groups", "quadratic", "anova"])
def test_unchanged_values_keep_differences_lack_of_fit_and_shrunken_clusters(monkeypatch, key):
    adata = tsb.datasets.simulate(400, groups=["control", "low", "high"], changing=0.4, missed=0.1)
    adata.X[:, :30] += 1.5 * (adata.obs["time"] == 2).to_numpy()[:, None]
    adata.obs["group"] = adata.obs["group"].astype(str).mask(adata.obs["time"] == 0, "start")
    tsb.pp.setup(adata, time="time", subject="subject", group="group", baseline="start")
    getattr(tsb.tl, key)(adata)
    tsb.tl.cluster(adata, key=key, k=6, group="high")
    monkeypatch.setattr(Bootstrap, "draw", lambda self, rng: self.fitted + self.residuals)
    monkeypatch.setattr(Bootstrap, "of", lambda values, weights, layout, groups: Bootstrap(layout, values, 0, 1))
    for assessed in ["cluster", key][: 1 if key == "anova" else 2]:
        found = reliability(adata, assessed, n_boot=1, group="high")
        assert found.count() > 20 and found.dropna().eq(1).all()


@pytest.mark.parametrize("method", ["hierarchical", "kmeans", "bisect"])
@pytest.mark.parametrize("on", ["means", "curves"])
def test_real_clusters_are_reliable_and_forced_ones_are_not(method, on):
    adata = study()
    tsb.tl.growth_curve(adata)
    strong, found = np.arange(300) < 50, {}
    for k in (2, 6):
        tsb.tl.cluster(adata, key="growth_curve", method=method, k=k, on=on, mask_var=strong)
        found[k] = reliability(adata, "cluster", n_boot=5)
    assert found[2].notna().tolist() == strong.tolist()
    assert found[2].min() == 1
    assert found[6].mean() < 0.9


def test_powers_and_signs_are_less_sure_than_shapes():
    adata = study(SUBJECT)
    tsb.tl.growth_curve(adata)
    tsb.tl.cluster(adata, key="growth_curve", method="power_sign")
    assert 0.2 < reliability(adata, "cluster")[:50].mean() < reliability(adata, "growth_curve")[:50].mean()


@pytest.mark.parametrize(("layout", "kind"), [(Layout.of(TIME), "parallel"), (cohort(8), "strong slopes")])
def test_repeats_vary_as_new_experiments_would(layout, kind):
    rng = np.random.default_rng(2)
    values = noise(layout, 3000, rng, kind, prior_df=np.inf)
    bootstrap = Bootstrap.of(values, None, layout)

    def rise(own):
        return np.diff(time_means(own, None, TimeCourse.of(layout))[:, [0, -1]])[:, 0]

    repeats = np.array([rise(bootstrap.draw(rng)) for _ in range(100)])
    assert repeats.var(axis=0, ddof=1).mean() == pytest.approx(rise(values).var(), rel=0.1)


def test_masks_threads_and_seeds():
    adata = study()
    tsb.tl.quadratic(adata)
    assert reliability(adata, "quadratic", n_jobs=1).equals(reliability(adata, "quadratic", n_jobs=2))
    assert reliability(adata, "quadratic", mask_var=np.arange(300) < 5).count() == 5


def test_dropped_samples_do_not_pass_for_unreliability():
    adata = study()
    tsb.tl.quadratic(adata)
    with pytest.raises(tsb.TsbridgeError, match="came from 30 samples, and there are now 24"):
        reliability(adata[adata.obs["time"] < 8].copy(), "quadratic")


def test_needs_labels():
    adata = study()
    tsb.tl.anova(adata)
    with pytest.raises(tsb.TsbridgeError, match="has none"):
        reliability(adata, "anova")
