from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.changes import Changes, resolve_min_change, with_small
from tsbridge._adata.labels import gene_lists, label_column, list_name, read_labels, tested_genes
from tsbridge._adata.options import copy_of, require_count
from tsbridge._adata.slots import load_runs, require_free_key
from tsbridge._catalogue import method_named
from tsbridge._errors import require_choice, require_level
from tsbridge.inference.fdr import benjamini_hochberg
from tsbridge.io.gene_sets import GeneSets
from tsbridge.io.set_matching import Annotation, GeneSetSource, source_name
from tsbridge.methods.enrichment import Background, Enrichment

from ._term_tables import TERM_TESTS, store_table


@each_cell_type
def enrich(
    adata: AnnData,
    gene_sets: GeneSetSource,
    *,
    key: str,
    by: str | None = None,
    method: Literal["hypergeometric", "ease"] = "hypergeometric",
    gene_column: str | None = None,
    min_size: int = 1,
    max_size: int | None = None,
    alpha: float = 0.05,
    min_change: float | None = None,
    group: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Which terms are over-represented in each pattern, shape, profile or cluster.

    For ``k`` hits in a list of ``n`` genes, a term of ``K`` and a background of ``N``, the p-value is the
    hypergeometric ``P(X >= k)``. EASE (Hosack et al. 2003) is ``P(X >= k - 1)`` with ``n - 1`` draws. The
    background is the tested genes that have a term, each counted once.

    Parameters
    ----------
    adata
        The analysed data.
    gene_sets
        A GMT file; a table with the columns ``gene`` and ``term``, as a file or DataFrame; a dict from terms to
        genes; or the name of a ``.var`` column that lists each probe's terms, or a list of such names.
    key
        The result whose genes are tested. For ``"compare_groups"`` the lists are the shapes of the differences.
    by
        The column of that result, or of ``.var``, that sorts genes into lists. By default the result's own
        labels; if it has none, the one list is that of the significant genes, as it is for ``"significant"``.
    method
        ``"hypergeometric"``, or the more cautious ``"ease"``.
    gene_column
        The ``.var`` column that names each probe's gene. By default the index, or a column of symbols or IDs
        if that matches the sets better.
    min_size, max_size
        Terms with fewer or more genes in the background are not tested.
    alpha
        The ``padj`` up to which a gene is significant, for results without labels.
    min_change
        Genes whose largest change is less than this go to a list of their own, ``small``. By default, that of
        :func:`tsbridge.run`, or 0.
    group
        The group to analyse. By default, each.
    key_added
        The name of the result.
    copy
        Return a copy and leave ``adata`` as it is.

    Returns
    -------
    Writes ``.uns[key_added]["table"]``, with a row for each ``label`` and ``term`` that share a gene:
    ``n_hits``, ``n_list``, ``n_term``, ``n_background``, ``fold_enrichment``, ``pval``, ``padj`` (BH over all
    terms, within the label) and ``genes``. For differences, ``contrast`` names their direction.

    Notes
    -----
    A gene with several probes counts once in each list that has one of them. ``A /// B`` stands for the first of
    its genes that has a term. If under 5% of genes match, the error shows names from both sides. A table's
    columns may have other usual names, such as ``symbol`` and ``pathway``; a GMT file may be gzipped; and terms
    in ``.var`` are separated by ``///``.
    """
    key_added = "enrich" if key_added is None else key_added
    require_free_key(adata, key_added)
    require_choice("method", method, TERM_TESTS)
    require_level("alpha", alpha)
    require_count("min_size", min_size, most=10**6)
    if max_size is not None:
        require_count("max_size", max_size, least=min_size, most=10**6)
    stored, min_change = load_runs(adata, key), resolve_min_change(adata, min_change)
    annotation = Annotation.of(adata, gene_sets, gene_column)
    changes, tables = Changes(adata, key, stored), {}
    for run in gene_lists(stored, group):
        small = changes.too_small(run, min_change)
        labels = with_small(read_labels(adata, stored, run, by, alpha), small)
        background = annotation.background(tested_genes(adata, key, run), min_size, max_size)
        found = background.test(labels.codes, len(labels.categories), ease=method == "ease")
        tables[run.group] = _table(found, background, labels, annotation.sets)
        if run.is_difference:
            tables[run.group].insert(0, "contrast", list_name(run))
    params = {
        "key": key,
        "by": by or label_column(stored, run),
        "method": method,
        "source": source_name(gene_sets),
        "n_sets": len(annotation.sets.terms),
        "gene_column": annotation.column,
        "min_size": min_size,
        "max_size": max_size,
        "alpha": alpha,
        "min_change": min_change if method_named(stored.method).role == "change" else 0,
    }
    adata = copy_of(adata) if copy else adata
    store_table(adata, key_added, "enrich", params, tables)
    return adata if copy else None


def _table(found: Enrichment, background: Background, labels: pd.Categorical, sets: GeneSets) -> pd.DataFrame:
    label, term = np.nonzero(found.n_hits)
    hits, n_list, n_term = found.n_hits[label, term], found.n_list[label], background.n_term[term]
    padj = np.array([benjamini_hochberg(pval) for pval in found.pval]).reshape(found.pval.shape)
    table = pd.DataFrame(
        {
            "label": pd.Categorical.from_codes(label, labels.categories),
            "term": sets.terms[background.terms[term]],
            "n_hits": hits,
            "n_list": n_list,
            "n_term": n_term,
            "n_background": background.size,
            "fold_enrichment": hits * background.size / (n_list * n_term),
            "pval": found.pval[label, term],
            "padj": padj[label, term],
            "genes": _hit_names(found, background, sets),
        }
    )
    return table.iloc[np.lexsort((table["pval"], label))]


def _hit_names(found: Enrichment, background: Background, sets: GeneSets) -> list[str]:
    """The hits of each list and term that have any, in that order."""
    joined: list[str] = []
    for genes in np.split(found.listed.indices, found.listed.indptr[1:-1]):
        by_term = background.members[genes].tocsc()
        names, edges = sets.genes.to_numpy()[genes[by_term.indices]].tolist(), np.unique(by_term.indptr).tolist()
        joined += [";".join(names[start:stop]) for start, stop in pairwise(edges)]
    return joined
