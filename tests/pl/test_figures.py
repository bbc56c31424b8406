import inspect

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text

import tsbridge as tsb
from tests.helpers import TABLE2_SUBJECT, TABLE2_TIME, make_adata
from tests.pl.conftest import assert_inside, drawn, texts
from tsbridge._adata.colours import PATTERNS
from tsbridge._adata.time_axis import TimeAxis
from tsbridge.methods import quadratic

DOLLARS, TREATED = r"$\nonsense$", "_$^$/x"
ARGUMENTS = {
    "crosstab": {"rows": "quadratic", "columns": "growth_curve", "group": TREATED},
    "curves": {"genes": DOLLARS},
    "differences": {"genes": DOLLARS},
    "loocv_envelope": {"genes": DOLLARS},
    "pvalues": {"key": "quadratic"},
}
NEEDS = {
    **dict.fromkeys(["crosstab", "patterns", "pvalues"], "quadratic"),
    **dict.fromkeys(["curves", "heatmap", "power_groups", "volcano"], "growth_curve"),
    **dict.fromkeys(["loocv_envelope", "loocv_scores"], "loocv"),
    **{name: name for name in ("normality", "reliability", "enrichment_sweep")},
    "differences": "compare_groups",
    "enrichment": "enrich",
}


def study():
    adata = tsb.datasets.simulate(
        200, n_subjects=5, groups=["Control", TREATED], changing=0.4, effect=2, missed=0.1
    )
    adata.var_names = [DOLLARS, *adata.var_names[1:]]
    return adata


@pytest.fixture(scope="module")
def adata():
    adata = study()
    effect = adata.var["true_effect"]
    sets = {DOLLARS: list(effect.index[effect > 0]), "rest": list(effect.index[effect <= 0])}
    tsb.run(adata, gene_sets=sets)
    tsb.tl.normality(adata)
    tsb.tl.cluster(adata, key="quadratic", k=3, group=TREATED)
    tsb.tl.reliability(adata, key="quadratic", n_boot=10, group=TREATED)
    tsb.tl.enrichment_sweep(adata, sets, key="quadratic", ks=[2, 3], group=TREATED)
    return adata


@pytest.mark.parametrize("name", [*NEEDS, "samples", "visits"])
def test_draws_users_text_inside_the_figure(adata, name):
    function = getattr(tsb.pl, name)
    result = function(adata, **ARGUMENTS.get(name, {}))
    assert isinstance(result, Figure) == (name == "volcano" or "ax" not in inspect.signature(function).parameters)
    assert_inside(result.figure)


@pytest.mark.parametrize("name", NEEDS)
def test_names_the_missing_call(name):
    with pytest.raises(tsb.TsbridgeError, match=rf"tsb\.tl\.{NEEDS[name]}\("):
        getattr(tsb.pl, name)(study(), **ARGUMENTS.get(name, {}))
    assert not plt.get_fignums()


@pytest.mark.parametrize("name", ["curves", "differences", "loocv_envelope"])
def test_suggests_close_names(adata, name):
    with pytest.raises(tsb.TsbridgeError, match="Did you mean 'gene17'"):
        getattr(tsb.pl, name)(adata, ["gene2", "GENE17"])
    assert not plt.get_fignums()


def test_curves_show_the_data_and_the_fit_in_real_times(adata):
    _, ax = plt.subplots()
    assert tsb.pl.curves(adata, "gene5", group=TREATED, ax=ax) is ax
    points = tsb.get.observations(adata, "gene5", group=TREATED)
    np.testing.assert_allclose(ax.collections[0].get_offsets(), points[["time", "value"]])
    time, mean = drawn(ax, "curve")[0].get_data()
    np.testing.assert_allclose(mean, tsb.get.curves(adata, genes="gene5", times=time, group=TREATED)["mean"])
    means = tsb.get.means(adata, genes="gene5", group=TREATED)
    np.testing.assert_allclose(drawn(ax, "means")[0].get_xydata(), means[["time", "mean"]])
    np.testing.assert_allclose(
        np.array(drawn(ax, "intervals")[0].get_segments())[..., 1], means[["lower", "upper"]]
    )
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "1", "2", "4", "8", "24"]
    assert ax.get_xlabel() == "time (h, log spacing)"
    assert len(tsb.pl.curves(adata, "gene5", group=TREATED, subjects=True).lines) == 5 + 2


def test_says_why_a_gene_has_no_result():
    adata = tsb.datasets.simulate(30)
    tsb.tl.quadratic(adata, mask_var=adata.var_names != "gene3")
    assert tsb.pl.curves(adata, "gene3").get_title() == "gene3\nno result: masked"


def test_a_group_keeps_its_colour(adata):
    lines = [
        drawn(tsb.pl.curves(adata, "gene5"), "means")[1],
        tsb.pl.curves(adata, "gene5", group=TREATED).lines[0],
        tsb.pl.differences(adata, "gene5").lines[1],
        tsb.pl.enrichment_sweep(adata).lines[0],
    ]
    assert len({to_hex(line.get_color()) for line in lines}) == 1


def test_differences_are_the_stored_ones(adata):
    line = tsb.pl.differences(adata, "gene5").lines[1]
    row = tsb.get.results(adata, "compare_groups").loc["gene5"]
    np.testing.assert_allclose(line.get_xdata().astype(float), [0, 1, 2, 4, 8, 24], atol=1e-9)
    assert list(line.get_ydata()) == [row[f"diff__$^$_x_{time}"] for time in (0, 1, 2, 4, 8, 24)]


def test_the_gallery_counts_every_pattern(adata):
    assert list(PATTERNS) == [*quadratic.PATTERNS, "OTHER"]
    counts = tsb.get.results(adata, "quadratic", TREATED)["pattern"].value_counts()
    for ax, pattern in zip(tsb.pl.patterns(adata).axes, PATTERNS, strict=True):
        assert ax.get_title().startswith(pattern)
        assert f"(n = {counts[pattern]})" in ax.get_title()


def test_heatmap_rows_belong_to_their_names(adata):
    ax = tsb.pl.heatmap(adata, genes=["gene9", "gene2", "gene30", "gene7"], group=TREATED)
    for label, row in zip(ax.get_yticklabels(), ax.images[0].get_array(), strict=True):
        means = tsb.get.means(adata, genes=label.get_text(), group=TREATED)["mean"]
        np.testing.assert_allclose(row, (means - means.mean()) / means.std())
    clustered = tsb.pl.heatmap(adata, "cluster").images[0].get_array()
    assert len(clustered) == tsb.get.results(adata, "cluster")["cluster"].count()


@pytest.mark.parametrize("key", ["growth_curve", "quadratic", "anova", "contrasts"])
def test_a_spike_gets_its_means_and_no_curve(key):
    time = np.repeat(np.arange(7.0), 4)
    values = np.random.default_rng(0).normal(0, 0.2, (28, 50))
    values[:, 0] += 5 * (time == 3)
    values[:, 1] += time
    adata = make_adata(values, time)
    getattr(tsb.tl, key)(adata)
    spike, line = tsb.pl.curves(adata, "g0"), tsb.pl.curves(adata, "g1")
    np.testing.assert_allclose(drawn(spike, "means")[0].get_ydata(), 5 * (np.arange(7) == 3), atol=0.4)
    assert not drawn(spike, "curve")
    assert len(drawn(line, "curve")) == (key in ("growth_curve", "quadratic"))


def test_a_group_that_the_test_skipped_is_drawn_all_the_same():
    adata = tsb.datasets.simulate(50, groups=["control", "treated"])
    adata = adata[(adata.obs["group"] == "treated") | adata.obs["time"].isin([0, 24])].copy()
    with pytest.warns(tsb.TsbridgeWarning, match="Skipped growth_curve for group 'control'"):
        tsb.tl.growth_curve(adata)
    assert [len(line.get_xdata()) for line in drawn(tsb.pl.curves(adata, "gene5"), "means")] == [2, 6]
    assert tsb.pl.heatmap(adata).images[0].get_array().shape[1] == 8


def test_a_heatmap_of_differences_names_their_direction_and_keeps_to_min_change(adata):
    table = tsb.get.results(adata, "compare_groups").query("padj_any <= 0.05 and abs(max_change) >= 2")
    ax = tsb.pl.heatmap(adata, "compare_groups", n_genes=60, min_change=2)
    names, rows = (
        [label.get_text().replace("\\$", "$") for label in ax.get_yticklabels()],
        ax.images[0].get_array(),
    )
    assert set(names) == set(table.index)
    np.testing.assert_allclose(np.abs(rows).max(axis=1), table.loc[names, "max_change"].abs())
    assert "minus Control" in ax.get_title()


def test_axes_name_the_stages():
    stages = ["egg", "larva $1$", "adult"]
    adata = tsb.datasets.simulate(50, times=(0, 1, 2), effect=3)
    adata.obs["stage"] = np.array(stages)[adata.obs["time"].astype(int)]
    tsb.pp.setup(adata, time="stage", subject="subject", time_labels=stages)
    tsb.tl.anova(adata)
    for ax in (tsb.pl.curves(adata, "gene5"), tsb.pl.heatmap(adata), tsb.pl.visits(adata)):
        assert [label.get_text() for label in ax.get_xticklabels()] == ["egg", r"larva \$1\$", "adult"]
        assert ax.get_xlabel() == "stage"


def test_visits_match_the_growth_papers_table():
    ax = tsb.pl.visits(make_adata(np.zeros((21, 1)), TABLE2_TIME, subject=TABLE2_SUBJECT))
    filled = (ax.images[0].get_array() < 1).any(axis=2)
    assert filled.sum(axis=0).tolist() == [9, 6, 3, 3]
    assert ax.get_title() == "15 of 36 visits missed"


def test_power_has_a_line_for_each_other_setting():
    plan = tsb.tl.plan([0, 1, 4], n_replicates=[3, 2], effect=[0.5, 1], method="anova", n_genes=200, n_studies=1)
    lines = tsb.pl.power(plan).lines
    assert [line.get_label() for line in lines] == ["effect 0.5", "effect 1"]
    np.testing.assert_allclose(lines[1].get_xydata(), plan.query("effect == 1")[["n_replicates", "power"]][::-1])


@given(st.lists(st.integers(-60, 100_000), min_size=2, max_size=40, unique=True))
def test_any_times_get_ticks_within_the_axis(minutes):
    axis = TimeAxis.of(make_adata(np.zeros((len(minutes), 1)), np.array(minutes) / 60))
    np.testing.assert_allclose(axis.time_at(axis.position(axis.times)), axis.times, atol=1e-6)
    ticks = axis.ticks()
    positions = axis.position(np.array(list(ticks)))
    assert len(set(ticks.values())) == len(ticks) >= 2
    assert positions.min() > -1e-9 and positions.max() < 1 + 1e-9 and np.diff(positions).min() > 0.05


@given(st.lists(st.integers(0, 500), min_size=2, max_size=20, unique=True), st.data())
def test_the_tick_at_the_peak_stays(times, data):
    axis, peak = TimeAxis(np.sort(times).astype(float), None), data.draw(st.sampled_from(times))
    assert peak in axis.ticks([peak])


def test_a_panel_keeps_the_tick_of_its_genes_peak():
    time = np.repeat([0, 10, 15, 60, 120, 180], 3)
    values = np.random.default_rng(0).normal(0, 0.1, (18, 30))
    values[:, :2] += 4 * (time[:, None] == [10, 15])
    adata = tsb.tl.anova(make_adata(values, time), copy=True)
    first, second = (
        texts(ax.get_xticklabels()) for ax in tsb.pl.curves(adata, ["g0", "g1"], spacing="linear").axes
    )
    assert "10" in first and "15" not in first and "15" in second


def test_panels_and_rows_are_titled_by_symbol(adata):
    adata = adata.copy()
    adata.var["Gene symbol"] = ["", "IL2", "IL2", "A /// B", *[None] * 196]
    expected = ["IL2 (gene2)", "IL2 (gene3)", "A / B", "gene9"]
    for figure in (tsb.pl.curves, tsb.pl.differences, tsb.pl.loocv_envelope):
        assert [ax.get_title().split("\n")[0] for ax in figure(adata, ["IL2", "B", "gene9"]).axes] == expected
    assert set(texts(tsb.pl.heatmap(adata, genes=["IL2", "B", "gene9"]).get_yticklabels())) == set(expected)
    with pytest.raises(tsb.TsbridgeError, match="asks for 'gene2', 'gene3'"):
        tsb.pl.curves(adata, "IL2", ax=plt.subplots()[1])


def test_the_volcano_draws_its_table_and_keeps_names_apart(adata):
    table = tsb.get.volcano(adata, "compare_groups", n_genes=15)
    ax = tsb.pl.volcano(adata, "compare_groups", n_genes=15)
    for direction, own in table.groupby("direction", observed=True):
        np.testing.assert_allclose(drawn(ax, direction)[0].get_offsets(), own[["size", "significance"]])
    assert {text.replace("\\$", "$") for text in texts(ax.texts)} == set(table.loc[table["named"], "label"])
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text).padded(-1) for text in ax.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) for box in boxes)


def test_clusters_of_no_genes_are_refused_and_a_reliability_is_found_under_any_key():
    adata = tsb.datasets.simulate(30, n_replicates=3, changing=0)
    tsb.tl.quadratic(adata)
    with pytest.warns(tsb.TsbridgeWarning, match="0 genes"):
        tsb.tl.cluster(adata, key="quadratic")
    with pytest.raises(tsb.TsbridgeError, match="No gene was clustered"):
        tsb.pl.heatmap(adata, "cluster")
    tsb.tl.reliability(adata, key="quadratic", n_boot=2, key_added="steady")
    for keys in (None, "quadratic", "steady"):
        assert texts(tsb.pl.reliability(adata, keys).get_legend().texts) == ["steady (n = 30)"]
