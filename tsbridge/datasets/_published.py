"""Published time courses, with their values as published and their designs declared."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge.io.formats.rds import read_r
from tsbridge.io.matrix import from_matrix
from tsbridge.io.tables.cells import numbered

from ._cache import PinnedFile

_ICARUS = "Zha0rong/ICArus", "aa1bb42463b8935a49969fa1a5ba89325cd1a73c"
_CASCADE = "cran/CascadeData", "b34b1c031dc412e664e8966ec7bb843801989f6e"
_ALASCA = "andjar/ALASCA", "81ea98d8a29d2eabd7c6a828df58504d178b0266"
TCELL_COUNTS = PinnedFile(
    *_ICARUS, "data/Count.Matrix.rda", "9ab0799885a17a68ae5d4752f18fa2816f6e471090c8593414e6c86390414bf2"
)
TCELL_SAMPLES = PinnedFile(
    *_ICARUS, "data/metadata.rda", "965b55d17a9184cf01e2dea7360df2015494c34a9d0ab6f824ebefb026a80bd6"
)
CLL_STIMULATED = PinnedFile(
    *_CASCADE, "data/micro_S.RData", "90a31ca03ca50dde8404075b612db68dbbd714b8c7dd92b03af36495c32ddf1d"
)
CLL_UNSTIMULATED = PinnedFile(
    *_CASCADE, "data/micro_US.RData", "483314c6711e2b41e8633decee693708705c5f55d818ef24b96fa410e9d6f448"
)
MCF7 = PinnedFile(
    "cran/ORIClust",
    "bd364f031787e9957effcad55539f8b704f84206",
    "data/Breast.rda",
    "42b092598fea60b6b6a72a37a91b3ab37239e8d408d69c86da80d3fe51545f6e",
)
LIVER = PinnedFile(
    "bharathananth/compareRhythms",
    "0188a333229880f29e9832959998ce64efe377a7",
    "data/high_fat_diet_rnaseq.rda",
    "7eabc413dba1447cc9ddf7484c9b89c21e42bdfd777a35bb072a880fd2e3958b",
)
PIG = PinnedFile(
    "ntyet/rmRNAseq",
    "3f0dcb1600d6a26eeefa240b7757e6bb3150370c",
    "simulation/data/rfidata.rds",
    "848143c41125587f48142a69187ba355abf37d795e1b32f214bb00d1d9519c71",
)
PREECLAMPSIA_VISITS = PinnedFile(
    *_ALASCA, "vignettes/PE.csv", "baa8d9539b9d137c4bf694fd6b994368a6a234d103aad904d0b3a9e88a81230c"
)
PREECLAMPSIA_PROTEINS = PinnedFile(
    *_ALASCA, "vignettes/somaids.csv", "5e4925b118dc517b1f3246c3256eb1d8dbe2d3cbbe3abfcf194beddc817ceb26"
)
HALLMARK = PinnedFile(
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


def liver_circadian() -> AnnData:
    """RNA-seq counts of mouse liver around the clock, on normal chow (``NC``) or a high-fat diet (``HFD``).

    From Quagliarini et al. (2019), GEO series GSE108688, as kept in the R package compareRhythms.

    Returns
    -------
    36 samples x 37,310 genes, by Ensembl ID: 3 mice of each diet every 4 hours, from ZT0 to ZT20.
    """
    counts = _table(LIVER)
    samples = counts.columns.to_series().str.extract(r"(?P<group>[A-Z]+)_ZT(?P<time>\d+)")
    return from_matrix(counts, samples.astype({"time": float}), time="time", group="group", time_unit="h")


def pig_lps() -> AnnData:
    """RNA-seq counts of blood from 8 pigs, 0, 2, 6 and 24 hours after lipopolysaccharide (LPS).

    From Liu et al. (2019), doi:10.1186/s12864-019-6127-x, as kept in the R package rmRNAseq. The pigs are of two
    lines, bred for high and low residual feed intake (``highRFI``, ``lowRFI``).

    Returns
    -------
    32 samples x 11,911 genes, by Ensembl ID.
    """
    counts = _table(PIG, "counts")
    samples = counts.columns.to_series().str.extract(r"(?P<group>[HL])_LPS_T(?P<time>\d+)_(?P<subject>P\d+)")
    samples = samples.astype({"time": float}).replace({"group": {"H": "highRFI", "L": "lowRFI"}})
    return from_matrix(counts, samples, time="time", subject="subject", group="group", time_unit="h")


def preeclampsia() -> AnnData:
    """Unlogged SomaScan plasma proteins in 33 pregnancies with early preeclampsia (``earlyPE``) and 90 controls.

    From Tarca et al. (2019), doi:10.1371/journal.pone.0217273, as kept in the R package ALASCA, which adds the
    proteins' names.

    Returns
    -------
    413 samples x 1,125 proteins, by SomaId, with ``.var["symbol"]`` for all but five. Each woman has 2 to 6
    visits, at her own weeks of gestation. ``.obs`` also has ``age``, ``bmi``, ``smoking`` and ``nulliparity``.
    """
    visits = pd.read_csv(PREECLAMPSIA_VISITS.fetch(), sep=";")
    subject = "P" + visits["ID"].astype(str)
    visits.index = subject + "_v" + (visits.groupby("ID").cumcount() + 1).astype(str)
    group = visits["EarlyPE"].map({0: "control", 1: "earlyPE"})
    samples = pd.DataFrame({"time": visits["GA"], "subject": subject.to_numpy(), "group": group})
    samples = samples.join(visits[["Age", "BMI", "Smoking", "Nulliparity"]].rename(columns=str.lower))
    levels = visits.filter(regex=r"^SL\d+$").T
    adata = from_matrix(levels, samples, time="time", subject="subject", group="group", time_unit="week")
    proteins = pd.read_csv(PREECLAMPSIA_PROTEINS.fetch(), sep=";", index_col="SomaId")
    adata.var["symbol"] = proteins["EntrezGeneSymbol"].str.replace(r"[ ,]+", " /// ", regex=True)
    adata.var["description"] = proteins["TargetFullName"]
    return adata


def hallmark() -> Path:
    """The 50 Hallmark gene sets of MSigDB 7.0 (Broad Institute), by human gene symbol, as kept in GSEApy.

    Returns
    -------
    The path of a GMT file, for :func:`tsbridge.pp.score_gene_sets` and :func:`tsbridge.tl.enrich`.
    """
    return HALLMARK.fetch()


def _table(source: PinnedFile, name: str | None = None) -> pd.DataFrame:
    held = read_r(source.fetch(), name=name)
    table = held.to_df().T if isinstance(held, AnnData) else held
    return table.rename(index=str, columns=str)
