from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from tqdm import tqdm

from tsbridge._adata.expression import gene_mask
from tsbridge._adata.labels import LABEL_COLUMNS, course_of, tested_genes
from tsbridge._adata.options import copy_of, require_count, stored_seed
from tsbridge._adata.slots import Run, Stored, load_runs, require_free_key, store_runs
from tsbridge._adata.tested import tested_values
from tsbridge._errors import TsbridgeError
from tsbridge._types import Bools, Seed
from tsbridge.linear.time_course import TimeCourse
from tsbridge.methods.clustering import match_labels
from tsbridge.methods.reliability import Bootstrap
from tsbridge.methods.time_means import time_means

from ._cluster import cluster_run
from ._profiles import Profiles, read_profiles
from ._rerun import Rerun


def reliability(
    adata: AnnData,
    *,
    key: str,
    n_boot: int = 100,
    group: str | None = None,
    mask_var: str | ArrayLike | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """How often each gene keeps its pattern, shape, profile or cluster when the noise is drawn again.

    Rescaled, resampled residuals are added to the time means, and the analysis is repeated with its stored
    options (Kerr and Churchill 2001, doi:10.1073/pnas.161273698). A subject's residuals stay together. A gene
    is flat in a repeat if its p-value misses the original cut. Clusters are matched one to one between runs.

    Parameters
    ----------
    adata
        The analysed data. One group's tested genes are held in memory.
    key
        A result of :func:`quadratic`, :func:`growth_curve`, :func:`order_restricted` or :func:`cluster`.
    n_boot
        How many repeats. Each takes about as long as the analysis did.
    group
        The group to analyse. By default, each.
    mask_var
        The genes to report on, as booleans or a column of ``.var``.
    rng
        The seed.
    n_jobs
        Threads. By default, all cores.
    key_added
        The name of the result. By default ``key + "_reliability"``.
    copy
        Return a copy and leave ``adata`` as it is.

    Returns
    -------
    Writes ``reliability``, a share from 0 to 1 for each gene that has a label, to ``.varm[key_added]`` and
    ``.var``, and the parameters to ``.uns[key_added]``.
    """
    key_added = f"{key}_reliability" if key_added is None else key_added
    require_free_key(adata, key_added)
    require_count("n_boot", n_boot, most=100_000)
    stored, mask = load_runs(adata, key), gene_mask(adata, mask_var)
    if stored.method not in LABEL_COLUMNS or stored.method == "loocv":
        raise TsbridgeError(f"Reliability needs patterns, shapes, profiles or clusters, and {key!r} has none.")
    if key_added in (key, stored.params.get("key")):
        raise TsbridgeError(f"key_added={key_added!r} would replace the result that is assessed.")
    repeats, runs = _Repeats(adata, key, stored, n_boot, np.random.default_rng(rng), n_jobs), []
    for run in stored.pick(group):
        chosen = run.table[LABEL_COLUMNS[stored.method]].notna().to_numpy() & mask
        share = np.full(adata.n_vars, np.nan)
        if chosen.any():
            kept = (repeats.of_clusters if stored.method == "cluster" else repeats.of_test)(run, chosen)
            share[chosen] = sum(tqdm(kept, "reliability", n_boot, delay=1, leave=False, disable=None)) / n_boot
        runs.append(Run(run.group, pd.DataFrame({"reliability": share}, index=adata.var_names)))
    params = {"key": key, "n_boot": n_boot, "rng": stored_seed(rng)}
    adata = copy_of(adata) if copy else adata
    store_runs(adata, key_added, Stored("reliability", params, runs), ["reliability"])
    return adata if copy else None


@dataclass(frozen=True)
class _Repeats:
    """Each method yields, for each repeat, whether the chosen genes kept their labels."""

    adata: AnnData
    key: str
    stored: Stored
    n_boot: int
    rng: np.random.Generator
    n_jobs: int | None

    def of_test(self, run: Run, chosen: Bools) -> Iterator[Bools]:
        """Other genes keep their own values, and still inform the variance prior."""
        tested, column = tested_genes(self.adata, self.key, run), LABEL_COLUMNS[self.stored.method]
        values, weights = tested_values(self.adata, self.key, run, self.n_jobs).select(tested).read()
        rerun, own = Rerun.of(self.adata, self.key, run, values.shape[1], weights), chosen[tested]
        layout = course_of(self.adata, self.key, run).layout
        bootstrap = Bootstrap.of(values[:, own], None if weights is None else weights[:, own], layout)
        labels, cut = run.table[column].array[chosen], self._cut(run)
        flat = next(name for name in labels.categories if name.lower() == "flat")
        for _ in range(self.n_boot):
            values[:, own] = bootstrap.draw(self.rng)
            table = rerun(values, own, self.n_jobs).table[own]
            again = table[column].where(table["pval"] <= cut, flat).array
            yield again.set_categories(labels.categories).codes == labels.codes

    def of_clusters(self, run: Run, chosen: Bools) -> Iterator[Bools]:
        """The same genes are clustered again, into as many clusters."""
        key, method, on = self.stored.params["key"], self.stored.params["method"], run.info["on"]
        clustered, layout = run.table["cluster"].notna().to_numpy(), course_of(self.adata, key, run).layout
        values, weights = tested_values(self.adata, key, run, self.n_jobs).select(clustered).read()
        bootstrap, labels = Bootstrap.of(values, weights, layout), run.table["cluster"].array[clustered]
        needs_fit = on == "curves" or method == "power_sign"
        rerun = Rerun.of(self.adata, key, run, len(labels), weights) if needs_fit else None
        test, every = Run(None, run.table[clustered]), np.ones(len(labels), dtype=bool)
        for _ in range(self.n_boot):
            values = bootstrap.draw(self.rng)
            if rerun is None:
                profiles = Profiles.of(every, time_means(values, weights, TimeCourse.of(layout)), layout.times, on)
            else:
                test = rerun(values, every, self.n_jobs)
                fitted = test.table["pval"].notna().to_numpy()
                profiles = read_profiles(rerun.scratch, rerun.method, test, fitted, on, self.n_jobs)
            again = cluster_run(test, profiles, method, int(run.info["k"]), self.rng).table["cluster"].array
            codes = again.set_categories(labels.categories).codes.astype(np.intp)
            if method != "power_sign" and (known := codes >= 0).any():
                codes[known] = match_labels(codes[known], labels.codes[known].astype(np.intp))
            yield (codes == labels.codes)[chosen[clustered]]

    def _cut(self, run: Run) -> float:
        """The p-value up to which a gene was significant.

        Adjusting each repeat afresh would loosen it, since a repeat takes the noise in the time means for signal.
        """
        params = self.stored.params
        alpha = params.get("alpha0", params.get("alpha"))
        adjust = params.get("adjust") if self.stored.method == "quadratic" else "bh"
        found = run.table["pval"][run.table["padj"] <= alpha]
        if adjust is None:
            return alpha
        share = max(len(found), 1) if adjust == "bh" else 1
        return max([alpha * share / run.info["n_tests"], *found.nlargest(1)])
