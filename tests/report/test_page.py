import re

import numpy as np
import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

import tsbridge as tsb
from tests.conftest import unavailable
from tests.helpers import make_adata
from tests.report import browser

AWKWARD = ["SEPT2", "=x", "<b>", "</script><i>x</i>", "a\"b'&amp;", "{{7*7}}", "<!--"]
TREATED = "<u>treated</u>"


@pytest.fixture(scope="module")
def adata():
    adata = tsb.datasets.simulate(300, n_subjects=5, groups=["control", TREATED], changing=0.3, effect=2)
    adata.var_names = [*AWKWARD, *adata.var_names[len(AWKWARD) :]]
    adata.var["symbol"] = [f"SYM{number}" for number in range(adata.n_vars)]
    adata.obs_names = ["<s>bad</s>", *adata.obs_names[1:]]
    adata.X[0] += np.random.default_rng(0).normal(0, 1, adata.n_vars)
    adata.X[3, 20] = np.nan
    effect = adata.var["true_effect"]
    sets = {"<em>up</em>": list(effect.index[effect > 0]), "rest": list(effect.index[effect <= 0])}
    with pytest.warns(tsb.TsbridgeWarning, match="bad"):
        tsb.run(adata, gene_sets=sets)
    return adata


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not browser.is_installed():
        unavailable("needs chromium and chromedriver")
    with browser.start(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture
def show(chromium, tmp_path):
    def show(adata):
        tsb.report.write(adata, tmp_path / "report.html", title="<q>study</q>")
        chromium.get((tmp_path / "report.html").as_uri())
        return chromium

    yield show
    assert chromium.get_log("browser") == []


def texts(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def listed(page):
    return texts(page, "#table td:first-child")


def search(page, text):
    page.find_element(By.ID, "search").send_keys(Keys.CONTROL, "a", Keys.NULL, text)


def click(page, xpath):
    element = page.find_element(By.XPATH, xpath)
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    element.click()


def test_opens_on_the_strongest_genes_and_sorts_both_ways(adata, show):
    page, table = show(adata), tsb.get.results(adata, "growth_curve", TREATED)
    np.testing.assert_allclose(table.loc[listed(page), "padj"], table["padj"].nsmallest(20), rtol=1e-4)
    for ascending in (True, False):
        click(page, "//th/button[.='max change']")
        assert listed(page) == list(table.sort_values("max_change", ascending=ascending).index[:20])
    click(page, "//button[.='Next']")
    assert listed(page) == list(table.sort_values("max_change", ascending=False).index[20:40])
    Select(page.find_element(By.ID, "group")).select_by_visible_text("control")
    assert listed(page)[0] == tsb.get.results(adata, "growth_curve", "control")["max_change"].idxmax()


def test_search_by_name_symbol_or_list(adata, show):
    page = show(adata)
    search(page, "GENE12")
    assert listed(page)[0] == "gene12"
    assert set(listed(page)) == {name for name in adata.var_names if "gene12" in name}
    search(page, "sym0, gene9 gene10 gene11")
    assert set(listed(page)) == {"SEPT2", "gene9", "gene10", "gene11"}
    search(page, "absent")
    assert texts(page, "#count") == ["No gene matches."]


@pytest.mark.parametrize("key", ["growth_curve", "quadratic"])
def test_a_click_draws_that_genes_points_and_curves(adata, show, key):
    page = show(adata)
    Select(page.find_element(By.ID, "fit")).select_by_value(key)
    gene = listed(page)[5]
    click(page, "//table[@id='table']/tbody/tr[6]")
    assert texts(page, "#gene-name")[0].startswith(gene)

    points = tsb.get.observations(adata, gene)
    script = "return [...document.querySelectorAll('#gene-chart circle')].map(c => c[arguments[0]].baseVal.value)"
    x, y = (page.execute_script(script, side) for side in ("cx", "cy"))
    to_value, to_log_time = np.polyfit(y, points["value"], 1), np.polyfit(x, np.log1p(points["time"]), 1)
    tolerance = np.ptp(points["value"]) / 200
    np.testing.assert_allclose(np.polyval(to_value, y), points["value"], atol=tolerance)
    heights = [
        float(mean.get_dom_attribute("d").split()[1][:-2]) for mean in page.find_elements(By.CLASS_NAME, "mean")
    ]
    np.testing.assert_allclose(
        np.polyval(to_value, heights), tsb.get.means(adata, genes=gene)["mean"], atol=tolerance
    )
    for group, curve in zip(["control", TREATED], page.find_elements(By.CLASS_NAME, "curve"), strict=True):
        x, y = np.array(re.split("[ ,]", curve.get_dom_attribute("points")), dtype=float).reshape(-1, 2).T
        expected = tsb.get.curves(adata, key, genes=gene, times=np.expm1(np.polyval(to_log_time, x)), group=group)
        np.testing.assert_allclose(np.polyval(to_value, y), expected["mean"], atol=tolerance)
    click(page, "//input[@id='subjects']")
    assert len(page.find_elements(By.CLASS_NAME, "subject")) == 10


def test_a_pattern_lists_its_genes(adata, show):
    page, pattern = show(adata), tsb.get.results(adata, "quadratic", TREATED)["pattern"]
    click(page, "(//div[@class='tiles']/button[div/b='LU'])[2]")
    assert set(listed(page)) == set(pattern.index[pattern == "LU"])


def test_differences_lead_with_padj_any_and_name_their_direction(adata, show):
    page, table = show(adata), tsb.get.results(adata, "compare_groups")
    assert f"compare_groups: {TREATED} minus control" in set(texts(page, "#tiles h3")) & set(
        texts(page, "#table th")
    )
    click(page, "(//div[@class='tiles']/button[div/b='up'])[3]")
    rising = table.loc[table["shape"] == "up", "padj_any"]
    np.testing.assert_allclose(rising[listed(page)], rising.nsmallest(20), rtol=1e-4)
    assert "padj group x time" in texts(page, "#table th")
    assert all(words in texts(page, "#paragraph")[0] for words in ("Hemerik", "flipped subjects", "weighted"))


def test_no_curve_is_drawn_that_misses_the_means_or_crosses_a_long_gap(show):
    time = np.repeat([0, 1, 2, 3, 4, 1000.0], 4)
    values = np.random.default_rng(0).normal(0, 0.2, (24, 200))
    values[:, 0] += 5 * (time == 2)
    values[:, 1:100] += np.outer(np.minimum(time, 4), np.linspace(-2, 2, 99))
    adata = make_adata(values, time)
    tsb.tl.quadratic(adata, time_transform=None)
    script = "return data.genes.filter((_, gene) => (choose(gene), document.querySelector('.curve')))"
    drawn = show(adata).execute_script(script)
    held = tsb.get.curves(adata, "quadratic").groupby("gene", observed=True)["mean"].agg(lambda x: x.notna().all())
    fits = tsb.get.results(adata, "quadratic").eval("pval_lack_of_fit > 0.01 and pattern != 'OTHER'")
    assert (fits & ~held).any() and not fits["g0"]
    assert set(drawn) == set(fits.index[fits & held[fits.index]])


def test_users_text_stays_text(adata, show):
    page = show(adata)
    for name in AWKWARD:
        page.execute_script("byId('search').value = arguments[0]; update()", name.split(";")[0])
        assert listed(page)[0] == name
    assert texts(page, "u, s, em, q, td b, i:not(.dot)") == []
    assert texts(page, "#samples .alert b") == ["<s>bad</s>"]
    assert "<em>up</em>" in texts(page, "#enrichment td")
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_the_methods_follow_the_parameters_and_survive_a_file(show, tmp_path):
    adata = tsb.datasets.simulate(80, n_replicates=1, effect=3)
    with pytest.warns(tsb.TsbridgeWarning, match="Skipped loocv"):
        tsb.run(adata, params={"quadratic": {"alpha0": 0.01, "time_transform": "sqrt"}})
    tsb.write(adata, tmp_path / "results.h5ad")
    page = show(tsb.read(tmp_path / "results.h5ad"))
    (paragraph,), (results,) = texts(page, "#paragraph"), texts(page, "#results")
    assert all(words in paragraph for words in ("square root of time", "at most 0.01", "by least squares"))
    assert "Skipped: " in results
    assert {item.split(" (")[0] for item in texts(page, "#methods li")} >= {"Liu et al.", "Tan et al."}
    assert "Yang" not in texts(page, "#methods")[0]


def test_past_the_limit_it_keeps_the_strongest_genes_and_says_so(show, monkeypatch):
    adata = tsb.datasets.simulate(500)
    tsb.tl.anova(adata)
    monkeypatch.setattr("tsbridge.report._genes.MOST_BYTES", 10_000)
    page = show(adata)
    kept = page.execute_script("return data.genes")
    assert 0 < len(kept) < 500
    assert kept == list(tsb.get.results(adata, "anova")["pval"].nsmallest(len(kept)).index)
    assert f"the {len(kept)} genes" in texts(page, "#genes .alert")[0]


def test_draws_no_curve_over_another_layers_points(show):
    adata = tsb.datasets.simulate(30)
    adata.layers["shifted"] = adata.X + 5
    tsb.run(adata, methods=["quadratic", "growth_curve"], params={"growth_curve": {"layer": "shifted"}})
    page = show(adata)
    assert texts(page, "#fit option") == ["growth_curve"]
    assert page.execute_script("return Math.min(...observed(data.genes.indexOf('gene1')))") == pytest.approx(
        adata.X[:, 0].min() + 5
    )


def test_refuses_without_results_or_with_another_suffix(adata, tmp_path):
    with pytest.raises(tsb.TsbridgeError, match=r"tsb\.run"):
        tsb.report.write(tsb.datasets.simulate(10), tmp_path / "report.html")
    with pytest.raises(tsb.TsbridgeError, match=r"\.html"):
        tsb.report.write(adata, tmp_path / "results.h5ad")
    assert list(tmp_path.iterdir()) == []
