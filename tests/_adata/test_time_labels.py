import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st

import tsbridge as tsb
from tsbridge._adata.design import read_design, resolve_design, sample_times
from tsbridge.report._study import describe_design


def read(labels, **options):
    obs = pd.DataFrame({"time": labels.split("|") if isinstance(labels, str) else labels})
    design = resolve_design(obs, time="time", **options)
    return sample_times(obs, design).tolist(), "order" if design.ordinal else design.time_unit


@pytest.mark.parametrize(
    ("labels", "options", "times", "unit"),
    [
        ("ZT0|ZT4|zt 20", {}, [0, 4, 20], "h"),
        ("CT8|CT_32|CT44h", {}, [8, 32, 44], "h"),
        ("E10.5|e14.5|E18", {}, [10.5, 14.5, 18], "d"),
        ("P0|P30|PND7|8 weeks", {"time_unit": "d"}, [0, 30, 7, 56], "d"),
        ("1wpi|2 wpi|14dpi", {"time_unit": "week"}, [1, 2, 2], "week"),
        ("1 DAP|3 DAP|7dap", {}, [1, 3, 7], "d"),
        ("0h|6hpt|2 days post treatment", {}, [0, 6, 48], "h"),
        ("24 h p.i.|48 hpi|3 days post-infection", {}, [24, 48, 72], "h"),
        ("Baseline|Week.6|Week.12", {}, [0, 6, 12], "week"),
        ("pre|1h|4h", {}, [0, 1, 4], "h"),
        ("Pre-dose|1|2", {}, [0, 1, 2], None),
        ("0m|20m|2h", {"time_unit": "min"}, [0, 20, 120], "min"),
        ("0m|6m|1y", {"time_unit": "months"}, [0, 6, 12], "month"),
        ("T0|T3|t12", {"time_unit": "h"}, [0, 3, 12], "h"),
        ("T0|2h|4h", {}, [0, 2, 4], "h"),
        ("Day-1|Day0|Day3", {}, [-1, 0, 3], "d"),
        ("Day-0|Day-1|Day-3", {}, [0, 1, 3], "d"),
        ("6h|day -1|day \N{MINUS SIGN}3", {}, [6, -24, -72], "h"),
        ("6h|Day-1|Day-3", {"time_labels": {"Day-1": "1 d", "day-3": 72}}, [6, 24, 72], "h"),
        ("Screening|day 0|day 7", {"time_labels": {"Screening": -14}}, [-14, 0, 7], "d"),
        ("early|late", {"time_labels": "early=1, late=5", "time_unit": "d"}, [1, 5], "d"),
        ([1.0, 2.0, 3.0], {"time_labels": {1: 0, 2: 7, 3: 28}}, [0, 7, 28], None),
        ("E18.5|P7", {"time_labels": {"P7": 26}}, [18.5, 26], "d"),
        ("adult|egg|larva", {"time_labels": ["egg", "larva", "pupa", "adult"]}, [2, 0, 1], "order"),
        ("T1|T2|T10", {"time_labels": "T1,T2,T10"}, [0, 1, 2], "order"),
        ("V10|Baseline|V2|Visit 3", {}, [3, 0, 1, 2], "order"),
        (pd.Categorical(["b", "a", "z"], ["z", "y", "a", "b"], ordered=True), {}, [2, 1, 0], "order"),
        (pd.Categorical(["0h", "2h", "1d"], ["0h", "2h", "1d"], ordered=True), {}, [0, 2, 24], "h"),
        (pd.Categorical(["ZT22", "ZT2"], ["ZT22", "ZT2"], ordered=True), {}, [0, 1], "order"),
    ],
)
def test_labels(labels, options, times, unit):
    assert read(labels, **options) == (times, unit)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("0m|20m", {}, "Name its unit"),
        ("1d|3m", {"time_unit": "d"}, "cannot read '3m'"),
        ("T1|T2", {}, "Name its unit"),
        ("6h|Day-1|Day-3", {}, "hyphen or a minus"),
        ("Week-1|Day 3", {}, "hyphen or a minus"),
        ("E18.5|P7", {}, "different starts"),
        ("E18.5|8 weeks", {}, "different starts"),
        ("ZT4|CT4", {}, "different starts"),
        ("2 dpf|2 dpi", {}, "different starts"),
        ("2h post dose 1|2h post dose 2", {}, "different starts"),
        ("pre|0h|2h", {}, "does not come before '0h'"),
        ("pre|baseline|2h", {}, "does not come before"),
        ("stem|neuron", {}, "list them there in order"),
        (pd.Categorical(["stem", "neuron"]), {}, "time_labels="),
        ("a|b|c", {"time_labels": ["a", "b"]}, "'c', which time_labels does not list"),
        ("a|b", {"time_labels": ["a", "b", "a"]}, "each label once"),
        ("a|b", {"time_labels": "a=1,b"}, "all of them a time or none"),
        ("a|b", {"time_labels": {"a": 1, "b": "soon"}}, "must give 'b' a number"),
    ],
)
def test_two_readings_are_refused(labels, options, message):
    with pytest.raises(tsb.TsbridgeError, match=message):
        read(labels, **options)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 999), min_size=1), st.sampled_from(["ZT{}", "E{}", "{} DAP", "Week.{}", "{}wpi"]))
def test_a_label_keeps_its_number(numbers, form):
    assert read([form.format(number) for number in numbers])[0] == numbers


@pytest.mark.parametrize("suffix", ["h5ad", "rds"])
@pytest.mark.parametrize("labels", [["G1/S", "G2", "M"], {"G1/S": 0, "G2": 6.5, "M": 9}, None])
def test_stages_survive_a_file(labels, suffix, tmp_path):
    stage = pd.Categorical(["M", "G1/S", "G2"] * 3, ["G1/S", "G2", "M"], ordered=labels is None)
    obs = pd.DataFrame({"stage": stage}, index=list("abcdefghi"))
    adata = AnnData(np.random.default_rng(0).normal(size=(9, 5)), obs=obs)
    tsb.pp.setup(adata, time="stage", time_labels=labels)
    tsb.tl.anova(adata)
    tsb.write(adata, tmp_path / f"a.{suffix}")
    again = tsb.read(tmp_path / f"a.{suffix}")
    assert read_design(again) == read_design(adata)
    assert tsb.get.results(again, "anova")["pval"].count() == 5
    assert describe_design(again)["Times"].startswith("0, 6.5, 9" if isinstance(labels, dict) else "G1/S, G2, M")
