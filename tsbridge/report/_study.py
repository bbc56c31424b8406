"""The study in a few lines: its samples, its design, and what was decided about them."""

import pandas as pd
from anndata import AnnData

from tsbridge._adata.courses import whole_study
from tsbridge._adata.design import read_design
from tsbridge._adata.record import read_record
from tsbridge.pl._time_axis import format_time

_MOST_LISTED = 12


def describe_design(adata: AnnData) -> dict[str, str]:
    design = read_design(adata)
    study = whole_study(adata.obs, design)
    n_samples, times = study.layout.n_samples, study.layout.times
    averaged = f", averaged from {adata.n_obs:,} technical replicates" if n_samples < adata.n_obs else ""
    listed = ", ".join(map(format_time, times))
    if len(times) > _MOST_LISTED:
        listed = f"{len(times):,} from {format_time(times[0])} to {format_time(times[-1])}"
    lines = {
        "Genes": f"{adata.n_vars:,}",
        "Samples": f"{n_samples:,}{averaged}",
        "Times": f"{listed} {design.time_unit or ''}".strip(),
        "Subjects": f"{study.layout.n_subjects:,}, sampled repeatedly",
    }
    if study.layout.subject is None:
        why = "not declared" if design.subject is None else "none sampled twice"
        lines["Subjects"] = f"{why}, so samples are taken as independent"
    if study.groups is not None:
        sizes = pd.Series(study.groups).value_counts().sort_index()
        baseline = sizes.pop(design.baseline) if design.baseline else 0
        lines["Groups"] = ", ".join(f"{group} ({size:,} samples)" for group, size in sizes.items())
        if baseline:
            lines["Baseline"] = f"{design.baseline} ({baseline:,} samples), shared by all groups"
    if design.covariates:
        lines["Covariates"] = ", ".join(design.covariates)
    lines["Normalisation"] = read_record(adata, "scale").get("summary", "none recorded")
    return lines
