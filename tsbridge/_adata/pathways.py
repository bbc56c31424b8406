"""Set scores: what they carry beside their values, and the analysed ones that a run keeps inside its study."""

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._blocks import GeneBlocks
from tsbridge._errors import StaleResultError, TsbridgeError, warn
from tsbridge._types import Bools, Ints
from tsbridge.inference.random_sets import RandomSets

from .courses import Course
from .provenance import changed_input, describe_inputs
from .record import read_record, update_record

_CHECKSUMS = "pathways_checksums"


def set_members(scores: AnnData, genes: pd.Index) -> dict[str, Ints]:
    """For each set, the positions in `genes` of those that its score was made of."""
    pairs = read_record(scores, "gene_sets")["members"]
    rows = pd.DataFrame({"gene": genes.astype(str), "row": np.arange(len(genes))})
    found = pairs.drop_duplicates().astype(str).merge(rows, on="gene").groupby("set")["row"]
    return {str(name): own.to_numpy() for name, own in found if name in scores.var_names}


def random_sets(adata: AnnData, course: Course, usable: Bools) -> RandomSets | None:
    """What the usable sets must stand out from, if these are set scores."""
    if not (record := read_record(adata, "gene_sets")):
        return None
    rows = pd.Index(np.atleast_1d(record["samples"])).get_indexer(adata.obs_names)
    if (rows < 0).any() or "n_genes" not in adata.var:
        raise TsbridgeError("Samples were renamed or added, or .var['n_genes'] is gone. Score the sets again.")
    size = adata.var["n_genes"].to_numpy()[usable]
    scatter = course.restrict(GeneBlocks.of(np.asarray(record["scatter"])[rows]))
    return RandomSets(scatter, 1 / size + 1 / (record["n_genes"] - size))


def store_pathways(adata: AnnData, scores: AnnData, n_jobs: int | None) -> None:
    samples, adata.varm[_CHECKSUMS] = describe_inputs(adata, {}, n_jobs)
    update_record(adata, "pathways", {"scores": scores, "samples": samples})


def load_pathways(adata: AnnData) -> AnnData:
    record = read_record(adata, "pathways")
    if not record:
        raise TsbridgeError("No gene sets were scored. Call tsb.run(adata, gene_sets=...) first.")
    checksums = adata.varm.get(_CHECKSUMS)
    reason = (
        "their checksums are gone" if checksums is None else changed_input(adata, {}, record["samples"], checksums)
    )
    if reason:
        raise StaleResultError(f"The pathways are out of date: {reason}.")
    return record["scores"]


def current_pathways(adata: AnnData) -> AnnData | None:
    """For an output of everything."""
    try:
        return load_pathways(adata) if read_record(adata, "pathways") else None
    except StaleResultError as error:
        warn(f"{error} They are left out.")
        return None
