from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.labels import gene_lists, passed_and_failed, significant, tested_genes
from tsbridge._adata.options import copy_of
from tsbridge._adata.slots import load_runs, require_free_key
from tsbridge._errors import require_choice, require_level
from tsbridge.io.set_matching import Annotation, GeneSetSource

from ._term_tables import TERM_TESTS, store_table


@each_cell_type
def enrichment_contrast(
    adata: AnnData,
    gene_sets: GeneSetSource,
    *,
    key: str,
    quality: str = "loocv",
    method: Literal["hypergeometric", "ease"] = "hypergeometric",
    alpha: float = 0.05,
    level: float = 0.05,
    gene_column: str | None = None,
    group: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """The terms that are enriched only among the significant genes that pass LOOCV, or only among those that fail.

    The rows with ``new`` set are the LOOCV paper's Table 2. Its p-values are not adjusted, so some terms appear
    by chance.

    Parameters
    ----------
    adata
        The analysed data.
    gene_sets, method, gene_column, group, key_added, copy
        As in :func:`enrich`.
    key
        The test that chooses the genes.
    quality
        The key of the LOOCV result.
    alpha
        The ``padj`` up to which a gene is significant.
    level
        The unadjusted p-value up to which a term is enriched.

    Returns
    -------
    Writes ``.uns[key_added]["table"]``: ``only_in`` (``passed`` or ``failed``), ``term``, ``n_hits`` and ``pval``
    on that side, ``pval_other`` on the other, ``pval_all`` among all significant genes, and ``new`` for a term
    that is not enriched among them.
    """
    key_added = "enrichment_contrast" if key_added is None else key_added
    require_free_key(adata, key_added)
    require_choice("method", method, TERM_TESTS)
    require_level("alpha", alpha)
    require_level("level", level)
    annotation, ease = Annotation.of(adata, gene_sets, gene_column), method == "ease"
    stored, tables = load_runs(adata, key), {}
    for run in gene_lists(stored, group):
        chosen, (passed, failed) = significant(stored, run, alpha), passed_and_failed(adata, quality, run.group)
        background = annotation.background(tested_genes(adata, key, run))
        sides = background.test(np.select([chosen & passed, chosen & failed], [0, 1], -1), 2, ease=ease)
        overall = background.test(np.where(chosen, 0, -1), 1, ease=ease).pval[0]
        side, term = np.nonzero((sides.pval <= level) & (sides.pval[::-1] > level))
        columns = {
            "only_in": pd.Categorical.from_codes(side, ["passed", "failed"]),
            "term": annotation.sets.terms[background.terms[term]],
            "n_hits": sides.n_hits[side, term],
            "pval": sides.pval[side, term],
            "pval_other": sides.pval[1 - side, term],
            "pval_all": overall[term],
            "new": overall[term] > level,
        }
        tables[run.group] = pd.DataFrame(columns).sort_values(["only_in", "pval"])
    params = {"key": key, "quality": quality, "method": method, "alpha": alpha, "level": level}
    adata = copy_of(adata) if copy else adata
    store_table(adata, key_added, "enrichment_contrast", params, tables)
    return adata if copy else None
