"""The papers' own simulations: the growth paper's Table 1, and the quadratic paper's false positives.

    python -m benchmarks.papers [--replicates 100]

The growth paper gives no noise model. Here a gene rises in a line by (fold change - 1) over 10 hours, with a
residual SD of 1 and a subject SD of 0.7.
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from anndata import AnnData

import tsbridge as tsb
from tests.helpers import make_adata

FOLD_CHANGES = (2, 2.5, 3, 3.5)
PAPER = {
    0.0: (0.62, 0.97, 1.00, 1.00),
    0.05: (0.60, 0.97, 1.00, 1.00),
    0.1: (0.53, 0.96, 1.00, 1.00),
    0.25: (0.40, 0.91, 1.00, 1.00),
    0.5: (0.19, 0.64, 0.94, 1.00),
    0.7: (0.08, 0.27, 0.58, 0.83),
}
N_GENES, GENES_PER_FOLD_CHANGE, N_SUBJECTS, NOMINAL_FDR = 10_000, 10, 20, 0.1
TIMES = np.linspace(0, 10, 6)
RISES = np.repeat(FOLD_CHANGES, GENES_PER_FOLD_CHANGE) - 1


def simulate(missing: float, rng: np.random.Generator) -> AnnData:
    """The changing genes come first."""
    visits = pd.DataFrame(itertools.product(range(N_SUBJECTS), TIMES), columns=["subject", "time"])
    obs = visits.sample(frac=1 - missing, random_state=rng).rename(index=str)
    values = rng.normal(size=(len(obs), N_GENES)) + rng.normal(0, 0.7, (N_SUBJECTS, N_GENES))[obs["subject"]]
    values[:, : len(RISES)] += np.outer(obs["time"] / TIMES[-1], RISES)
    adata = AnnData(values, obs=obs)
    tsb.pp.setup(adata, time="time", subject="subject")
    return adata


def discoveries(missing: float, test: str, rng: np.random.Generator) -> np.ndarray:
    adata = simulate(missing, rng)
    tsb.tl.growth_curve(adata, order=1, powers=[1], random="intercept", test=test)
    return tsb.get.results(adata, "growth_curve")["padj"].to_numpy() < NOMINAL_FDR


def table1(replicates: int = 100, test: str = "wald", seed: int = 0) -> pd.DataFrame:
    """One row for each cell. `true_fdr` is the mean share of false discoveries at that share of missing visits."""
    rng, rows = np.random.default_rng(seed), []
    for missing, published in PAPER.items():
        found = np.array([discoveries(missing, test, rng) for _ in range(replicates)])
        power = found[:, : len(RISES)].reshape(replicates, len(FOLD_CHANGES), -1).mean(axis=(0, 2))
        true_fdr = np.mean(found[:, len(RISES) :].sum(axis=1) / np.maximum(found.sum(axis=1), 1))
        rows += [(missing, *cell, true_fdr) for cell in zip(FOLD_CHANGES, published, power, strict=True)]
    return pd.DataFrame(rows, columns=["missing", "fold_change", "paper", "power", "true_fdr"])


def quadratic_false_positives(n_studies: int = 50, n_genes: int = 10_000) -> pd.DataFrame:
    """The share of null genes given each pattern, one row a study of 5 times x 3 replicates."""
    rng, shares = np.random.default_rng(0), []
    for _ in range(n_studies):
        adata = make_adata(rng.standard_normal((15, n_genes)), np.repeat([0, 2, 8, 16, 48], 3))
        tsb.tl.quadratic(adata, alpha0=0.01, adjust=None, moderate=False, time_transform="log1p")
        shares.append(adata.var["quadratic_pattern"].value_counts(normalize=True, sort=False).drop("FLAT"))
    return pd.DataFrame(shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--test", choices=["wald", "calibrated"], default="wald")
    table = table1(**vars(parser.parse_args()))
    print(table.round(2).to_string(index=False))
    print(f"Largest difference from the paper: {(table['power'] - table['paper']).abs().max():.3f}")
    shares = quadratic_false_positives()
    print(
        f"\nQuadratic regression calls {shares.sum(axis=1).mean():.2%} of null genes at 0.01 (the paper: 1.01%)."
    )
    print("Each pattern's part of them, in twelfths (the paper: 1 for each QL pattern, 2 for the others):")
    print((12 * shares.sum() / shares.sum().sum()).round(2).to_string())


if __name__ == "__main__":
    main()
