"""Null ratios, achieved FDR, power and coverage, beside limma and the growth paper's Wald rule.

    python -m benchmarks.calibration [nulls] [others] [groups] [power] [coverage] [--draws N] [--genes N]

Prints Markdown tables. Needs R with limma, and the real cohorts for their rows.
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import tsbridge as tsb
from tests.helpers import analysed
from tsbridge.curves.time_scale import auto_shift
from tsbridge.inference.fdr import benjamini_hochberg
from tsbridge.linear.layout import Layout
from tsbridge.methods.simulation import TRUE_SHAPES, true_curve

from . import nulls
from .harness import markdown

FDR = 0.05
CHANGING = 0.1
# A changing gene's sum of squares, in typical residual variances. limma then finds about two thirds.
SIGNAL = 22


def design(name, rng):
    """ "6 x 10, 25%" is 6 subjects at 10 times with a quarter of the visits missed, afresh in each draw."""
    if name == "Table 2":
        return nulls.TABLE2
    size, _, missed = name.partition(", ")
    n_subjects, n_times = map(int, size.split(" x "))
    if missed == "independent":
        return Layout.of(nulls.SHORT.repeat(n_subjects))
    times = nulls.SHORT if n_times == 6 else np.arange(n_times) * 3.0
    return nulls.cohort(n_subjects, times, float(missed.rstrip("%") or 0) / 100, rng)


def limma(adata):
    time = adata.obs["time"].to_numpy()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        adata.obs.assign(log_time=np.log(time + auto_shift(time))).to_csv(folder / "samples.csv")
        np.ascontiguousarray(adata.X).tofile(folder / "values")
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True, capture_output=True)
        return dict(
            zip(("limma factor", "limma spline"), np.fromfile(folder / "pvalues").reshape(2, -1), strict=True)
        )


def main_tests(adata):
    found = {
        "growth_curve": analysed("growth_curve", adata),
        "quadratic": analysed("quadratic", adata, time_transform="log"),
        "Wald rule": analysed("growth_curve", adata, test="wald"),
    }
    return {name: table["pval"].to_numpy() for name, table in found.items()} | limma(adata)


def other_tests(adata):
    methods = ("contrasts", "anova", "spline", "order_restricted", "loocv")
    return {name: analysed(name, adata)["pval"] for name in methods}


def ratios(draws):
    pval = np.concatenate(draws)
    return " / ".join(f"{np.sum(pval < level) / np.isfinite(pval).sum() / level:.2f}" for level in (0.01, 0.001))


def null_row(name, kind, tests, studies):
    draws = [tests(adata) for adata in studies]
    return {"design": name, "noise": kind} | {test: ratios([d[test] for d in draws]) for test in draws[0]}


def null_rows(tests, simulated, n_draws, n_genes):
    for name, kind in simulated:
        rng = np.random.default_rng(0)
        layouts = (design(name, rng) for _ in range(n_draws))
        studies = (nulls.as_adata(nulls.noise(layout, n_genes, rng, kind), layout) for layout in layouts)
        yield null_row(name, kind, tests, studies)


def null_table(n_draws, n_genes):
    gaussian = ("Table 2", "3 x 6", "4 x 6", "6 x 6", "6 x 6, 50%", "20 x 6, 25%")
    simulated = [(name, "parallel") for name in gaussian]
    simulated += [("6 x 6, 25%", kind) for kind in ("varied", "unscaled", "heavy", "slopes", "some slopes")]
    simulated += [(name, "strong slopes") for name in gaussian]
    simulated += [(name, "uneven") for name in ("Table 2", "4 x 6", "6 x 12, 25%")]
    return null_rows(main_tests, simulated, n_draws, n_genes)


def others_table(n_draws, n_genes):
    simulated = [(name, "parallel") for name in ("3 x 6, independent", "Table 2", "6 x 6, 25%")]
    simulated += [("4 x 6", "parallel"), ("6 x 6, 25%", "slopes")]
    simulated += [(name, "strong slopes") for name in ("Table 2", "6 x 6, 25%")]
    simulated += [(name, "uneven") for name in ("4 x 6", "6 x 9")]
    yield from null_rows(other_tests, simulated, n_draws, n_genes)
    for name, group, missed in (("cll_bcr", "stimulated", 0.2), ("tcell_rnaseq", "act", 0)):
        rng = np.random.default_rng(0)
        # Real genes move together, so many small draws tell more than a few large ones.
        studies = (nulls.cohort_null(name, group, rng, missed, n_genes // 5) for _ in range(10 * n_draws))
        yield null_row(name + (f", {missed:.0%}" if missed else ""), "cohort null", other_tests, studies)


def groups_table(n_draws, n_genes):
    cases = [(name, "parallel", None) for name in nulls.GROUP_DESIGNS]
    cases += [(name, "strong slopes", None) for name in ("nested", "nested missed", "crossed", "crossed baseline")]
    cases += [(name, "parallel", depth) for name in ("independent", "crossed") for depth in (1.5, 8)]
    for name, kind, depth in cases:
        rng, found = np.random.default_rng(0), []
        for _ in range(n_draws):
            adata = nulls.group_null(name, n_genes, rng, kind, depth)
            tsb.pp.normalize(adata, scale="counts" if depth else "as_is")
            own = dict(analysed("compare_groups", adata)[["pval_any", "pval", "pval_level"]].items())
            found.append(own | {"contrasts": analysed("contrasts", adata, compare="groups")["pval"]})
        noise = f"counts, depths vary {depth}x" if depth else kind
        yield {"design": name, "noise": noise} | {c: ratios([f[c] for f in found]) for c in found[0]}


def shape_codes(n_genes):
    """Each gene's place in TRUE_SHAPES. Beyond their number, it does not change."""
    return np.arange(n_genes) % round(len(TRUE_SHAPES) / CHANGING)


def responses(layout, n_genes):
    """Samples x genes of true means."""
    values = np.zeros((layout.n_samples, n_genes))
    for code, shape in enumerate(TRUE_SHAPES):
        curve = true_curve(shape, layout.time)
        size = np.sqrt(SIGNAL / np.sum((curve - curve.mean()) ** 2))
        values[:, shape_codes(n_genes) == code] = size * curve[:, None]
    return values


def power_table(n_draws, n_genes):
    parallel = ("Table 2", "3 x 6", "4 x 6", "6 x 6", "6 x 6, 25%", "6 x 6, 50%", "20 x 6, 25%")
    cases = [(name, "parallel") for name in parallel] + [("6 x 6, 25%", kind) for kind in ("heavy", "slopes")]
    truth = shape_codes(n_genes)
    for name, kind in cases:
        rng, counts = np.random.default_rng(0), {}
        for _ in range(n_draws):
            layout = design(name, rng)
            values = nulls.noise(layout, n_genes, rng, kind) + responses(layout, n_genes)
            for test, pval in main_tests(nulls.as_adata(values, layout)).items():
                called = np.minimum(truth[benjamini_hochberg(pval) <= FDR], len(TRUE_SHAPES))
                counts[test] = counts.get(test, 0) + np.bincount(called, minlength=len(TRUE_SHAPES) + 1)
        row = {"design": name, "noise": kind}
        for test, count in counts.items():
            row[test] = f"{count[:-1].sum() / n_draws:.0f} ({count[-1] / max(count.sum(), 1):.1%})"
        ours, rivals = (
            counts["growth_curve"][:-1],
            np.array([counts[f"limma {v}"][:-1] for v in ("factor", "spline")]),
        )
        shares = ours / rivals.max(axis=0)
        row["share of limma's"] = f"{ours.sum() / rivals.sum(axis=1).max():.2f}"
        yield row | {"worst shape": f"{shares.min():.2f} {TRUE_SHAPES[shares.argmin()]}"}


def coverage_table(n_draws, n_genes):
    """How often 95% intervals hold the truth. A tenth of the genes change, as in the power table."""
    cases = [
        (name, "parallel") for name in ("3 x 6, independent", "Table 2", "4 x 6", "6 x 6, 25%", "20 x 6, 25%")
    ]
    cases += [("6 x 6, 25%", kind) for kind in ("heavy", "strong slopes", "uneven")]
    for name, kind in cases:
        rng, shares = np.random.default_rng(0), []
        for _ in range(n_draws):
            layout = design(name, rng)
            truth = responses(layout, n_genes)
            adata = nulls.as_adata(nulls.noise(layout, n_genes, rng, kind) + truth, layout)
            course = truth[np.unique(layout.time, return_index=True)[1]].T
            changing = course.any(axis=1)
            means = covered(tsb.get.means(tsb.tl.growth_curve(adata, copy=True)).set_index("gene"), course, adata)
            contrasts = covered(analysed("contrasts", adata), course[:, 1:] - course[:, :1], adata)
            shares.append([contrasts.mean(), means.mean(), means[changing].mean()])
        columns = ("contrasts", "means", "means of changing genes")
        yield {"design": name, "noise": kind} | {
            column: f"{share:.1%}" for column, share in zip(columns, np.mean(shares, axis=0), strict=True)
        }


def covered(table, truth, adata):
    """Genes x times: whether the interval in a long table, indexed by gene, holds the truth."""
    ends = table.pivot(columns="time", values=["lower", "upper"]).loc[adata.var_names]
    return (ends["lower"].to_numpy() <= truth) & (truth <= ends["upper"].to_numpy())


TABLES = {
    "nulls": null_table,
    "others": others_table,
    "groups": groups_table,
    "power": power_table,
    "coverage": coverage_table,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", choices=[*TABLES, []], default=[])
    parser.add_argument("--draws", type=int, default=3, help="simulated studies a row")
    parser.add_argument("--genes", type=int, default=20_000, help="genes a study")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tsb.TsbridgeWarning)
    for name in options.tables or TABLES:
        rows = TABLES[name](options.draws, options.genes)
        print(f"\n## {name}\n\n{markdown(pd.DataFrame(rows))}", flush=True)


if __name__ == "__main__":
    main()
