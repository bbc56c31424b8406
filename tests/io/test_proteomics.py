"""The exports of MaxQuant, DIA-NN and Olink."""

import io

import numpy as np
import pandas as pd
import pytest

import tsbridge as tsb

pytestmark = pytest.mark.filterwarnings("ignore:.*left out:tsbridge.TsbridgeWarning")

MAXQUANT = """\
Protein IDs,Gene names,Peptides a,Intensity,Intensity a,Intensity b,iBAQ peptides,iBAQ a,iBAQ b,\
LFQ intensity a,LFQ intensity b,Only identified by site,Reverse,Potential contaminant,Oxidation (M) site IDs
P1;P2,IL6,3,900,400,500,5,80,100,410,0,,,,1
P3,,1,700,300,400,4,75,100,310,420,,,,4;5
REV__P4,,1,1,1,0,1,1,0,100,0,,+,,
P5;CON__P5,KRT1,1,1,1,0,1,1,0,100,0,,,+,
P6,,1,1,1,0,1,1,0,100,0,+,,,
"""
DIANN = """\
Protein.Group,Protein.Names,Genes,First.Protein.Description,N.Sequences,D:\\runs\\a.raw,/data/b.d
P1;P2,IL6_HUMAN,IL6,Interleukin-6,12,410,
P3,,,,1,310,420
cRAP-P5,,KRT1,,1,100,0
"""
OLINK = """\
SampleID,OlinkID,Assay,Panel,PlateID,QC_Warning,LOD,NPX
Control_1,OID1,IL6,Inflammation,P1,Pass,1,1.125
Control_1,OID2,IL6,Oncology,P2,Warning,1,5.250
Control_1,OID3,TNF,Oncology,P2,Warning,1,-0.500
Control_1,OID4,Inc Ctrl 1,Oncology,P2,Warning,1,0.000
b,OID3,TNF,Oncology,P2,Pass,1,0.000
b,OID1,IL6,Inflammation,P1,Pass,1,2.125
b,OID2,IL6,Oncology,P2,Pass,1,NaN
CONTROL_SAMPLE_AS 1,OID1,IL6,Inflammation,P1,Pass,1,9.000
"""


@pytest.fixture(params=["\t", ";", "xlsx", "parquet"])
def read(tmp_path, request):
    def read(text, names=None, times=(0, 1, None), **options):
        table = pd.DataFrame([line.split(",") for line in text.splitlines()])
        if request.param == "xlsx":
            table.to_excel(path := tmp_path / "export.xlsx", header=False, index=False)
        elif request.param == "parquet":
            pd.read_csv(io.StringIO(text)).to_parquet(path := tmp_path / "export.parquet")
        else:
            table.to_csv(path := tmp_path / "export.txt", sep=request.param, header=False, index=False)
        sheet = None if names is None else pd.DataFrame({"sample": names, "time": times[: len(names)]})
        return tsb.read(path, sheet, **options)

    return read


def assert_proteins(adata):
    np.testing.assert_array_equal(adata.X, [[410, 310], [np.nan, 420]])
    assert list(adata.var_names) == ["P1;P2", "P3"]
    assert adata.uns["tsbridge"]["source"]["scale"] == "linear"


def test_maxquant(read):
    with pytest.warns(tsb.TsbridgeWarning, match=r"decoys \(1\), contaminants \(1\), proteins"):
        adata = read(MAXQUANT)
    assert (list(adata.obs_names), adata.var["Gene names"].iloc[0]) == (["a", "b"], "IL6")
    assert_proteins(adata)
    assert_proteins(read(MAXQUANT, ["a", "b"]))
    assert_proteins(read(MAXQUANT, ["LFQ intensity a", "LFQ intensity b"]))
    assert_proteins(read(MAXQUANT.replace("LFQ intensity ", "LFQ.intensity.").replace("Reverse", "Decoy")))


def test_maxquants_other_quantities(read):
    assert read(MAXQUANT, value="ibaq").X.tolist() == [[80, 75], [100, 100]]
    assert read(MAXQUANT, ["Intensity a", "Intensity b"]).X.tolist() == [[400, 300], [500, 400]]
    reporters = MAXQUANT.replace("LFQ intensity", "Reporter intensity corrected 1")
    assert_proteins(read(reporters.replace("Peptides a", "Reporter intensity corrected 1"), ["1 a", "1 b"]))


@pytest.mark.parametrize("names", [None, ["a", "b"], ["a.raw", "b.d"], ["D:\\runs\\a.raw", "/data/b.d"]])
def test_diann(read, names):
    adata = read(DIANN, names)
    assert_proteins(adata)
    assert list(adata.obs_names) == (names or ["a", "b"])


def test_values_that_were_logged_since_are_not_declared_linear(read):
    assert "scale" not in read("Protein.Group,a,b\nP1,21.5,22.25\n").uns["tsbridge"]["source"]


@pytest.mark.parametrize("names", [None, ["Control_1", "b"], ["Control_1", "b", "CONTROL_SAMPLE_AS 1"]])
def test_olink(read, names):
    with pytest.warns(tsb.TsbridgeWarning, match=r"control wells \(1\)"):
        adata = read(OLINK, names, time=names and "time")
    np.testing.assert_array_equal(adata.X, [[1.125, 5.25, -0.5], [2.125, np.nan, 0]])
    assert (list(adata.obs_names), list(adata.var_names)) == (["Control_1", "b"], ["IL6_OID1", "IL6_OID2", "TNF"])
    assert list(adata.var["Panel"]) == ["Inflammation", "Oncology", "Oncology"]
    assert adata.uns["tsbridge"]["source"]["scale"] == "as_is"


def test_olink_with_types_and_its_own_design(read):
    rows = "a,SAMPLE,0,OID1,IL6,assay,1\na,SAMPLE,0,OID2,X,ext_ctrl,1\nb,SAMPLE,4,OID1,IL6,assay,2\n"
    text = f"SampleID,SampleType,Day,OlinkID,Assay,AssayType,NPX\n{rows}w7,PLATE_CONTROL,,OID1,IL6,assay,9\n"
    adata = read(text, time="day")
    assert (adata.X.tolist(), list(adata.obs["Day"])) == ([[1], [2]], [0, 4])
