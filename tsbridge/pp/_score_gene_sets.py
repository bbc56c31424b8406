from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from tsbridge._adata.cell_types import CellTypes, Study
from tsbridge._adata.expression import gene_blocks, screen_genes, weights_layer
from tsbridge._adata.options import require_count
from tsbridge._adata.record import read_record, update_record
from tsbridge._errors import NotApplicableError, TsbridgeError, listing, warn
from tsbridge._types import Bools, Floats
from tsbridge.inference.status import Status
from tsbridge.io.set_matching import Annotation, GeneSetSource, source_name
from tsbridge.preprocess.set_scores import set_scores

MOST_SAMPLES = 5000


def score_gene_sets(
    adata: Study,
    gene_sets: GeneSetSource,
    *,
    gene_column: str | None = None,
    min_size: int = 5,
    layer: str | None = None,
    n_jobs: int | None = None,
) -> AnnData | dict[str, AnnData]:
    """Turn genes into scores of gene sets, so that every test, table and plot serves pathways too.

    A score is the mean of a set's genes minus the mean of all other genes, each gene taken about its own mean. A
    change of 1 on a log2 scale says that the set's genes doubled, on average, relative to the rest. Tests on the
    scores use the spread between replicates, which allows for genes that move together. They also ask that a
    set stand out from random sets of its size, so a study in which most genes respond does not call every set.

    Parameters
    ----------
    adata
        Normalised, with a declared design; or a dict of cell types. It is not changed.
    gene_sets, gene_column
        As in :func:`tsbridge.tl.enrich`. The probes of one gene count as one.
    min_size
        The fewest expressed genes that a set needs, and that it must leave outside.
    layer
        Score this layer instead of ``X``.
    n_jobs
        Threads; all cores by default.

    Returns
    -------
    Samples x sets, with the same ``.obs`` and design, ``.var["n_genes"]``, and weights if the genes have them.
    """
    require_count("min_size", min_size, most=10**6)
    if isinstance(adata, Mapping):
        score = partial(score_gene_sets, gene_column=gene_column, min_size=min_size, layer=layer, n_jobs=n_jobs)
        return CellTypes.of(adata).apply(partial(score, gene_sets=gene_sets))[0]
    if adata.n_obs > MOST_SAMPLES:
        raise TsbridgeError(
            f"Sets are scored for up to {MOST_SAMPLES:,} samples. Sum cells with pp.pseudobulk first."
        )
    annotation = Annotation.of(adata, gene_sets, gene_column)
    genes = gene_blocks(adata, layer, weights_layer(adata, "auto", layer), n_jobs)
    usable = screen_genes(adata, genes).status == Status.OK
    members, share = _members(annotation, usable)
    sizes, n_genes = np.rint(share @ members).astype(np.int64), round(share.sum())
    kept = (sizes >= min_size) & (n_genes - sizes >= min_size)
    if not kept.any():
        raise NotApplicableError(f"No gene set has {min_size} expressed genes, and as many outside it (min_size).")
    if not kept.all():
        small = listing(annotation.sets.terms[~kept], 3)
        warn(f"{np.sum(~kept):,} gene sets have under {min_size} expressed genes in or outside them: {small}.")
    members, names = members[:, kept], annotation.sets.terms[kept]
    found = set_scores(genes.select(usable), members, share)
    scores = AnnData(found.values, obs=adata.obs.copy(), var=pd.DataFrame({"n_genes": sizes[kept]}, names))
    if found.weights is not None:
        scores.layers["weights"] = found.weights
    for section in ("design", "pseudobulk"):
        if record := read_record(adata, section):
            update_record(scores, section, record)
    summary = f"scores of {len(names):,} gene sets, relative to the rest of {n_genes:,} genes"
    scale = {"scale": "as_is", "set_scores": True, "summary": summary}
    update_record(scores, "scale", scale | {"weights": None if found.weights is None else "weights"})
    rows, columns = members.nonzero()
    pairs = {"set": pd.Categorical(names[columns]), "gene": pd.Categorical(adata.var_names[usable][rows])}
    about = {"n_genes": n_genes, "min_size": min_size, "samples": list(adata.obs_names), "scatter": found.scatter}
    update_record(scores, "gene_sets", about | {"members": pd.DataFrame(pairs), "source": source_name(gene_sets)})
    return scores


def _members(annotation: Annotation, usable: Bools) -> tuple[sparse.csr_array, Floats]:
    """Usable rows x sets, and each row's share of its gene."""
    gene, members = annotation.gene_of_row[usable], annotation.sets.members
    in_no_set = sparse.csr_array((1, members.shape[1]), dtype=members.dtype)
    share = np.where(gene < 0, 1.0, 1 / np.bincount(gene + 1)[gene + 1])
    return sparse.csr_array(sparse.vstack([members, in_no_set]))[gene], share
