"""LOOCV, order-restricted inference, clustering, enrichment and reliability."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

import tsbridge as tsb
from tests.helpers import make_adata
from tsbridge._adata.slots import load_runs
from tsbridge._adata.time_columns import from_time_columns

from ..harness import DATA, Row, best_time, peak_mb

GO = DATA / "genesets" / "enrichr.GO_Biological_Process_2021.gmt"


def rows(quick: bool) -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore"):
        for part in (_loocv, _order_restricted, _clusters, _enrichment):
            yield from part(quick)


def _row(work, call, peer, peer_seconds, target=2.0):
    return Row(work, best_time(call), peer, peer_seconds, target, peak_mb(call))


def _envelope(by_time):
    total, n = by_time.sum(axis=2), by_time.shape[2]
    return (total - by_time.max(axis=2)) / (n - 1), (total - by_time.min(axis=2)) / (n - 1)


def _formula_for_every_pair(by_time, signs):
    scores = []
    for start in range(0, len(by_time), 10):
        low, high = _envelope(by_time[start : start + 10])
        m, d = (low + high) / 2, (high - low) / 2
        m -= m.mean(axis=1, keepdims=True)
        a, b = np.sum(m**2, axis=1)[:, None], np.sum(d**2, axis=1)[:, None] - (d @ signs.T) ** 2 / m.shape[1]
        scores.extend(np.min((a - b) / np.sqrt((a + b) ** 2 - 4 * (d * m @ signs.T) ** 2), axis=1))
    return scores


def _loocv(quick):
    values, n_timed = np.random.default_rng(0).standard_normal((51, 10_000)), 20 if quick else 200
    adata = make_adata(values, np.repeat(np.arange(17), 3))
    tsb.tl.loocv(adata)
    by_time = values.T[:n_timed].reshape(-1, 17, 3)
    signs = 1.0 - 2 * (np.arange(2**16)[:, None] >> np.arange(17) & 1)
    scores = partial(_formula_for_every_pair, by_time, signs)
    np.testing.assert_allclose(scores(), adata.var["loocv_score"][:n_timed], atol=1e-10)
    peer = "NumPy, our closed form for every pair; scores alone", best_time(scores, 1) * 10_000 / n_timed
    yield _row("loocv, 10,000 genes, 17 times x 3, null included", partial(tsb.tl.loocv, adata, n_jobs=1), *peer)


def _largest_difference(means):
    """Peddada's statistic for times x draws, with equal replication."""
    n_times, best = len(means), 0
    sums = np.vstack([np.zeros(means.shape[1]), np.cumsum(means, axis=0)])
    for signed in (sums, -sums):
        runs = {(i, j): (signed[j] - signed[i]) / (j - i) for j in range(n_times + 1) for i in range(j)}
        for place in range(n_times):
            tails = [(place, j + 1) for j in range(place, n_times)] + [(i, n_times) for i in range(place)]
            ends = [(0, edge) if edge <= place else (edge, n_times) for edge in range(1, n_times)]
            rise = np.max([runs[run] for run in tails], axis=0) - np.min([runs[run] for run in ends], axis=0)
            best = np.maximum(best, rise)
    return best


def _bootstrap_each_gene(genes, n_boot):
    rng = np.random.default_rng(0)
    for gene in genes:
        observed = _largest_difference(gene.reshape(6, -1, 1).mean(axis=1))
        null = _largest_difference(rng.choice(gene, (6, len(gene) // 6, n_boot)).mean(axis=1))
        yield (1 + np.count_nonzero(null >= observed)) / (1 + n_boot)


def _order_restricted(quick):
    folder = DATA / "mcf7_estradiol"
    adata = tsb.read(folder / "expression.tsv.gz", folder / "samples.tsv", time="time", technical="specimen")
    tsb.pp.normalize(adata, scale="linear")
    by_specimen = adata.to_df().groupby([adata.obs["time"], adata.obs["specimen"]], observed=True).mean()
    genes = by_specimen.to_numpy().T[: 3 if quick else 20]
    seconds = best_time(lambda: list(_bootstrap_each_gene(genes, 100_000)), 1) * adata.n_vars / len(genes)
    work = "order_restricted, mcf7_estradiol, 100,000 draws"
    peer = "NumPy, 100,000 draws for each gene"
    yield _row(work, lambda: tsb.tl.order_restricted(adata, n_jobs=1), peer, seconds, 50)


def _clusters(quick):
    n_genes = 5000 if quick else 15_000
    adata = tsb.datasets.simulate(n_genes, n_replicates=4, changing=1, effect=0.8)
    tsb.tl.quadratic(adata)
    tsb.tl.cluster(adata, key="quadratic", k=1, alpha=1)
    points = from_time_columns("profile", load_runs(adata, "cluster").runs[0])
    yield _row(
        f"cluster, hierarchical, {n_genes:,} genes into 9",
        lambda: tsb.tl.cluster(adata, key="quadratic", k=9, alpha=1, n_jobs=1),
        "scipy linkage",
        best_time(lambda: hierarchy.linkage(points, "average", "correlation"), 1),
    )
    yield _row(
        f"reliability of patterns, {n_genes:,} genes, 20 repeats",
        lambda: tsb.tl.reliability(adata, key="quadratic", n_boot=20, n_jobs=1),
        "20 calls of quadratic, with no resampling",
        20 * best_time(lambda: tsb.tl.quadratic(adata, n_jobs=1)),
        None,
    )


def _enrichment(quick):
    import decoupler

    lines = (line.split("\t") for line in GO.read_text().splitlines())
    sets = {term: list(dict.fromkeys(filter(None, genes))) for term, _, *genes in lines}
    net = pd.DataFrame([(term, gene) for term in sets for gene in sets[term]], columns=["source", "target"])
    genes = sorted(set(net["target"]))
    adata = tsb.datasets.simulate(len(genes), n_replicates=3, changing=0.3)
    adata.var_names = genes
    tsb.tl.quadratic(adata)
    tsb.tl.loocv(adata)
    codes = np.random.default_rng(0).integers(-20, 9, len(genes))
    # decoupler takes as a row's list the genes whose scores rank above `n_up`, all rows in one call.
    scores = pd.DataFrame((codes == np.arange(9)[:, None]).astype(float), list("ABCDEFGHI"), genes)
    options = {"tmin": 1, "n_up": int((codes != 0).sum()), "n_bg": len(genes), "empty": False}
    n_lists = 3 * sum(range(2, 21))
    yield _row(
        f"enrichment_sweep, {n_lists} lists x {len(sets):,} terms",
        lambda: tsb.tl.enrichment_sweep(adata, sets, key="quadratic"),
        "decoupler, at its rate for 9 lists",
        best_time(lambda: decoupler.mt.ora(scores, net, **options), 1) * n_lists / 9,
    )
