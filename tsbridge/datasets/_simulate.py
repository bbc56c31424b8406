from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.declare import declare_design
from tsbridge._errors import TsbridgeError, require_choice
from tsbridge._types import Seed
from tsbridge.linear.layout import Layout
from tsbridge.methods.simulation import TRUE_SHAPES, Noise, attended_visits, true_curve


def simulate(
    n_genes: int = 2000,
    *,
    times: Sequence[float] = (0, 1, 2, 4, 8, 24),
    n_subjects: int = 8,
    n_replicates: int | None = None,
    groups: Sequence[str] | None = None,
    missed: float = 0.0,
    changing: float = 0.1,
    shapes: Sequence[str] = TRUE_SHAPES,
    effect: float = 1.0,
    sd_residual: float = Noise.sd_residual,
    sd_subject: float = Noise.sd_subject,
    sd_slope: float = Noise.sd_slope,
    prior_df: float = Noise.prior_df,
    rng: Seed = 0,
) -> AnnData:
    """A simulated time course on the log2 scale, with its design declared.

    Parameters
    ----------
    n_genes
        How many genes.
    times
        The sampling times, in hours.
    n_subjects
        Subjects in each group, each sampled at every time.
    n_replicates
        If given, this many independent samples at each time, and no subjects.
    groups
        Group labels. The first is a control, in which no gene changes.
    missed
        The share of visits that are dropped at random.
    changing
        The share of genes that change.
    shapes
        Their shapes, taken in turn from ``"saturating"``, ``"linear"``, ``"sigmoid"`` and ``"transient"``.
    effect
        Their largest change, up or down.
    sd_residual, sd_subject, sd_slope
        For a typical gene, the SD of the noise, of a subject's level, and of a subject's own linear change.
    prior_df
        How alike the genes' variances are; ``inf`` makes them equal.
    rng
        The seed.

    Returns
    -------
    Samples x genes, with the truth in ``.var["true_shape"]`` and ``.var["true_effect"]``.
    """
    for shape in shapes:
        require_choice("shapes", shape, TRUE_SHAPES)
    per_time = n_subjects if n_replicates is None else n_replicates
    if n_genes < 1 or per_time < 1 or len(set(times)) < 2 or sd_residual <= 0:
        raise TsbridgeError("A simulation needs a gene, a subject or replicate, two times and some noise.")
    if not (0 <= missed < 1 and 0 <= changing <= 1):
        raise TsbridgeError("missed and changing are shares, between 0 and 1.")
    random = np.random.default_rng(rng)
    obs = _visits(np.unique(times), per_time, groups, missed, random)
    if n_replicates is not None:
        obs = obs.drop(columns="subject")
    layout = Layout.of(obs["time"], obs.get("subject"))
    values, _ = Noise(sd_residual, sd_subject, sd_slope, prior_df).draw(layout, n_genes, random)
    values += random.normal(8, 1.5, n_genes)

    changed = random.permutation(n_genes)[: round(changing * n_genes)]
    size, label = np.zeros(n_genes), np.full(n_genes, "flat", dtype=object)
    size[changed] = effect * random.choice([-1, 1], len(changed))
    responds = (obs["group"] != groups[0]).to_numpy() if groups else 1
    for turn, shape in enumerate(shapes):
        own = changed[turn :: len(shapes)]
        label[own] = shape
        values[:, own] += np.outer(true_curve(shape, layout.time) * responds, size[own])
    var = pd.DataFrame(
        {"true_shape": pd.Categorical(label), "true_effect": size},
        index=[f"gene{number}" for number in range(1, n_genes + 1)],
    )
    adata = AnnData(values, obs=obs, var=var)
    declare_design(adata, time_unit="h", **{column: column for column in obs.columns})
    return adata


def _visits(
    times: np.ndarray, per_time: int, groups: Sequence[str] | None, missed: float, rng: np.random.Generator
) -> pd.DataFrame:
    rows = [
        (float(times[visit]), f"s{turn * per_time + subject + 1:02d}", group)
        for turn, group in enumerate(groups or [""])
        for subject, visit in np.argwhere(attended_visits(per_time, len(times), missed, rng))
    ]
    obs = pd.DataFrame(rows, columns=["time", "subject", "group"], index=[f"{s}_{t:g}h" for t, s, _ in rows])
    return obs if groups else obs.drop(columns="group")
