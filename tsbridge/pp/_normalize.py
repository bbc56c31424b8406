import json
import logging
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.declare import leave_out
from tsbridge._adata.derived import derive, make_writable, same_values
from tsbridge._adata.expression import LOW_EXPRESSION, get_matrix
from tsbridge._adata.normalization import plan_normalization
from tsbridge._adata.normalization.again import Record, work_to_do
from tsbridge._adata.normalization.plan import Options, Plan, log_scale
from tsbridge._adata.normalization.scale import read_scale
from tsbridge._adata.options import copy_of
from tsbridge._adata.outliers import outlying_samples
from tsbridge._adata.own_columns import with_columns
from tsbridge._adata.record import read_record, update_record
from tsbridge._adata.units import holds_set_scores
from tsbridge._blocks import GeneBlocks
from tsbridge._errors import TsbridgeError, listing, require_choice, warn
from tsbridge._types import Matrix


@each_cell_type
def normalize(
    adata: AnnData,
    scale: Literal["auto", "counts", "linear", "ct", "as_is"] = "auto",
    *,
    missing: float | Sequence[float] | Literal["auto"] | None = "auto",
    between: Literal["auto", "median", "quantile"] | None = "auto",
    size_factors: str | None = "auto",
    voom: bool | Literal["auto"] = "auto",
    layer: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Bring the values to a log-like scale in ``X``, on which samples can be compared.

    Nothing is logged twice: a second call changes nothing or, given other options, samples, factors or design,
    starts again from the input of the first, whose options it remembers. Matrices that are on disk stay
    there, and ``X`` becomes a lazy Dask array.

    Parameters
    ----------
    adata
        Samples x genes. Declare the design first.
    scale
        What the values are. ``"counts"``: genes of low expression are marked as by edgeR's
        ``filterByExpr``, and ``X`` becomes log2 counts per million with TMM factors (Robinson and Oshlack
        2010). ``"linear"``: log2, with an offset if there are true zeros. ``"ct"``: qPCR cycles, which
        change sign. ``"as_is"``: no change, unless another option asks for one. ``"auto"`` follows the
        file's format or else the values, and stops if they allow two readings.
    missing
        A value that means "not measured", or several. By default, 0 does if it stands far from its genes'
        other values. With ``None``, every value is real.
    between
        Normalisation between samples, for values other than counts. ``"median"`` shifts each sample,
        ``"quantile"`` gives all the same distribution, and ``None`` does neither. By default, samples are
        shifted if the values show that their loading differs.
    size_factors
        A column of ``.obs`` or a layer of your own factors, or of offsets in natural logarithms. By default,
        counts use the factors, offsets or transcript lengths that they came with; ``None`` ignores those.
    voom
        Whether counts get precision weights (Law et al. 2014), with voom's own log-CPM in ``X``.
        By default they do when library sizes differ more than threefold, and for sums of cells, where a
        sample of few cells gets less weight.
    layer
        Take the input from this layer. ``X`` is replaced.
    n_jobs
        Threads; all cores by default.
    copy
        Return a copy and leave ``adata`` as it is.

    Returns
    -------
    Writes ``X``, the input to the layer ``"counts"``, ``"linear"``, ``"ct"`` or ``"unnormalized"``, any
    factors to ``.obs["norm_factor"]``, and the choice and any outlying samples to
    ``.uns["tsbridge"]["scale"]``. Counts add ``.var["low_expression"]``, ``.obs["library_size"]`` and, with
    voom, ``.layers["voom_weights"]``.

    Notes
    -----
    **How the scale is recognised**, where the format does not say:

    - Counts: whole numbers whose variance is at least their mean, or such values with a smallest step of about
      one read. With few zeros, or up to 200 analytes, they may be rounded intensities, and are taken for counts
      only if TMM would not pass some analytes' change on to the others. Such a panel must also have zeros among
      its low values, or a fifth of zeros. Counts taken for intensities are still corrected for depth.
    - TPM and CPM: each sample sums to a million. FPKM and proportions: unlogged, with zeros among the low values.
      In other units, the detection limit replaces the 1 of log2(x + 1).
    - Intensities: over 1% of values exceed 100, or the spread grows with the level. If some are negative, low
      values are first raised to the size of the typical negative one.
    - Ct: 3 to 50, and piled at the last cycle, or noisier when higher with low reference genes such as GAPDH.

    It stops at positive values with every gene near 1 (ratios or logs); at values in the range of Ct for up to 96
    analytes or microRNAs, with a quarter past 30, or noisier when higher; and at 100 or more rows that are mostly
    0 or one read (single cells). -99, -999 and -9999 far below the rest are missing values, as are Ct values of
    0, 999, or a pile at 35, 40, 45 or 50.

    **Loading** is corrected if the replicates' shifts have an SD above half a gene's noise, or if shifts that
    follow time or group have one above a quarter (a seventh, if most genes are steady). Shifts come from the
    largest cluster of steady genes, since genes that move one way pull the median along. Where replicates agree,
    a shift is left alone if a cluster of genes does not follow it, or on a panel: up to 200 analytes, or 65 that
    look like reads. It stops if nearly every gene moves one way, if a panel's unlogged analytes all move alike,
    or if replicates differ on a panel or with two clusters that could each be the steady one.

    **Size factors** divide the values. They are read as natural logarithms if their name has "offset" or starts
    with "log" or "ln", if any is negative, or if all lie from 9 to 23. Factors that differ by gene are kept in
    ``.layers["gene_factors"]``. A column of yours that would be overwritten gets the suffix ``_input``.

    **Counts.** A gene needs 15 reads in all, and about 10 in as many samples as the smallest group has at a time.
    voom's model has a mean for each group and time (a quadratic in the rank of time, if those are hardly
    replicated), the covariates, and the subjects if a third of the degrees of freedom remain. The filter equals
    edgeR's, the factors to 1e-10, log-CPM to 1e-9, and the weights limma's to 1e-3. Quantiles equal limma's
    ``normalizeQuantiles``. The search for outlying samples needs over 20 genes and at most 2,000 samples.
    """
    require_choice("scale", scale, ("auto", "counts", "linear", "ct", "as_is"))
    require_choice("between", between, ("auto", "median", "quantile", None))
    require_choice("voom", voom, ("auto", True, False))
    if not isinstance(size_factors, str | None):
        raise TsbridgeError("size_factors takes a name. Put the factors in a column of .obs, or in a layer.")
    if 0 in adata.shape:
        raise TsbridgeError("There is nothing to normalise: the AnnData has no samples or no genes.")
    if copy:
        adata = copy_of(adata)
    given = {"scale": scale, "missing": missing, "between": between, "size_factors": size_factors, "voom": voom}
    given = {name: np.asarray(value).tolist() for name, value in given.items() if str(value) != "auto"}
    earlier = read_record(adata, "scale")
    if holds_set_scores(adata):
        if layer or given not in ({}, {"scale": "as_is"}):
            raise TsbridgeError("These are scores of gene sets. Normalise the genes, and then score them again.")
    elif request := work_to_do(adata, earlier, given, layer):
        _normalize(adata, earlier, *request, n_jobs)
    return adata if copy else None


def _normalize(adata: AnnData, earlier: Record, options: Options, layer: str | None, n_jobs: int | None) -> None:
    matrix = get_matrix(adata, layer)
    again = layer is not None and layer == earlier.get("layer")
    as_read = "format" in earlier if again else layer is None or matrix is adata.X
    genes = GeneBlocks.of(matrix, n_jobs=n_jobs)
    # Fewer samples or genes must not change what the values are taken for.
    known = earlier.get("scale") if again and earlier.get("scale") != "as_is" else None
    reading = read_scale(adata, genes, options, as_read=as_read, known=known)
    plan = plan_normalization(adata, genes, reading, options)
    record = _apply(adata, earlier, plan, layer, n_jobs) | {"options": json.dumps(options)}
    update_record(adata, "scale", record)
    logging.getLogger("tsbridge").info("normalize: %s", record["summary"])
    leave_out(adata, adata.obs_names[~reading.tally.has_values])
    outliers = outlying_samples(adata)
    update_record(adata, "scale", record | {"outliers": outliers or None})
    if new := [name for name in outliers if name not in np.atleast_1d(earlier.get("outliers", ""))]:
        warn(
            f"Sample {listing(new)} is an outlier: its values or its loading are far from those of the others. "
            "See tsb.pl.samples, and remove it if it has failed."
        )


def _apply(adata: AnnData, earlier: Record, plan: Plan, layer: str | None, n_jobs: int | None) -> dict[str, Any]:
    record = dict(plan.record)
    if plan.changes_values or layer is not None:
        make_writable(adata)
    source = get_matrix(adata, layer)
    weights = None if plan.weigh is None else derive(source, plan.weigh, n_jobs, plan.gene_factors)
    if plan.changes_values:
        adata.X = derive(source, log_scale(record, adata.obs[[]].assign(**plan.obs)), n_jobs, plan.gene_factors)
        record["layer"] = layer or _keep(adata, record["scale"].replace("as_is", "unnormalized"), source)
    elif layer is not None:
        adata.X = source.copy()
    if earlier.get("scale") == record["scale"] == "as_is" and layer in (None, earlier.get("layer")):
        record["weights"] = earlier.get("weights")  # they came with the data
    if earlier.get("scale") == "counts":
        adata.var = adata.var.drop(columns=LOW_EXPRESSION, errors="ignore")
        adata.layers.pop(earlier.get("weights", ""), None)
    adata.layers.pop(earlier.get("gene_factors", ""), None)
    for entry, name, matrix in (
        ("weights", "voom_weights", weights),
        ("gene_factors", "gene_factors", plan.gene_factors),
    ):
        if matrix is not None:
            record[entry] = _keep(adata, name, matrix)
    if plan.low_expression is not None:
        adata.var = with_columns(adata.var, {LOW_EXPRESSION: plan.low_expression})
    ours = ["library_size", "norm_factor"] if earlier.get("scale") == "counts" else []
    ours += ["norm_factor"] if earlier.get("between") in ("median", "own") else []
    if ours or plan.obs:
        kept = {name: values for name, values in plan.obs.items() if name in ours}
        adata.obs = with_columns(
            adata.obs.drop(columns=set(ours) - set(kept), errors="ignore").assign(**kept), plan.obs
        )
    return record


def _keep(adata: AnnData, name: str, matrix: Matrix) -> str:
    """Store a layer without replacing one that holds something else."""
    while name in adata.layers and not same_values(adata.layers[name], matrix):
        name += "_tsbridge"
    adata.layers[name] = matrix
    return name
