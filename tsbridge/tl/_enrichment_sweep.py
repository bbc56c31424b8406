from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.changes import Changes
from tsbridge._adata.labels import gene_lists, passed_and_failed, significant, tested_genes
from tsbridge._adata.options import copy_of, require_count, stored_seed
from tsbridge._adata.slots import load_runs, require_free_key
from tsbridge._errors import TsbridgeError, require_choice, require_level
from tsbridge._types import Ints, Seed
from tsbridge.io.set_matching import Annotation, GeneSetSource
from tsbridge.methods.clustering import partitions
from tsbridge.methods.enrichment import Background

from ._cluster import ALGORITHMS, MAX_CLUSTERS
from ._profiles import ClusterProfiles, read_profiles
from ._term_tables import store_table

SELECTIONS = ["all", "passed", "random"]


@each_cell_type
def enrichment_sweep(
    adata: AnnData,
    gene_sets: GeneSetSource,
    *,
    key: str,
    quality: str = "loocv",
    ks: Iterable[int] = range(2, 21),
    method: Literal["bisect", "kmeans", "hierarchical"] = "bisect",
    alpha: float = 0.05,
    level: float = 0.05,
    gene_column: str | None = None,
    group: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """The share of enriched terms against the number of clusters, with and without the LOOCV filter.

    This is the LOOCV paper's Figure 2. A term is found once in each cluster that has one of its genes, and is
    enriched there if its hypergeometric p-value is at most ``level``. The share also depends on the number of
    genes, so as many significant genes as passed are drawn at random for a control.

    Parameters
    ----------
    adata
        The analysed data.
    gene_sets, gene_column, group, key_added, copy
        As in :func:`enrich`.
    key
        The test that chooses the genes. The paper's is ``"spline"``.
    quality
        The key of the LOOCV result.
    ks
        The numbers of clusters.
    method, rng, n_jobs
        As in :func:`cluster`.
    alpha
        The ``padj`` up to which a gene is significant.
    level
        The unadjusted p-value up to which a term is enriched.

    Returns
    -------
    Writes ``.uns[key_added]["table"]``, with a row for each ``selection`` (``all``, ``passed`` or ``random``)
    and each ``k`` that it has genes for: ``n_genes``, ``n_terms``, ``n_enriched`` and ``share``.
    """
    key_added = "enrichment_sweep" if key_added is None else key_added
    require_free_key(adata, key_added)
    require_choice("method", method, ALGORITHMS[:3])
    require_level("alpha", alpha)
    require_level("level", level)
    if not isinstance(ks, Iterable) or not (ks := list(ks)):
        raise TsbridgeError(f"ks={ks!r} must list numbers of clusters, as range(2, 21) does.")
    for k in ks:
        require_count("ks", k, most=MAX_CLUSTERS)
    annotation, random = Annotation.of(adata, gene_sets, gene_column), np.random.default_rng(rng)
    stored, tables = load_runs(adata, key), {}
    changes = Changes(adata, key, stored, n_jobs)
    for run in gene_lists(stored, group):
        profiles = read_profiles(changes, run, significant(stored, run, alpha), "auto")
        passed = passed_and_failed(adata, quality, run.group)[0][profiles.genes]
        by_name = np.argsort(adata.var_names[profiles.genes])
        members = [by_name, np.flatnonzero(passed), random.permutation(by_name)[: passed.sum()]]
        background = annotation.background(tested_genes(adata, key, run))
        rows = [
            (selection, *row)
            for selection, own in enumerate(members)
            for row in _sweep(profiles, own, background, method, ks, level, random)
        ]
        table = pd.DataFrame(rows, columns=["selection", "k", "n_genes", "n_terms", "n_enriched"], dtype=int)
        tables[run.group] = table.assign(
            selection=pd.Categorical.from_codes(table["selection"], SELECTIONS),
            share=table["n_enriched"] / table["n_terms"],
        )
    params = {"key": key, "quality": quality, "method": method, "alpha": alpha, "level": level}
    adata = copy_of(adata) if copy else adata
    store_table(adata, key_added, "enrichment_sweep", {**params, "rng": stored_seed(rng)}, tables)
    return adata if copy else None


def _sweep(
    profiles: ClusterProfiles,
    members: Ints,
    background: Background,
    method: str,
    ks: list[int],
    level: float,
    rng: np.random.Generator,
) -> Iterator[tuple[int, int, int, int]]:
    sizes = sorted({k for k in ks if k <= len(members)})
    if not sizes:
        return
    for k, own in zip(sizes, partitions(profiles.points[members], method, sizes, rng)[0], strict=True):
        labels = np.full(len(profiles.genes), -1)
        labels[np.flatnonzero(profiles.genes)[members]] = own
        found = background.test(labels, k, ease=False)
        hit = found.n_hits > 0
        yield k, len(members), int(hit.sum()), int(np.count_nonzero(found.pval[hit] <= level))
