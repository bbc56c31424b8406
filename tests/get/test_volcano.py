import numpy as np
import pytest
from numpy.testing import assert_allclose

import tsbridge as tsb
from tests.helpers import make_adata

TIME, GROUP = np.tile(np.repeat([0.0, 1, 2, 3, 4], 3), 3), np.repeat(["control", "a", "b"], 15)


@pytest.fixture(scope="module")
def adata():
    """In group a, g0 dips by 4 at time 2 and g1 rises by 2."""
    values = np.random.default_rng(0).normal(0, 0.1, (45, 60))
    values[:, 0] -= 4 * ((TIME == 2) & (GROUP == "a"))
    values[:, 1] += TIME / 2 * (GROUP == "a")
    adata = make_adata(values, TIME, group=GROUP)
    for method in ("growth_curve", "quadratic", "anova", "compare_groups", "contrasts"):
        getattr(tsb.tl, method)(adata)
    tsb.tl.linear_model(adata, "~ group * C(time)", test="group:C(time)")
    return adata


@pytest.mark.parametrize(
    ("key", "contrast"),
    [
        ("growth_curve", "a"),
        ("quadratic", "a"),
        ("anova", "a"),
        ("compare_groups", "a minus control"),
        ("linear_model", None),
    ],
)
def test_sizes_are_the_planted_changes(adata, key, contrast):
    table = tsb.get.volcano(adata, key, contrast=contrast, n_genes=2)
    assert_allclose(table["size"][:2], [-4, 2], atol=0.3)
    assert table["direction"][:2].tolist() == ["down", "up"]
    assert table.loc[table["named"], "gene"].tolist() == ["g0", "g1"]
    assert table["significance"][:2].min() > table["significance"][2:].max()


def test_contrasts_are_the_stored_ones(adata):
    table, stored = tsb.get.volcano(adata, "contrasts"), tsb.get.results(adata, "contrasts")
    assert table["contrast"].tolist() == stored["contrast"].tolist()
    assert_allclose(table[["size", "pval", "padj"]], stored[["logfc", "pval", "padj"]])
    assert table["significant"].tolist() == (stored["padj"] <= 0.05).tolist()
    counts = tsb.get.responses(adata, group="a", min_change=1.25)
    assert counts[["time", "up", "down"]].to_numpy().tolist() == [[1, 0, 0], [2, 0, 1], [3, 1, 0], [4, 1, 0]]


def test_a_difference_is_marked_only_in_its_own_group(adata):
    table = tsb.get.volcano(adata, "compare_groups", group="b")
    assert table["direction"][:2].tolist() == ["in another group"] * 2
    assert_allclose(table["padj"], tsb.get.results(adata, "compare_groups")["padj_any"])


def test_between_rhythms_the_size_is_the_change_in_amplitude_and_a_shift_is_not_small():
    """In the second group, g0 has lost its rhythm, g1 peaks 12 hours later, and g2 is only higher."""
    time, fed = np.tile(np.arange(0, 24, 4.0), 6), np.arange(36) >= 18
    values = np.random.default_rng(0).normal(0, 0.05, (36, 40))
    values[:, :2] += np.cos(2 * np.pi * time / 24)[:, None] * np.where(fed[:, None], [0, -2], 2)
    values[:, 2] += 3 * fed
    adata = make_adata(values, time, group=np.where(fed, "fed", "control"))
    tsb.tl.compare_groups(adata, period=24)
    table = tsb.get.volcano(adata, "compare_groups", min_change=1)
    assert_allclose(table["size"][:3], [-2, 0, 0], atol=0.1)
    assert table["significant"][:3].tolist() == [True, True, False]
    assert table.attrs["xlabel"].startswith("change in amplitude") and not table.attrs["min_change"]


def test_min_change_and_chosen_genes(adata):
    table = tsb.get.volcano(adata, group="a", min_change=3, genes="g7")
    assert table.loc[table["significant"], "gene"].tolist() == ["g0"]
    assert table.loc[table["named"], "gene"].tolist() == ["g7"]
    with pytest.raises(tsb.TsbridgeError, match="They are: 'control', 'a', 'b'"):
        tsb.get.volcano(adata, contrast="c")


@pytest.mark.parametrize("contrast", [1, [1], [["a"]], []])
def test_a_contrast_that_is_no_name_gets_the_list_of_names(adata, contrast):
    with pytest.raises(tsb.TsbridgeError, match="They are: 'control', 'a', 'b'"):
        tsb.get.volcano(adata, contrast=contrast)
