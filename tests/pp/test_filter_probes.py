import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import tsbridge as tsb

PROBES = {
    "AFFX-BioB-5_at": (None, None),
    "est": ("X1", "48283 ESTs, weakly similar to a kinase"),
    "blank": ("---", None),
    "accession": ("AW593330", None),
    "absent": ("IL2", "interleukin 2"),
    "marginal": ("ESR1", "ESTROGEN RECEPTOR"),
    "fly": ("CG12345", None),
}


def array():
    var = pd.DataFrame(PROBES.values(), index=list(PROBES), columns=["Gene symbol", "Gene title"])
    return AnnData(np.ones((2, 7)), obs=pd.DataFrame(index=["a", "b"]), var=var)


@pytest.mark.parametrize("as_layer", [False, True])
def test_each_filter(as_layer):
    adata = array()
    calls = pd.DataFrame({"b": list("PPPPAMP"), "a": list("PPPPAAP")}, index=adata.var_names)
    adata.layers["present"] = (calls != "A").T.to_numpy()
    tsb.pp.filter_probes(adata, calls="present" if as_layer else calls[::-1])
    assert list(adata.var_names) == ["marginal", "fly"]
    assert adata.uns["tsbridge"]["filter"] == {"control": 1, "unannotated": 3, "absent": 1}


def test_copy_and_switches():
    adata = array()
    assert tsb.pp.filter_probes(adata, unannotated=False, copy=True).n_vars == 6
    with pytest.raises(tsb.TsbridgeError, match="lacks 'b'"):
        tsb.pp.filter_probes(adata, calls=pd.DataFrame({"a": "P"}, index=adata.var_names))
    assert adata.n_vars == 7


def test_a_real_array(data_dir):
    adata = tsb.read(data_dir / "formats" / "geo" / "GDS507.soft.gz")
    n_controls = (adata.var["IDENTIFIER"] == "--Control").sum()
    tsb.pp.filter_probes(adata)
    assert adata.uns["tsbridge"]["filter"]["control"] == n_controls == 68
    assert set(adata.var["IDENTIFIER"]) & {"PRPF8", "AF137396"} == {"PRPF8"}
