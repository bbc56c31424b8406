"""Which rows of a long or wide table are one specimen, and which columns are analytes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsbridge as tsb

NAMES = [f"L{number}" for number in range(9)]
TRUTH = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (9, 30)).round(3), NAMES).add_prefix("g")
WIDE = TRUTH.reset_index(names="tube").assign(time=np.repeat([0, 2, 8], 3))
LONG = WIDE.melt(["tube", "time"], var_name="gene")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(table, **options):
        table.to_csv(path := tmp_path_factory.mktemp("rows") / "table.csv", index=False)
        return tsb.read(path, time="time", **options)

    return read


def assert_truth(adata, truth=TRUTH):
    pd.testing.assert_frame_equal(adata.to_df(), truth, check_like=True, check_names=False)


@given(st.integers(0, 1000), st.sampled_from(["tube", "library", "Lab no."]), st.sampled_from([1, 0.8]))
def test_row_order_and_the_name_of_the_sample_column_do_not_matter(read, seed, name, share):
    rows = LONG.assign(row=range(len(LONG)), unit="pg", flag=np.where(LONG["value"] > 9, "high", "ok"))
    rows = rows.sample(frac=share, random_state=seed)
    assert_truth(
        read(rows.rename(columns={"tube": name})), rows.pivot(index="tube", columns="gene", values="value")
    )


def test_two_columns_may_name_a_sample_together(read):
    number = LONG["tube"].str[1].astype(int) % 3
    adata = read(
        LONG.drop(columns="tube").assign(rack=number // 2, slot=number % 2).sample(frac=1, random_state=0)
    )
    assert sorted(map(tuple, adata.to_df()[TRUTH.columns].to_numpy())) == sorted(map(tuple, TRUTH.to_numpy()))


def test_values_are_not_dealt_to_samples_by_row_order(read):
    with pytest.raises(tsb.TsbridgeError, match="does not say which sample"):
        read(LONG.drop(columns="tube"))
    ranked = LONG.assign(rank=LONG.groupby(["gene", "time"])["value"].rank())
    with pytest.raises(tsb.TsbridgeError, match="Both 'tube' and 'rank'"):
        read(ranked)
    assert_truth(read(ranked, sample_column="tube"))


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("counter", [[], ["replicate"]])
def test_a_repeated_sample_name_is_one_specimen(read, long, counter):
    copies = [WIDE.assign(**(TRUTH + shift).reset_index(drop=True), replicate=shift) for shift in (-1, 0, 1)]
    table = pd.concat(copies).rename(columns={"tube": "sample"})[["sample", "time", *counter, *TRUTH]]
    with pytest.warns(tsb.TsbridgeWarning, match="averaged"):
        assert_truth(read(table.melt(["sample", "time", *counter], var_name="gene") if long else table))


def test_rows_of_one_name_that_differ_in_treatment_are_not_averaged(read):
    table = pd.concat([LONG.assign(stimulus=label) for label in ("none", "LPS")]).rename(
        columns={"tube": "sample"}
    )
    with pytest.raises(tsb.TsbridgeError, match="group='stimulus'"):
        read(table)
    assert read(table, group="stimulus", subject="sample").shape == (18, 30)


def test_a_sample_column_that_names_a_strain_is_questioned(read):
    with pytest.raises(tsb.TsbridgeError, match="group='sample'"):
        read(WIDE.drop(columns="tube").assign(sample="WT"))


def test_two_probes_of_a_gene_stay_apart(read):
    table = LONG.rename(columns={"tube": "sample"}).assign(spot=LONG["gene"]).replace({"gene": {"g1": "g0"}})
    assert_truth(read(table), TRUTH.rename(columns={"g0": "g0_g0", "g1": "g0_g1"}))


@pytest.mark.parametrize("subject", [None, "who"])
@pytest.mark.parametrize("name", ["AGE", "RIN", "DOSE", "protein", "signal"])
def test_an_analyte_may_be_called_like_a_trait(read, name, subject):
    table = WIDE[["time", "g0", "g1"]].rename(columns={"g0": name})
    table = table.assign(batch=[1, 2, 2] * 3, bmi=[21.5, 30.1, 25.2] * 3, day=table["time"] / 24)
    adata = read(table.assign(who=list("abc") * 3) if subject else table, subject=subject)
    assert list(adata.var_names) == [name, "g1"]
    np.testing.assert_array_equal(adata.X, TRUTH[["g0", "g1"]])


def test_the_age_of_a_subject_is_no_analyte(read):
    table = WIDE[["time", "g0"]].assign(who=list("abc") * 3, AGE=[31.5, 44.1, 58.9] * 3)
    assert list(read(table, subject="who").var_names) == ["g0"]


@pytest.mark.parametrize("sample", ["tube", "sample"])
def test_a_plate_or_an_id_that_goes_with_the_row_does_not_split_a_sample(read, sample):
    table = LONG.assign(id=range(len(LONG)), plate=LONG["gene"].str[-1]).rename(columns={"tube": sample})
    assert_truth(read(table))
