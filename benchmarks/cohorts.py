"""Power, achieved FDR and the error of the means, on the noise of real subjects.

    python -m benchmarks.cohorts [change] [groups] [means] [--draws N]

Prints Markdown tables. Needs the real studies, and R with limma for the first.
"""

import argparse
import warnings
from functools import cache

import numpy as np
import pandas as pd

import tsbridge as tsb
from tests.helpers import analysed, make_adata
from tsbridge._adata.courses import read_courses
from tsbridge.inference.fdr import benjamini_hochberg
from tsbridge.methods.simulation import TRUE_SHAPES, attended_visits, true_curve

from .harness import markdown
from .studies import study

COHORTS = {
    "cll_bcr": "stimulated",
    "tcell_rnaseq": "act",
    "ipsc_cardio_rnaseq": None,
    "macaque_tb_array": "Latent",
    "palmo_healthy_olink": None,
    "pig_lps_rnaseq": "all",
}
N_GENES, RESPONDING, SIGNAL = 2000, 0.1, 25


@cache
def cohort(name):
    adata = study(name, N_GENES)
    if COHORTS[name] == "all":
        tsb.pp.setup(adata, time="time", subject="subject", independent=True)
    return complete_subjects(adata, COHORTS[name])[:2]


def complete_subjects(adata, group):
    """The times, subjects x times x genes for the subjects who came to all that most attended, and the genes."""
    course = next(own for own in read_courses(adata) if own.group in (None, group))
    row = pd.Series(course.rows, [course.layout.subject, course.layout.time]).unstack()
    row = row.loc[:, row.notna().mean() > 0.7].dropna().astype(int)
    values = np.asarray(adata.X, dtype=np.float64)[row.to_numpy()]
    varied = (values.std(axis=1) > 1e-6).all(axis=0)
    return row.columns.to_numpy(), values[..., varied], adata.var_names[varied]


def as_study(values, times, rng, missed=0.0, **columns):
    """`columns` have a value for each subject."""
    subject, visit = np.nonzero(attended_visits(len(values), len(times), missed, rng))
    adata = make_adata(
        values[subject, visit], times[visit], subject=subject, **{n: c[subject] for n, c in columns.items()}
    )
    tsb.pp.normalize(adata, scale="as_is")
    return adata


def planted(values, times, size, rng):
    """Times x genes of responses, whose squares sum to `size` times the gene's variance within subjects."""
    noise = values - values.mean(axis=0)
    sd = np.sqrt(noise.var(axis=1, ddof=1).sum(axis=0) / (len(values) - 1))
    shapes = np.array([true_curve(shape, times) for shape in TRUE_SHAPES])
    shapes /= shapes.std(axis=1, keepdims=True) * np.sqrt(len(times))
    responds = rng.random(len(sd)) < RESPONDING
    return (
        shapes[rng.integers(len(TRUE_SHAPES), size=len(sd))].T
        * rng.choice([-1, 1], len(sd))
        * responds
        * sd
        * size**0.5
    )


def without_course(values, rng):
    """Orthonormal contrasts of up to 7 subjects, in which their mean course cancels."""
    some = rng.permutation(values)[:7]
    draws = rng.standard_normal((len(some), len(some) - 1))
    return np.tensordot(np.linalg.qr(draws - draws.mean(axis=0))[0].T, some, 1)


def change_study(name, rng, missed=0.0):
    times, values = cohort(name)
    null = without_course(values, rng)
    response = planted(values, times, SIGNAL / len(null) / (1 - missed), rng)
    return as_study(null + response, times, rng, missed), response.any(axis=0)


def group_study(name, rng, missed=0.0):
    """Up to 12 subjects dealt to two groups, with responses planted in one."""
    times, values = cohort(name)
    n = min(len(values) // 2, 6)
    treated = np.arange(2 * n) >= n
    response = planted(values, times, 2 * SIGNAL / n / (1 - missed), rng)
    dealt = rng.permutation(values)[: 2 * n] + treated[:, None, None] * response
    return as_study(dealt, times, rng, missed, group=np.where(treated, "treated", "control")), response.any(axis=0)


def outcome(pval, responds):
    """Power and the false share at a nominal FDR of 5%, and the null ratio at 0.001."""
    called = benjamini_hochberg(np.asarray(pval)) <= 0.05
    return (
        called[responds].mean(),
        called[~responds].sum() / max(called.sum(), 1),
        np.mean(pval[~responds] < 1e-3) * 1e3,
    )


def _rows(draw, tests, n_draws):
    for name in COHORTS:
        for missed in (0, 0.2):
            rng = np.random.default_rng(0)
            studies = (draw(name, rng, missed) for _ in range(n_draws))
            found = [
                {test: outcome(p, responds) for test, p in tests(adata).items()} for adata, responds in studies
            ]
            means = {test: np.mean([own[test] for own in found], axis=0) for test in found[0]}
            yield {"study": name, "missed": f"{missed:.0%}"} | {
                t: "{:.2f}, {:.1%}, {:.1f}".format(*m) for t, m in means.items()
            }


def change_table(n_draws):
    from .calibration import limma

    def tests(adata):
        tsb.tl.contrasts(adata)
        ours = {name: analysed(name, adata)["pval"] for name in ("growth_curve", "quadratic")}
        return ours | {"contrasts": adata.var["contrasts_pval"], "limma factor": limma(adata)["limma factor"]}

    return _rows(change_study, tests, n_draws)


def groups_table(n_draws):
    return _rows(
        group_study, lambda adata: dict(analysed("compare_groups", adata)[["pval_any", "pval"]].items()), n_draws
    )


def means_error(name, rng, n_draws):
    """Of the courses of up to 4 subjects, checked on the others, where plain means have 1."""
    times, values = cohort(name)
    values = values - values.mean(axis=1, keepdims=True)
    n, variance, errors = min(len(values) // 2, 4), values.var(axis=0, ddof=1).mean(axis=0), []
    for _ in range(n_draws):
        seen, rest = np.split(rng.permutation(values), [n])
        adata = tsb.tl.growth_curve(as_study(seen, times, rng), copy=True)
        ours = tsb.get.means(adata)["mean"].to_numpy().reshape(-1, len(times)).T
        gaps = np.array([ours - ours.mean(axis=0), seen.mean(axis=0)]) - rest.mean(axis=0)
        errors.append((gaps**2 / variance).mean(axis=(1, 2)) - 1 / len(rest))
    return np.divide(*np.mean(errors, axis=0))


def means_table(n_draws):
    return (
        {"study": name, "error": f"{means_error(name, np.random.default_rng(0), n_draws):.2f}"} for name in COHORTS
    )


TABLES = {"change": change_table, "groups": groups_table, "means": means_table}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", choices=[*TABLES, []], default=[])
    parser.add_argument("--draws", type=int, default=10, help="studies a row")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tsb.TsbridgeWarning)
    for name in options.tables or TABLES:
        print(f"\n## {name}\n\n{markdown(pd.DataFrame(TABLES[name](options.draws)))}", flush=True)


if __name__ == "__main__":
    main()
