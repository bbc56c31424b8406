"""The real studies, read with only their design named."""

import warnings
from functools import cache

import pandas as pd

import tsbridge as tsb

from .harness import DATA

NAMES = (
    *("arabidopsis_14reps", "cho_phospho_ms", "cll_bcr", "fission", "flu_mouse_lung", "ipsc_cardio_rnaseq"),
    *("liver_circadian_hfd", "macaque_tb_array", "mcf7_estradiol", "mtb", "palmo_healthy_olink", "pig_lps_rnaseq"),
    *("potato_abiotic", "preeclampsia_somascan", "sleep_blood", "tcell_rnaseq", "yeast_cdc28"),
)


def study(name, n_genes=None):
    """Normalised, with up to `n_genes` of the expressed genes, evenly spaced."""
    adata = _normalised(name)
    adata = adata[:, ~adata.var["low_expression"]] if "low_expression" in adata.var else adata
    return adata[:, :: 1 if n_genes is None else -(-adata.n_vars // n_genes)].copy()


@cache
def _normalised(name):
    samples = DATA / name / "samples.tsv"
    design = {role: role for role in ("time", "subject", "group") if role in pd.read_csv(samples, sep="\t")}
    with warnings.catch_warnings(action="ignore", category=tsb.TsbridgeWarning):
        adata = tsb.read(
            DATA / name / "expression.tsv.gz", samples, **design, baseline={"tcell_rnaseq": "Initiation"}.get(name)
        )
        tsb.pp.normalize(adata, scale="linear" if name == "mcf7_estradiol" else "auto")
    return adata
