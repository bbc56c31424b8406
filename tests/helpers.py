"""Small designs and checks that many tests share."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

import tsbridge as tsb
from tsbridge.curves.fractional import POWERS, candidate_curves, subject_basis

# The growth paper's Table 2: 21 visits by 9 subjects.
TABLE2_VISITS = [
    [0, 4, 24],
    [0, 0.5, 4],
    [0, 0.5],
    [0, 0.5],
    [0, 0.5],
    [0, 0.5, 24],
    [0, 0.5],
    [0, 4, 24],
    [0],
]
TABLE2_TIME = np.concatenate(TABLE2_VISITS)
TABLE2_SUBJECT = np.repeat(np.arange(9), [len(visits) for visits in TABLE2_VISITS])


def make_adata(values, time, *, baseline=None, **columns):
    """Samples x genes with a declared design. Columns other than the design's own are covariates."""
    columns = {name: column for name, column in columns.items() if column is not None}
    obs = pd.DataFrame({"time": time, **columns}, index=[f"x{row:03d}" for row in range(len(time))])
    adata = AnnData(values, obs=obs, var=pd.DataFrame(index=[f"g{gene}" for gene in range(values.shape[1])]))
    roles = {name: name for name in obs if name in ("time", "subject", "group", "technical")}
    tsb.pp.setup(adata, **roles, covariates=[name for name in obs if name not in roles], baseline=baseline)
    return adata


def assert_null_ratios(pval, at_01=1.25, at_001=1.5, *, may_be_timid=False):
    """No more small p-values than a test at the limit would give 999 times in 1,000, and no fewer.

    The lower limit at 0.01 is 0.7 where the upper is 1.25, and 0.5 otherwise.
    """
    assert np.isnan(pval).mean() < 0.2
    pval = np.asarray(pval)[~np.isnan(pval)]
    for level, limit in ((0.01, at_01), (0.001, at_001)):
        count = np.count_nonzero(pval < level)
        assert count <= stats.binom.ppf(0.999, len(pval), level * limit), (level, count / len(pval) / level)
    count, least = np.count_nonzero(pval < 0.01), 0 if may_be_timid else 0.7 if at_01 <= 1.25 else 0.5
    assert count >= max(stats.binom.ppf(0.001, len(pval), 0.01 * least), 1), count / len(pval) / 0.01


def candidate_terms(layout, order):
    """The growth curves of one order as columns: samples x 1 or 2, centred and orthogonal."""
    axis, families = candidate_curves(layout, order, "auto", POWERS)
    stacks = (axis.terms(layout.times, family)[:, layout.time_index] for family in families)
    return [terms for stack in stacks for terms in subject_basis(stack)[0][..., 1:]]


def analysed(method, adata, **options):
    """The results table of one analysis, leaving `adata` as it is."""
    return tsb.get.results(getattr(tsb.tl, method)(adata, copy=True, **options), method)


def ask_r(code, **tables):
    """Run R code with these data frames and matrices in scope. Its last value comes back as a DataFrame."""
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for name, table in tables.items():
            pd.DataFrame(table).to_csv(Path(folder) / name, index=False, float_format="%.17g")
            reader = "read.csv" if isinstance(table, pd.DataFrame) else "function(x) as.matrix(read.csv(x))"
            lines.append(f"{name} <- ({reader})('{name}')")
        lines.append(f"answer <- as.data.frame(local({{{code}}}))")
        lines.append("write.csv(format(answer, digits = 17), 'answer', row.names = FALSE, quote = FALSE)")
        (Path(folder) / "script.R").write_text("\n".join(lines))
        done = subprocess.run(["Rscript", "script.R"], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return pd.read_csv(Path(folder) / "answer", skipinitialspace=True)
