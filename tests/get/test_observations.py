import numpy as np
import pytest

import tsbridge as tsb
from tests.helpers import make_adata


@pytest.fixture
def adata():
    values = np.array([[1, 10], [3, 20], [5, np.nan], [7, 40], [9, 50]], dtype=float)
    groups = ["start", "start", "a", "b", "b"]
    return make_adata(values, [0, 0, 2, 2, 4], subject=["s"] * 5, group=groups, baseline="start")


def test_averages_technical_replicates_and_drops_missing_values(adata):
    table = tsb.get.observations(adata, ["g1", "g0"])
    assert list(table.columns) == ["gene", "sample", "group", "subject", "time", "value"]
    assert list(table["gene"]) == ["g1"] * 3 + ["g0"] * 4
    assert list(table["value"]) == [15, 40, 50, 2, 5, 7, 9]


def test_a_group_includes_the_shared_baseline(adata):
    table = tsb.get.observations(adata, "g0", group="a")
    assert table[["group", "time", "value"]].to_numpy().tolist() == [["start", 0, 2], ["a", 2, 5]]


def test_names_the_unknown_gene_or_group(adata):
    with pytest.raises(tsb.TsbridgeError, match="Did you mean 'g1'"):
        tsb.get.observations(adata, "G1")
    with pytest.raises(tsb.TsbridgeError, match="The groups are: 'start', 'a', 'b'"):
        tsb.get.observations(adata, "g1", group="c")
