from collections.abc import Mapping, Sequence
from typing import Any

from anndata import AnnData

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.declare import declare_design
from tsbridge._adata.options import copy_of


@each_cell_type
def setup(
    adata: AnnData,
    *,
    time: str,
    subject: str | None = None,
    group: str | None = None,
    covariates: str | Sequence[str] = (),
    technical: str | None = None,
    baseline: str | None = None,
    time_unit: str | None = None,
    time_labels: Mapping[Any, float | str] | Sequence[Any] | None = None,
    factors: str | Sequence[str] = (),
    slopes: str | Sequence[str] = (),
    independent: bool = False,
    copy: bool = False,
) -> AnnData | None:
    """Declare which columns of ``.obs`` hold the design.

    Parameters
    ----------
    adata
        Samples x genes.
    time
        Numbers, or labels such as ``"30 min"``, ``"day 3"``, ``"ZT4"`` and ``"E14.5"``, or an ordered categorical
        of stages.
    subject
        Who or what was sampled repeatedly. Leave it out for independent replicates.
    group
        Treatments or strains. Each test then runs once for each group.
    covariates
        Columns to adjust for. Labels and a few repeated whole numbers are factors, and other numbers slopes.
    technical
        Rows that share this label are averaged. So are a subject's rows in one group at one time, unless a
        column tells them apart; name the subject column here to average them even then.
    baseline
        The group label of samples that start every group.
    time_unit
        The unit of the results. By default it is that of the labels, or hours if they are mixed.
    time_labels
        Times for labels, such as ``{"Baseline": 0, "Discharge": 14}``. A list gives an order alone.
    factors, slopes
        Covariates to take as a factor, or as a slope, whatever their values look like.
    independent
        Each row is a specimen of its own. Otherwise, without ``subject``, a column whose labels mark alike
        samples is taken as the subjects or the technical replicates, with a notice.
    copy
        Return a copy and leave ``adata`` as it is.

    Returns
    -------
    Writes ``.uns["tsbridge"]["design"]``.

    Notes
    -----
    Column names match in any letter case. A sample with no value is left out with a notice. So is one of only
    zeros, once the values are known to be counts, or intensities of over 200 analytes.

    **Times.** ``ZT`` and ``CT`` are hours, and ``E`` and ``P`` days; beside hours, ``m`` is minutes. ``Day-3`` is
    negative beside ``Day 3``, and positive beside ``Day-0``. Also refused: a bare number other than 0 among
    labels with units, ``20240131``, and a spreadsheet's serial numbers in a column called date.
    :func:`tsbridge.read` converts dates to a column ``elapsed``. An ordered categorical of rising times keeps
    those times.

    **Groups.** If one group has only the first time and the others start later, ``baseline`` is suggested. A
    measurement such as age is refused as ``group`` when most values belong to one subject each, unless it is
    named in ``factors``.

    **Covariates.** A subject's own value counts once, however many visits it has. Barcodes, and whole numbers
    under names such as plate or site, are factors. A covariate confounded with time in every group is refused.

    **Replicates.** Columns named like replicate, lane or run do not keep a subject's rows from being averaged.
    Undeclared subjects are found by their intraclass correlation on up to 2,000 genes, after time, group and
    covariates. It must be beyond chance, except that a column named like a subject also counts when there are too
    few genes to rule out 0.1. Labels that only spell out a condition, such as ``WT_6h``, are not specimens.
    Labels that start again in each group, for unrelated samples, are joined with the group in a new column.
    """
    adata = copy_of(adata) if copy else adata
    declare_design(
        adata,
        time=time,
        subject=subject,
        group=group,
        covariates=covariates,
        technical=technical,
        baseline=baseline,
        time_unit=time_unit,
        time_labels=time_labels,
        factors=factors,
        slopes=slopes,
        independent=independent,
    )
    return adata if copy else None
