"""Published time courses, with their values as published and their designs declared."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge.io.formats.rds import read_r
from tsbridge.io.matrix import from_matrix
from tsbridge.io.tables.cells import numbered

from ._cache import Pinned

_ICARUS = "Zha0rong/ICArus", "aa1bb42463b8935a49969fa1a5ba89325cd1a73c"
_CASCADE = "cran/CascadeData", "b34b1c031dc412e664e8966ec7bb843801989f6e"
TCELL_COUNTS = Pinned(
    *_ICARUS, "data/Count.Matrix.rda", "9ab0799885a17a68ae5d4752f18fa2816f6e471090c8593414e6c86390414bf2"
)
TCELL_SAMPLES = Pinned(
    *_ICARUS, "data/metadata.rda", "965b55d17a9184cf01e2dea7360df2015494c34a9d0ab6f824ebefb026a80bd6"
)
CLL_STIMULATED = Pinned(
    *_CASCADE, "data/micro_S.RData", "90a31ca03ca50dde8404075b612db68dbbd714b8c7dd92b03af36495c32ddf1d"
)
CLL_UNSTIMULATED = Pinned(
    *_CASCADE, "data/micro_US.RData", "483314c6711e2b41e8633decee693708705c5f55d818ef24b96fa410e9d6f448"
)
MCF7 = Pinned(
    "cran/ORIClust",
    "bd364f031787e9957effcad55539f8b704f84206",
    "data/Breast.rda",
    "42b092598fea60b6b6a72a37a91b3ab37239e8d408d69c86da80d3fe51545f6e",
)
HALLMARK = Pinned(
    "zqfang/GSEApy",
    "08cb2b689def365f7dee1f5da50c49d3a149cf5a",
    "tests/extdata/h.all.v7.0.symbols.gmt",
    "4803c09aae50bbd96d53fc681bd5545a4c89278993c15145dd7b7c994f893516",
)


def tcell_activation() -> AnnData:
    """RNA-seq counts of human T cells from 4 donors, activated (``act``) or not (``ctr``), over 72 hours.

    From Rade et al. (2023), GEO series GSE197067, as kept in the R package ICArus.

    Returns
    -------
    44 samples x 57,133 genes. The samples at time 0, ``Initiation``, start both groups.
    """
    names = {"Timepoint": "time", "Replicates": "subject", "Condition": "group"}
    samples = _table(TCELL_SAMPLES).rename(columns=names)[list(names.values())]
    samples = samples.astype({"time": float, "subject": str, "group": str})
    return from_matrix(
        _table(TCELL_COUNTS),
        samples,
        time="time",
        time_unit="h",
        subject="subject",
        group="group",
        baseline="Initiation",
    )


def cll_bcr() -> AnnData:
    """Unlogged array intensities of B cells from 6 subjects, with and without B-cell receptor stimulation.

    From Vallat et al. (2013), GEO series GSE39411, as kept in the R package CascadeData.

    Returns
    -------
    48 samples x 54,613 probe sets, at 60, 90, 210 and 390 minutes. Each subject is in both groups.
    """
    expression = pd.concat([_table(CLL_STIMULATED), _table(CLL_UNSTIMULATED)], axis=1)
    samples = expression.columns.to_series().str.extract(r"(?P<subject>N\d)_(?P<group>U?S)_T(?P<time>\d+)")
    samples = samples.astype({"time": float}).replace({"group": {"S": "stimulated", "US": "unstimulated"}})
    return from_matrix(expression, samples, time="time", subject="subject", group="group", time_unit="min")


def mcf7_estradiol() -> AnnData:
    """Unlogged expression ratios of MCF-7 cells, 1 to 48 hours after estradiol.

    From Lobenhofer et al. (2002), as kept in the R package ORIClust. Neighbouring arrays correlate so
    closely that they are declared as technical replicates of one ``specimen``; the source does not say so.

    Returns
    -------
    48 arrays x 1,901 clones. Normalise with ``scale="linear"``.
    """
    table = _table(MCF7)
    time, replicate = np.repeat([1, 4, 12, 24, 36, 48], 8), np.tile(np.arange(1, 9), 6)
    specimen = [f"t{t}_b{(r + 1) // 2}" for t, r in zip(time, replicate, strict=True)]
    names = [f"t{t}_r{r}" for t, r in zip(time, replicate, strict=True)]
    samples = pd.DataFrame({"time": time, "replicate": replicate, "specimen": specimen}, index=names)
    clones, descriptions = (table[name].to_numpy(dtype=str) for name in ("C1", "C2"))
    expression = table.iloc[:, 2:].set_axis(names, axis=1).set_axis(numbered(clones.tolist()))
    adata = from_matrix(expression, samples, time="time", technical="specimen", independent=True, time_unit="h")
    adata.var["clone_id"], adata.var["description"] = clones, descriptions
    return adata


def hallmark() -> Path:
    """The 50 Hallmark gene sets of MSigDB 7.0 (Broad Institute), by human gene symbol, as kept in GSEApy.

    Returns
    -------
    The path of a GMT file, for :func:`tsbridge.tl.enrich`.
    """
    return HALLMARK.fetch()


def _table(source: Pinned) -> pd.DataFrame:
    held = read_r(source.fetch())
    table = held.to_df().T if isinstance(held, AnnData) else held
    return table.rename(index=str, columns=str)
