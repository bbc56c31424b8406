from collections.abc import Sequence

from anndata import AnnData

from tsbridge._adata.courses import declare_design
from tsbridge._adata.options import copy_of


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
    copy: bool = False,
) -> AnnData | None:
    """Declare which columns of ``.obs`` hold the design.

    Parameters
    ----------
    adata
        Samples x genes.
    time
        Numbers, or labels with units such as ``"30 min"``, ``"2h"`` and ``"day 3"``.
    subject
        Who or what was sampled repeatedly. Leave it out for independent replicates.
    group
        Treatments or strains. Each test then runs once for each group.
    covariates
        Columns to adjust for. A numeric column is a slope, and any other a factor.
    technical
        Rows that share this label are averaged, as are rows that share a subject, group and time.
    baseline
        The group label of samples that start every group.
    time_unit
        The unit of the results. By default it is that of the labels, or hours if they are mixed.
    copy
        Return a copy and leave ``adata`` as it is.

    Returns
    -------
    Writes ``.uns["tsbridge"]["design"]``.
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
    )
    return adata if copy else None
