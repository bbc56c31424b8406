"""Cell types, rhythms, other methods, and studies that do not fit."""

import re

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import tsbridge as tsb
from tests.helpers import make_adata
from tsbridge.report._summary import summary_text

pytestmark = pytest.mark.filterwarnings("ignore::tsbridge.TsbridgeWarning")
RESPONDING = "T <cells> & co"


@pytest.fixture(scope="module")
def cell_types():
    rng, n = np.random.default_rng(0), 2400
    obs = pd.DataFrame({"donor": rng.choice(list("abcd"), n), "time": rng.choice([0, 2, 6, 24], n)})
    obs["type"] = rng.choice(["B", RESPONDING, "rare"], n, p=[0.495, 0.495, 0.01])
    rate = np.ones((n, 1500))
    rate[(obs["type"] == RESPONDING) & (obs["time"] == 6), :60] = 4
    cells = AnnData(rng.poisson(rate).astype(np.float32), obs=obs.rename(index=str))
    cells.var_names = [f"g{number}" for number in range(cells.n_vars)]
    bulks = tsb.pp.pseudobulk(cells, by="type", time="time", subject="donor")
    tsb.run(bulks, methods=["growth_curve"], gene_sets={"burst": list(cells.var_names[:30])})
    return bulks


def test_cell_types_have_an_overview_and_a_switch(cell_types, show):
    page, found = show(cell_types), tsb.get.results(cell_types[RESPONDING], "growth_curve").query("padj <= 0.05")
    peaks = [str((found["peak_time"] == time).sum()) for time in (2, 6, 24)]
    row = page.texts("#cell-types tr:last-child td")
    assert row[:3] == [RESPONDING, "1,500", str(len(found))] and row[-4:-1] == peaks and len(found) >= 60
    assert "within each cell type" in page.text("#cell-types .brief") and "within each cell type" in page.text(
        "#methods"
    )
    assert re.match("rare was left out. .* cells", page.text("#cell-types .alert"))
    assert page.menu("#study").first_selected_option.text == RESPONDING
    page.menu("#study").select_by_visible_text("B")
    assert page.text("#findings h2") == "Findings in B"
    page.driver.back()
    assert page.text("#findings h2") == f"Findings in {RESPONDING}" and page.texts(".finding .count")[0] == row[2]
    assert set(page.table()["cell type"]) == {RESPONDING}
    assert f"For the cell type {RESPONDING}, the study had" in page.text("#methods")


def test_the_summary_of_cell_types_names_each(cell_types):
    text = summary_text(cell_types, ["growth_curve"])
    found = (tsb.get.results(cell_types[RESPONDING], "growth_curve")["padj"] <= 0.05).sum()
    assert "within each type" in text.splitlines()[0]
    assert re.search(rf"{RESPONDING} +1 of 1 gene sets change over time: burst", text)
    assert re.search(rf"{RESPONDING} +{found} of 1,500 genes change", text) and re.search(
        "Left out\n +rare +", text
    )


def test_past_the_limit_it_keeps_the_significant_genes_and_says_so(cell_types, show, monkeypatch, tmp_path):
    monkeypatch.setattr("tsbridge.report._page.MOST_BYTES", limit := 300_000)
    page, table = show(cell_types, study=RESPONDING), tsb.get.results(cell_types[RESPONDING], "growth_curve")
    kept = page.table().index
    assert 0.9 * limit < (tmp_path / "report.html").stat().st_size <= limit
    assert 60 < len(kept) < 1500 and table["pval"][kept].max() <= table["pval"].drop(kept).min()
    assert f"the {len(kept):,} most significant of 1,500" in page.text("#genes .notes")
    page.paste(f"{table['pval'].idxmax()} nope")
    assert f"Not found: nope. In the study, but only in the result files: {table['pval'].idxmax()}." in page.text(
        ".notes p"
    )


def test_rhythms_have_a_table_a_cosine_and_phases(show):
    time, group = np.tile(np.arange(0, 48, 4.0), 4), np.repeat(["control", "fed"], 24)
    values = np.random.default_rng(0).normal(0, 0.2, (48, 100))
    values[:, :20] += np.cos(2 * np.pi * (time[:, None] - np.repeat([5, 17], 10)) / 24)
    values[group == "fed", :5] *= 2
    adata = make_adata(values, time, group=group)
    tsb.run(adata, methods=["rhythm"], period=24)
    page, table = show(adata, key="rhythm", list="control"), tsb.get.results(adata, "rhythm", "control")
    shown = page.table()
    np.testing.assert_allclose(
        shown[["amplitude (input scale)", "phase"]], table.loc[shown.index, ["amplitude", "phase"]], rtol=1e-3
    )
    y = np.array(re.split("[ ,]", page.attributes("aside .curve", "points")[0]), dtype=float)[1::2]
    cosine = np.cos(2 * np.pi * (np.linspace(0, 44, len(y)) - shown["phase"].iloc[0]) / 24)
    assert np.corrcoef(-y, cosine)[0, 1] > 0.999
    page.click("[aria-label='phase 16 to 18']")
    assert set(page.names()) == set(table.query("padj <= 0.05 and 16 <= phase < 18").index) != set()
    page.click("#genes .questions button", "Which rhythms differ")
    changed = tsb.get.results(adata, "compare_rhythms").query("padj <= 0.05")["amplitude_change"]
    assert f"{(changed > 0).sum()} are stronger in fed" in page.text("#genes .answer")
    assert page.names()[0] == changed.idxmax()
    earlier = (tsb.get.results(adata, "compare_rhythms")["phase_shift"][changed.index] < 0).sum()
    assert f"The peak is earlier in fed for {earlier} and" in page.text("#genes .answer")
    assert "Largest (change in amplitude, input scale)" in page.text("#findings")


def test_genes_whose_replicates_agree_by_chance_are_no_finding(show):
    adata = tsb.datasets.simulate(100, n_replicates=3, changing=0)
    tsb.run(adata, methods=["loocv", "growth_curve"])
    page = show(adata)
    assert tsb.get.results(adata, "loocv")["passed"].any()
    assert page.texts(".finding") == ["0 of 100 genes change over time."] and page.text("#when") == ""


def test_every_method_has_a_view_with_three_groups(show):
    adata = tsb.datasets.simulate(60, n_replicates=3, groups=["control", "a/b", "c"], changing=0.5, effect=3)
    methods = ["loocv", "anova", "spline", "compare_groups", "normality", "cluster", "reliability"]
    options = {"cluster": {"key": "compare_groups", "k": 2}, "reliability": {"n_boot": 5}}
    tsb.run(
        adata,
        methods=methods,
        params=options | {"linear_model": {"formula": "~ group", "test": "group"}},
        min_change=1,
    )
    page = show(adata)
    assert page.text("h1") == "Time course of a/b, c against control"
    views = page.run("return study.genes.views.map(({key, name}) => [key, name])")
    assert {key for key, _ in views} == set(adata.uns["tsbridge"]["run"]["keys"])
    for key, name in views:
        page.run("go(arguments[0])", {"key": key, "list": name})
        assert len(page.names()) == 15 and not re.search("NaN|undefined|null", page.text("main"))
    table = tsb.get.results(adata, "compare_groups")
    page.run("go(arguments[0])", {"key": "compare_groups", "list": "a/b minus control"})
    shown = page.table()
    np.testing.assert_allclose(
        shown["largest difference (input scale)"], table["max_change_a_b"][shown.index], rtol=1e-3
    )
    np.testing.assert_allclose(shown["adj. p, any group"], table["padj_any"][shown.index], rtol=3e-3)
