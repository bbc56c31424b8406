"""Genes that do not change, simulated and from real cohorts. Each generator returns an AnnData."""

from functools import cache

import numpy as np
import pandas as pd

from tests.helpers import TABLE2_SUBJECT, TABLE2_TIME, make_adata
from tsbridge._adata.courses import read_courses
from tsbridge.linear.layout import Layout
from tsbridge.methods.simulation import attended_visits, cohort_noise, gene_sds

from .studies import study

SHORT = np.array([0, 1, 2, 4, 8, 24.0])
TABLE2 = Layout.of(TABLE2_TIME, TABLE2_SUBJECT)


def cohort(n_subjects, times=SHORT, missed=0.0, rng=None):
    subject, visit = np.nonzero(attended_visits(n_subjects, len(times), missed, np.random.default_rng(rng)))
    return Layout.of(np.asarray(times)[visit], subject)


def noise(layout, n_genes, rng, kind="parallel", prior_df=4.0):
    """Samples x genes. The typical residual SD is 1 and the typical subject SD 0.7.

    parallel: a subject intercept. varied: its SD differs by gene, from 0.1 to 5 times the residual's.
    unscaled: its SD is 0.7 in every gene, whatever the residual's.
    heavy: parallel, with t(4) noise. slopes, strong slopes: each subject's own linear change has SD 1.5 or 4.
    some slopes: a tenth of the genes have strong slopes. uneven: variance differs by time, in each gene in
    its own way, and a subject's deviations persist from visit to visit.
    """
    sd_slope = {"slopes": 1.5, "strong slopes": 4.0}.get(kind, 0.0)
    sd_subject = 0.7 * np.exp(rng.standard_normal(n_genes)) if kind == "varied" else 0.7
    sds = gene_sds(n_genes, 1.0, prior_df, rng)
    if kind == "unscaled":
        sd_subject = 0.7 / sds
    if kind == "some slopes":
        sd_slope = 4.0 * (rng.random(n_genes) < 0.1)
    values = cohort_noise(layout, n_genes, rng, sd_subject=sd_subject, sd_slope=sd_slope)
    if kind == "heavy":
        level = 0.7 * rng.standard_normal((layout.n_samples, n_genes))
        values = rng.standard_t(4, values.shape) / np.sqrt(2)
        values += 0 if layout.subject is None else level[layout.subject]
    if kind == "uneven":
        values = _uneven(layout, n_genes, rng)
    return values * sds


def _uneven(layout, n_genes, rng):
    n_times = len(layout.times)
    persistence = rng.uniform(0, 0.9, n_genes)
    paths = rng.standard_normal((n_times, layout.n_subjects, n_genes))
    for visit in range(1, n_times):
        paths[visit] = persistence * paths[visit - 1] + np.sqrt(1 - persistence**2) * paths[visit]
    log_sd = np.linspace(-0.4, 0.4, n_times)[:, None] + 0.5 * rng.standard_normal((n_times, n_genes))
    paths = paths * np.exp(log_sd)[:, None] + 0.7 * rng.standard_normal((layout.n_subjects, n_genes))
    return paths[layout.time_index, layout.subject]


def as_adata(values, layout):
    return make_adata(values, layout.time, subject=layout.subject)


@cache
def real_cohort(name, group):
    """Times, and subjects x times x genes of normalised values, for the complete subjects of one group."""
    adata = study(name)
    course = next(course for course in read_courses(adata) if course.group == group)
    layout = course.layout
    complete = np.bincount(layout.subject)[layout.subject] == len(layout.times)
    values = np.asarray(adata.X, dtype=np.float64)[course.rows[complete]]
    return layout.times, values.reshape(-1, len(layout.times), values.shape[1])


def cohort_null(name, group, rng, missed=0.0, n_genes=None):
    """S - 1 random orthonormal contrasts of S subjects: the mean curve cancels, the real covariance stays."""
    times, values = real_cohort(name, group)
    if n_genes is not None and n_genes < values.shape[2]:
        values = values[:, :, rng.choice(values.shape[2], n_genes, replace=False)]
    n_subjects = len(values)
    draws = rng.standard_normal((n_subjects, n_subjects - 1))
    contrasts = np.linalg.qr(draws - draws.mean(axis=0))[0]
    rotated = np.tensordot(contrasts.T, values, 1)
    subject, visit = np.nonzero(attended_visits(n_subjects - 1, len(times), missed, rng))
    return make_adata(rotated[subject, visit], times[visit], subject=subject)


GROUP_DESIGNS = (
    "independent",
    "three groups",
    "independent baseline",
    "nested",
    "nested missed",
    "nested irregular",
    "nested baseline",
    "crossed",
    "crossed missed",
    "crossed baseline",
)


def group_null(design, n_genes, rng, kind="parallel", depth_range=None, course=True):
    """Groups that share a strong, jagged `course`. Subjects, and their series in each group, have intercepts.

    With `depth_range`, negative-binomial counts whose library sizes differ by that factor.
    """
    has_subjects = design.startswith(("nested", "crossed"))
    size, rows = 6 if has_subjects else 3, []
    for group in "abc" if design == "three groups" else "ab":
        for person, visit in np.argwhere(attended_visits(size, len(SHORT), 0.25 * ("missed" in design), rng)):
            subject = f"{person}" if design.startswith("crossed") else f"{group}{person}"
            rows.append((SHORT[visit], subject, "start" if "baseline" in design and visit == 0 else group))
    obs = pd.DataFrame(rows, columns=["time", "subject", "group"]).drop_duplicates()
    shared = rng.normal(0, 1, (len(SHORT), n_genes))[np.searchsorted(SHORT, obs["time"])]
    if "irregular" in design:
        obs["time"] = (obs["time"] + 1) * rng.uniform(0.7, 1.3, len(obs)) - 0.7
        shared = np.outer(np.exp(-(np.log((obs["time"] + 1) / 4) ** 2)), rng.normal(0, 3, n_genes))
    series = obs["subject"] + (obs["group"] if design.startswith("crossed") else "")
    values = noise(Layout.of(obs["time"], series if has_subjects else None), n_genes, rng, kind, prior_df=8)
    if design.startswith("crossed"):
        values += rng.normal(0, 1.5, (size, n_genes))[obs["subject"].astype(int)]
    values = 0.3 * values + course * shared
    if depth_range is not None:
        depth = rng.permutation(np.geomspace(1, depth_range, len(obs)))[:, None]
        means = depth * 2 ** np.minimum(values + rng.normal(6, 2, n_genes), 20)
        values = rng.negative_binomial(20, 20 / (20 + means)).astype(np.float64)
    subject, baseline = (
        obs["subject"].to_numpy() if has_subjects else None,
        "start" if "baseline" in design else None,
    )
    return make_adata(
        values, obs["time"].to_numpy(), subject=subject, group=obs["group"].to_numpy(), baseline=baseline
    )
