from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.changes import Changes, resolve_min_change
from tsbridge._adata.expression import gene_mask
from tsbridge._adata.gene_table import spread_table
from tsbridge._adata.labels import gene_lists, powers_and_signs, significant
from tsbridge._adata.options import copy_of, require_count, stored_seed
from tsbridge._adata.slots import Run, Stored, load_runs, require_free_key, store_runs
from tsbridge._adata.time_columns import to_time_columns
from tsbridge._errors import TsbridgeError, require_choice, require_level, warn
from tsbridge._types import Seed
from tsbridge.methods import clustering

from ._profiles import ClusterProfiles, read_profiles

ALGORITHMS = ("hierarchical", "kmeans", "bisect", "power_sign")
MAX_CLUSTERS = 1000


@each_cell_type
def cluster(
    adata: AnnData,
    *,
    key: str,
    method: Literal["hierarchical", "kmeans", "bisect", "power_sign"] = "hierarchical",
    k: int | Literal["auto"] = "auto",
    on: Literal["auto", "means", "curves"] = "auto",
    alpha: float = 0.05,
    min_change: float | None = None,
    group: str | None = None,
    mask_var: str | ArrayLike | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Cluster the genes that a test found significant, by the distance ``1 - r`` between their profiles.

    Parameters
    ----------
    adata
        The analysed data.
    key
        The test that chooses the genes. ``"anova"`` with ``method="kmeans"`` is ANOVA-protected k-means.
        ``"compare_groups"`` clusters each group's difference from the reference. Differences are not centred,
        so a gene that is always higher is far from one that is always lower.
    method
        ``"hierarchical"`` is average linkage. ``"kmeans"`` keeps the best of 10 starts. ``"bisect"`` splits one
        cluster in two at a time, as CLUTO does by default. ``"power_sign"`` groups growth curves by their
        powers and the signs of their coefficients, and ignores ``k``.
    k
        The number of clusters. ``"auto"`` takes that of least BIC, up to 20.
    on
        The shrunken ``"means"`` of :func:`tsbridge.get.means`, which ``"auto"`` takes, or the test's fitted
        ``"curves"``.
    alpha
        The ``padj`` up to which a gene is clustered.
    min_change
        Leave out genes whose largest change is less than this. By default, that of :func:`tsbridge.run`, or 0.
    group
        The group to cluster. By default, each.
    mask_var
        Cluster only these of the significant genes: booleans or a column of ``.var``.
    rng
        The seed.
    n_jobs
        Threads. By default, all cores.
    key_added
        The name of the result.
    copy
        Return a copy and leave ``adata`` as it is.

    Returns
    -------
    Writes ``cluster`` (``C1`` is the largest; missing for a gene that was not clustered) to ``.varm[key_added]``
    and ``.var``, each gene's standardised profile and heatmap row to ``.varm[key_added + "_fit"]``, and the
    parameters and BICs to ``.uns[key_added]``.

    Notes
    -----
    For ``"compare_groups"`` the genes are chosen by ``padj_any``, and for ``"quadratic"`` they include all that
    are ``OTHER``. A time that a gene lacks is interpolated. Average linkage takes memory in proportion to the
    genes, and time to their square. k-means starts by k-means++ on a sample of the genes. BIC assumes round
    clusters of equal spread, and is judged on the unshrunk means.
    """
    key_added = "cluster" if key_added is None else key_added
    require_free_key(adata, key_added)
    require_choice("method", method, ALGORITHMS)
    require_choice("on", on, ("auto", "means", "curves"))
    require_level("alpha", alpha)
    min_change = resolve_min_change(adata, min_change)
    if k != "auto":
        require_count("k", k, most=MAX_CLUSTERS)
    stored, mask, random = load_runs(adata, key), gene_mask(adata, mask_var), np.random.default_rng(rng)
    if key_added == key:
        raise TsbridgeError(f"key_added={key!r} would replace the test that chooses the genes.")
    if method == "power_sign" and "power1" not in stored.runs[0].table:
        raise TsbridgeError(f"method='power_sign' groups growth curves, and {key!r} is {stored.method}.")
    changes, runs = Changes(adata, key, stored, n_jobs), []
    for run in gene_lists(stored, group):
        chosen = significant(stored, run, alpha) & mask & ~changes.too_small(run, min_change)
        profiles = read_profiles(changes, run, chosen, on)
        runs.append(cluster_run(run, profiles, method, None if k == "auto" else k, random))
        if runs[-1].info["k"] < (1 if k == "auto" or method == "power_sign" else k):
            where = "" if run.group is None else f" in group {run.group!r}"
            size = f" and change by {min_change:g} or more" if min_change else ""
            warn(
                f"cluster: {len(profiles.points):,} genes have padj <= {alpha:g}{size} in {key!r}{where}, "
                f"and they make {runs[-1].info['k']} clusters."
            )
    # Groups share their categories, so that their tables stack.
    names = pd.Index(list(dict.fromkeys(name for run in runs for name in run.table["cluster"].cat.categories)))
    for run in runs:
        run.table["cluster"] = run.table["cluster"].cat.set_categories(names)
    params = {"key": key, "method": method, "k": k, "on": on, "alpha": alpha, "rng": stored_seed(rng)}
    params["min_change"] = min_change
    adata = copy_of(adata) if copy else adata
    store_runs(adata, key_added, Stored("cluster", params, runs), ["cluster"])
    return adata if copy else None


def cluster_run(test: Run, profiles: ClusterProfiles, method: str, k: int | None, rng: np.random.Generator) -> Run:
    """The clusters of one group."""
    points, no_bic = profiles.points, np.empty(0)
    if not len(points):
        found = clustering.Clusters(np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp), no_bic)
        names = []
    elif method == "power_sign":
        kinds, codes = np.unique(powers_and_signs(test.table[profiles.genes]), return_inverse=True)
        found = clustering.arrange(points, codes, None, no_bic)
        names = kinds[codes[np.unique(found.labels, return_index=True)[1]]].tolist()
    else:
        found = clustering.cluster(points, method, k and min(k, len(points)), rng, profiles.measured)
        names = [f"C{number + 1}" for number in range(found.labels.max() + 1)]
    info = {"k": len(names), "on": profiles.on, "times": profiles.times}
    if test.is_difference:
        info["minus"] = list(test.info["minus"])
    if len(found.bic):
        info |= {"k_tried": np.arange(1, len(found.bic) + 1), "bic": found.bic}
    table = {"cluster": pd.Categorical.from_codes(found.labels, pd.Index(names, dtype=object))}
    fit = {"order": found.order.astype(np.float64), **to_time_columns("profile", points)}
    index = test.table.index
    return Run(
        test.group, spread_table(table, profiles.genes, index), spread_table(fit, profiles.genes, index), info
    )
