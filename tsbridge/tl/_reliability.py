from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from tqdm import tqdm

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.changes import Changes
from tsbridge._adata.expression import gene_mask
from tsbridge._adata.group_design import read_groups
from tsbridge._adata.labels import (
    FLAT,
    gene_lists,
    has_change_label,
    label_column,
    level,
    tested_genes,
    with_leading_pvalues,
)
from tsbridge._adata.options import copy_of, require_count, stored_seed
from tsbridge._adata.result_keys import source_test
from tsbridge._adata.slots import Run, Stored, load_runs, require_free_key, store_runs
from tsbridge._adata.tested_values import tested_samples, tested_values
from tsbridge._catalogue import method_named
from tsbridge._errors import TsbridgeError
from tsbridge._types import Bools, Floats, Seed
from tsbridge.methods.clustering import match_labels
from tsbridge.methods.reliability import Bootstrap

from ._cluster import cluster_run
from ._profiles import ClusterProfiles, read_profiles
from ._rerun import Rerun


@each_cell_type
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
        A result of :func:`quadratic`, :func:`growth_curve`, :func:`order_restricted`, :func:`compare_groups` or
        :func:`cluster`.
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
    method, lists = method_named(stored.method), gene_lists(stored, group)
    if "reliability" not in method.feeds or label_column(stored, lists[0]) is None:
        raise TsbridgeError(f"Reliability needs patterns, shapes, profiles or clusters, and {key!r} has none.")
    if key_added in (key, stored.params.get("key")):
        raise TsbridgeError(f"key_added={key_added!r} would replace the result that is assessed.")
    repeats, runs = _Repeats(adata, key, stored, n_boot, np.random.default_rng(rng), n_jobs), []
    for run in lists:
        chosen = run.table[method.label].notna().to_numpy() & mask
        share = np.full(adata.n_vars, np.nan)
        if chosen.any():
            kept = (repeats.of_clusters if method.role == "derived" else repeats.of_test)(run, chosen)
            share[chosen] = sum(tqdm(kept, "reliability", n_boot, delay=1, leave=False, disable=None)) / n_boot
        about = {"minus": list(run.info["minus"])} if run.is_difference else {}
        runs.append(Run(run.group, pd.DataFrame({"reliability": share}, index=adata.var_names), info=about))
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
        method, tested = method_named(self.stored.method), tested_genes(self.adata, self.key, run)
        labels, own, cuts = run.table[method.label].array[chosen], chosen[tested], self._cuts(run)
        flat = next(name for name in labels.categories if name in FLAT)
        for rerun, values in self._draws(self.key, run, chosen):
            table = _same_list(rerun(values, own, self.n_jobs), run).table[own]
            found = np.any([table[name] <= cut for name, cut in cuts.items()], axis=0)
            yield (
                table[method.label].where(found, flat).array.set_categories(labels.categories).codes
                == labels.codes
            )

    def of_clusters(self, run: Run, chosen: Bools) -> Iterator[Bools]:
        """The same genes are clustered again, into as many clusters."""
        key, stored = source_test(self.adata, self.key)
        (source,) = gene_lists(stored, run.group)
        method, on = self.stored.params["method"], run.info["on"]
        clustered = run.table["cluster"].notna().to_numpy()
        labels, own = run.table["cluster"].array[clustered], clustered[tested_genes(self.adata, key, source)]
        for rerun, values in self._draws(key, source, clustered):
            if on == "means" and method != "power_sign":
                test, found = Run(None, rerun.scratch.var), rerun.means(values, self.n_jobs)
                profiles = ClusterProfiles.of(own, found.means.mean[own], found.times, on)
            else:
                changes = Changes(rerun.scratch, rerun.method, rerun(values, own, self.n_jobs), self.n_jobs)
                test = _same_list(changes.stored, source)
                fitted = test.table["pval"].notna().to_numpy()
                profiles = read_profiles(changes, test, fitted, on)
            again = cluster_run(test, profiles, method, int(run.info["k"]), self.rng).table["cluster"].array[own]
            codes = again.set_categories(labels.categories).codes.astype(np.intp)
            if method != "power_sign" and (known := codes >= 0).any():
                codes[known] = match_labels(codes[known], labels.codes[known].astype(np.intp))
            yield (codes == labels.codes)[chosen[clustered]]

    def _draws(self, key: str, run: Run, chosen: Bools) -> Iterator[tuple[Rerun, Floats]]:
        """All tested genes. The others keep their own values, and still inform the priors."""
        tested, samples = tested_genes(self.adata, key, run), tested_samples(self.adata, key, run)
        values, weights = (
            tested_values(self.adata, load_runs(self.adata, key), samples, self.n_jobs).select(tested).read()
        )
        rerun, own = Rerun.of(self.adata, key, run, values.shape[1], weights), chosen[tested]
        layout = samples.layout
        groups = read_groups(self.adata)[2] if run.is_difference else None
        bootstrap = Bootstrap.of(values[:, own], None if weights is None else weights[:, own], layout, groups)
        for _ in range(self.n_boot):
            values[:, own] = bootstrap.draw(self.rng)
            yield rerun, values

    def _cuts(self, run: Run) -> dict[str, float]:
        """The p-values up to which a gene was significant.

        Adjusting each repeat afresh would loosen them, since a repeat takes the noise in the means for signal.
        """
        method, alpha = method_named(self.stored.method), level(self.stored)
        # One test serves all of a study's differences.
        table = (with_leading_pvalues(self.stored, self.stored.runs[0]) if run.is_difference else run).table
        adjust, passed = method.adjustment(self.stored.params), (table["padj"] <= alpha).to_numpy()
        share = max(passed.sum(), 1) if adjust == "bh" else 1
        least = alpha if adjust is None else alpha * share / run.info["n_tests"]
        cuts = {"pval": max([least, *table["pval"][passed].nlargest(1)])}
        if method.second_evidence and (others := has_change_label(self.stored, run) & ~passed).any():
            cuts[method.second_evidence] = table[method.second_evidence][others].max()
        return cuts


def _same_list(again: Stored, run: Run) -> Run:
    return gene_lists(again, run.group if run.is_difference else None)[0]
