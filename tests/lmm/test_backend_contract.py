"""What every backend must give: the same curves, coefficients, errors and degrees of freedom."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tsbridge as tsb
from tests.helpers import TABLE2_SUBJECT, TABLE2_TIME, make_adata

LME4 = pytest.param("lme4", marks=[pytest.mark.rpy2, pytest.mark.r("lme4")])
OTHERS = [LME4, "statsmodels"]
ALL = ["batched", *OTHERS]

# Plain lmerTest, with none of our code. Its optimiser is tightened, since it is the yardstick.
LMERTEST = """
d <- jsonlite::fromJSON(file("stdin"))
control <- lme4::lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-9), check.conv.singular = "ignore")
fits <- lapply(d$cases, function(case) lapply(seq_len(ncol(d$Y)), function(gene) {
  data <- list(y = d$Y[, gene], X = d$X, Z = d$X[, seq_len(case$q), drop = FALSE], g = d$groups)
  w <- if (case$weighted) d$W[, gene] else rep(1, nrow(d$Y))
  fit <- lmerTest::lmer(y ~ 0 + X + (0 + Z | g), data, REML = case$reml, weights = w, control = control)
  table <- unname(summary(fit)$coefficients)
  list(beta = table[, 1], se = table[, 2], df = table[, 3],
       loglik = c(logLik(fit)), singular = lme4::isSingular(fit))
}))
cat(jsonlite::toJSON(fits, digits = NA, auto_unbox = TRUE))
"""
CASES = {
    "intercept": {"q": 1, "reml": True, "weighted": False},
    "intercept by ML": {"q": 1, "reml": False, "weighted": False},
    "slope": {"q": 2, "reml": True, "weighted": False},
    "3 x 3": {"q": 3, "reml": True, "weighted": False},
    "weighted slope": {"q": 2, "reml": True, "weighted": True},
}


@pytest.fixture(scope="module")
def cohort():
    """12 subjects with curves of their own, and missing values that differ by gene."""
    rng = np.random.default_rng(0)
    groups, x = np.repeat(np.arange(12), 6), np.tile(np.linspace(-1, 1, 6), 12)
    X = np.vander(x, 3, increasing=True)
    Y = np.einsum("nk,nkg->ng", X, rng.normal(1, 1, (12, 3, 4))[groups]) + rng.normal(0, 0.5, (72, 4))
    Y[rng.random(Y.shape) < 0.15] = np.nan
    return {"Y": Y, "X": X, "groups": groups, "W": rng.uniform(0.3, 3, Y.shape)}


@pytest.fixture(scope="module")
def lmertest(cohort):
    request = json.dumps({**{name: x.tolist() for name, x in cohort.items()}, "cases": CASES}).replace(
        "NaN", "null"
    )
    done = subprocess.run(["Rscript", "-e", LMERTEST], input=request, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {
        case: {name: np.array([fit[name] for fit in fits]) for name in fits[0]}
        for case, fits in json.loads(done.stdout).items()
    }


@pytest.mark.r("lmerTest", "jsonlite")
@pytest.mark.parametrize("backend", ALL)
@pytest.mark.parametrize("case", CASES)
def test_fit_equals_lmertest(cohort, lmertest, case, backend):
    Y, X, groups, W = cohort.values()
    q, reml, weighted = CASES[case].values()
    arguments = (Y, X, groups, X[:, :q], W if weighted else None, reml, backend)
    if weighted and backend == "statsmodels":
        with pytest.raises(tsb.TsbridgeError, match="cannot use weights"):
            tsb.lmm.fit(*arguments)
        return
    fit, expected = tsb.lmm.fit(*arguments, n_jobs=1), lmertest[case]
    regular = ~expected["singular"]
    assert fit.converged.all() and regular.sum() >= 2
    np.testing.assert_allclose(fit.loglik, expected["loglik"], atol=1e-4)
    for name, tolerance in (("beta", 1e-3), ("se", 1e-3), ("df", 1e-2)):
        np.testing.assert_allclose(getattr(fit, name)[regular], expected[name][regular], rtol=tolerance)


@pytest.mark.parametrize("backend", OTHERS)
@pytest.mark.parametrize("q", [1, 2, 3])
def test_singular_optima_are_reached(backend, q):
    adata = tsb.datasets.simulate(15, n_subjects=6, missed=0.2, sd_subject=0.05)
    X = np.vander(np.log1p(adata.obs["time"]), 3, increasing=True)
    ours, theirs = (
        tsb.lmm.fit(adata.X, X, adata.obs["subject"], X[:, :q], reml=False, backend=name, n_jobs=1)
        for name in ("batched", backend)
    )
    assert ours.singular.sum() >= 3 and theirs.converged.all()
    np.testing.assert_allclose(theirs.loglik, ours.loglik, atol=1e-4, rtol=0)


@pytest.mark.parametrize("backend", ALL)
def test_bad_genes_stop_nothing_and_order_is_irrelevant(cohort, backend):
    Y, X, groups, _ = cohort.values()
    bad = np.column_stack([np.full(72, np.nan), np.ones(72), np.r_[1.0, 2.0, np.full(70, np.nan)]])
    alone = tsb.lmm.fit(Y, X, groups, backend=backend, n_jobs=1)
    mixed = tsb.lmm.fit(np.hstack([bad, Y[:, ::-1]]), X, groups, backend=backend, n_jobs=1)
    assert mixed.converged.tolist() == [False] * 3 + [True] * 4
    assert np.isnan(mixed.beta[:3]).all()
    np.testing.assert_allclose(mixed.beta[:2:-1], alone.beta, rtol=1e-9)
    assert tsb.lmm.fit(Y[:, :0], X, groups, backend=backend).beta.shape == (0, 3)


@pytest.mark.parametrize("backend", ALL)
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_scale_of_the_data_is_irrelevant(cohort, backend, scale):
    Y, X, groups, _ = cohort.values()
    plain, scaled = (tsb.lmm.fit(Y * s, X * [1, s, 1], groups, backend=backend, n_jobs=1) for s in (1, scale))
    np.testing.assert_allclose(scaled.se / [scale, 1, scale], plain.se, rtol=1e-4)


def assert_same_curves(adata, backend, n_genes, **options):
    tsb.tl.growth_curve(adata, **options)
    check = tsb.tl.cross_check(
        adata, backend=backend, n_top=n_genes // 2, n_random=n_genes - n_genes // 2, n_jobs=1
    )
    assert check.index.nunique() == n_genes
    assert (check["aic_difference"].abs() < 1e-3).all()
    regular = check[check["same_powers"] & ~check["singular"]]
    assert (regular[["coefficient_difference", "se_difference"]] < 1e-3).all(axis=None)
    assert check["agrees"].all()
    return regular


@pytest.mark.parametrize("backend", OTHERS)
class TestGrowthCurves:
    def test_missed_visits(self, backend):
        assert len(assert_same_curves(tsb.datasets.simulate(50, missed=0.25), backend, 3))

    def test_table_2_with_a_covariate(self, backend):
        rng = np.random.default_rng(0)
        values = rng.normal(size=(21, 6)) + rng.normal(size=(9, 6))[TABLE2_SUBJECT]
        adata = make_adata(values, TABLE2_TIME, subject=TABLE2_SUBJECT, age=rng.normal(size=9)[TABLE2_SUBJECT])
        assert len(assert_same_curves(adata, backend, 6))

    @pytest.mark.parametrize("order", [1, 2])
    def test_random_curves(self, backend, order):
        adata = tsb.datasets.simulate(20, missed=0.1, sd_slope=0.6, sd_subject=0.5)
        assert_same_curves(adata, backend, 2, random="curve", order=order, powers=[-1, 0, 1])

    def test_sleep_blood(self, backend, data_dir):
        adata = read(data_dir / "sleep_blood", subject="subject", group="group")
        assert len(assert_same_curves(adata, backend, 2, order=1))

    def test_mtb(self, backend, data_dir):
        assert len(assert_same_curves(read(data_dir / "mtb", subject="subject"), backend, 4))

    def test_cll_bcr(self, backend, cll_sample):
        assert len(assert_same_curves(cll_sample, backend, 6))


def read(folder, **design):
    adata = tsb.read(folder / "expression.tsv.gz", folder / "samples.tsv", time="time", **design)
    tsb.pp.normalize(adata)
    return adata


@pytest.fixture(scope="module")
def cll_sample(data_dir):
    return read(data_dir / "cll_bcr", subject="subject", group="group")[:, ::100].copy()


WITHOUT_LANES = """
import sys
import numpy as np
sys.modules["tsbridge.lmm.lanes"] = None
import tsbridge as tsb

adata = tsb.datasets.simulate(4, n_subjects=6, sd_slope=0.5)
tsb.run(adata, n_jobs=1)  # the default backend then runs on NumPy
adata.X[0, :2] = np.nan
for random in ("intercept", "curve"):
    tsb.tl.growth_curve(adata, order=1, powers=[0, 1], random=random, backend=sys.argv[1], n_jobs=1)
    print(*adata.varm["growth_curve_fit"]["df"])
"""


@pytest.mark.parametrize("backend", OTHERS)
def test_other_backends_need_no_lanes(backend):
    done = subprocess.run([sys.executable, "-c", WITHOUT_LANES, backend], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    adata = tsb.datasets.simulate(4, n_subjects=6, sd_slope=0.5)
    adata.X[0, :2] = np.nan
    for random, line in zip(("intercept", "curve"), done.stdout.splitlines(), strict=True):
        tsb.tl.growth_curve(adata, order=1, powers=[0, 1], random=random)
        np.testing.assert_allclose(np.array(line.split(), float), adata.varm["growth_curve_fit"]["df"], rtol=0.01)


def test_only_lanes_reach_below_numba():
    package = Path(tsb.__file__).parent
    users = {
        path.parent for path in package.rglob("*.py") if re.search("numba.core|llvmlite", path.read_text("utf-8"))
    }
    assert users == {package / "lmm" / "lanes"}
