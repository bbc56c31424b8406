"""A dict of cell types, from the cells to the saved study."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import tsbridge as tsb
from tests.helpers import analysed, assert_null_ratios, make_adata
from tsbridge._adata.pathways import set_members
from tsbridge.cli import main
from tsbridge.io.formats.h5ad import open_cells
from tsbridge.report._summary import summary_text

pytestmark = pytest.mark.filterwarnings("ignore::tsbridge.TsbridgeWarning")
DESIGN = {"time": "hours", "subject": "donor"}


def make_cells():
    """As scanpy leaves them. Ten genes rise in T cells; "late" has one time, and "rare" few cells."""
    rng = np.random.default_rng(0)
    sizes = {"B/plasma": 30, "T": 40, "late": 15, "rare": 3}
    rows = [(f"d{d}", t, kind) for d in range(4) for t in (0, 6, 12, 24) for kind in sizes]
    rows = [row for row in rows if row[2] != "late" or row[1] == 24]
    obs = pd.DataFrame(rows, columns=["donor", "hours", "kind"])
    obs = obs.loc[obs.index.repeat([sizes[kind] + rng.integers(5) for kind in obs["kind"]])].reset_index(drop=True)
    mean = np.tile(rng.uniform(0.5, 3, 80), (len(obs), 1))
    mean[:, :10] *= np.where(obs["kind"] == "T", 1 + obs["hours"] / 8, 1)[:, None]
    counts = sparse.csr_matrix(rng.poisson(mean).astype(np.float32))
    return AnnData(counts.log1p(), obs=obs.rename(index=str), layers={"counts": counts})


@pytest.fixture(scope="module")
def study():
    with warnings.catch_warnings(action="ignore", category=tsb.TsbridgeWarning):
        types = tsb.pp.pseudobulk(make_cells(), by="kind", **DESIGN)
        tsb.run(types)
    return types


def test_each_cell_type_gets_the_result_that_it_gets_alone(study):
    table = tsb.get.results(study, "growth_curve")
    cells = make_cells()
    alone = tsb.pp.pseudobulk(cells[cells.obs["kind"] == "T"], sample=["donor", "hours"], layer="counts", **DESIGN)
    tsb.run(alone)
    own = table[table["kind"] == "T"].drop(columns="kind")
    pd.testing.assert_frame_equal(own, tsb.get.results(alone, "growth_curve"))
    assert list(table["kind"].unique()) == ["B/plasma", "T"]
    assert list(own["shape"][:10]) == ["up"] * 10


def test_cell_types_that_are_left_out_are_named_with_the_reason(study):
    with pytest.warns(tsb.TsbridgeWarning, match="kind 'late' is left out.*distinct times"):
        reasons = tsb.get.results(study, "growth_curve").attrs["left_out"]
    assert set(reasons) == {"late", "rare"}
    assert "None of its samples has 10 cells" in reasons["rare"]


def test_a_fault_of_the_call_is_raised_and_a_copy_changes_nothing(study):
    with pytest.raises(tsb.TsbridgeError, match="alpha"):
        tsb.tl.growth_curve(study, alpha=2)
    assert "anova" in tsb.tl.anova(study, copy=True)["T"].uns
    assert "anova" not in study["T"].uns


@pytest.mark.parametrize("name", ["study.h5ad", "study.rds"])
def test_the_saved_study_reads_back(study, tmp_path, name):
    tsb.write(study, tmp_path / name)
    back = tsb.read(tmp_path / name)
    assert list(back) == list(study)
    for key in ("growth_curve", "contrasts"):
        ours, theirs = (tsb.get.results(own, key) for own in (study, back))
        pd.testing.assert_frame_equal(ours, theirs, check_dtype=False)
        assert ours.attrs == theirs.attrs


@pytest.mark.parametrize("counts_in", ["layer", "raw", "columns"])
def test_the_command_line_does_the_same(study, tmp_path, capsys, counts_in):
    cells = make_cells()
    if counts_in == "raw":
        cells.raw = AnnData(cells.layers.pop("counts"))
    elif counts_in == "columns":
        cells.X = cells.layers.pop("counts").tocsc()
    cells.write_h5ad(tmp_path / "cells.h5ad")
    options = ["--by", "kind", "--time", "hours", "--subject", "donor", "--out", str(tmp_path / "out")]
    with pytest.raises(SystemExit, match="0"):
        main(
            ["run", str(tmp_path / "cells.h5ad"), *options, *["--xlsx" if counts_in == "layer" else "--no-report"]]
        )
    table = pd.read_csv(tmp_path / "out" / "growth_curve.tsv", sep="\t")
    np.testing.assert_allclose(table["pval"], tsb.get.results(study, "growth_curve")["pval"], rtol=1e-5)
    assert set(table["kind"]) == {"B/plasma", "T"}
    assert set(pd.read_csv(tmp_path / "out" / "left_out.tsv", sep="\t")["kind"]) == {"late", "rare"}
    assert "None of its samples has 10 cells" in capsys.readouterr().out


def test_without_a_subject_the_samples_are_found_or_asked_for():
    cells = make_cells()
    assert tsb.pp.pseudobulk(cells, by="kind", time="hours")["T"].n_obs == 16
    cells.obs = cells.obs.rename(columns={"donor": "tube"})
    with pytest.raises(tsb.TsbridgeError, match=r"--sample-column.*'tube'"):
        tsb.pp.pseudobulk(cells, by="kind", time="hours")


def test_samples_of_few_cells_count_for_less():
    """Cells multiply with time, so without weights the early samples' noise passes for change."""
    rng, n_genes = np.random.default_rng(0), 10_000
    time = np.tile(np.arange(4), 5)
    n_cells = np.rint(np.exp(rng.normal(2.8 + 1.1 * time, 0.2))).astype(int)
    mean = np.exp(rng.normal(1, 1, n_genes) + rng.normal(0, 0.1, (20, n_genes)))
    sums = rng.poisson(rng.gamma(n_cells[:, None] / 2, 2 * mean))
    obs = pd.DataFrame({"time": time, "n_cells": n_cells, "sample": np.arange(20), "kind": "T"})
    cells = AnnData(sums, obs=obs.rename(index=str))
    bulk = tsb.pp.pseudobulk(cells, sample="sample", by="kind", time="time")["T"]
    tsb.pp.normalize(bulk)
    weights = bulk.layers["voom_weights"][:, bulk.X.mean(axis=0).argmax()]
    variance = 0.1**2 + 2 / n_cells
    np.testing.assert_allclose(weights * variance / np.mean(weights * variance), 1, atol=0.3)
    assert_null_ratios(analysed("growth_curve", bulk)["pval"])


def test_a_cell_type_with_one_repeat_visit_calls_nothing():
    obs = pd.DataFrame({"time": [18, 0, 18, 24], "subject": [*"abcc"], "sex": [*"MFFF"]}, index=[*"wxyz"])
    adata = AnnData(np.random.default_rng(0).normal(size=(4, 150)), obs=obs)
    tsb.pp.setup(adata, time="time", subject="subject", covariates="sex")
    with pytest.raises(tsb.NotApplicableError, match="too few repeat visits"):
        tsb.tl.growth_curve(adata)


def test_a_cell_type_that_cannot_show_the_period_keeps_its_other_results():
    types = tsb.pp.pseudobulk(make_cells(), by="kind", **DESIGN)
    tsb.run(types, methods="contrasts", period=24)
    assert "cannot show a period of 24" in types["T"].uns["tsbridge"]["run"]["skipped"]["rhythm"]
    assert "contrasts" in types["T"].uns


@pytest.mark.parametrize("seed", [11, 30, 73, 75, 137, 223])
def test_the_scraps_of_a_design_that_a_rare_cell_type_has_call_no_noise(seed):
    rng = np.random.default_rng(seed)
    n_subjects, grouped = rng.integers(2, 6), rng.random() < 0.5
    visits = np.array(list(np.ndindex(n_subjects, 4, 1 + grouped)))
    subject, time, group = visits[rng.permutation(len(visits))[: rng.integers(4, 13)]].T
    values = rng.normal(size=(len(time), 300)) * np.sqrt(8 / rng.chisquare(8, 300))
    values += rng.choice([0, 1.5]) * rng.normal(size=(n_subjects, 300))[subject]
    adata = make_adata(values, 6 * time, subject=subject, group=group if grouped else None)
    for test in (tsb.tl.growth_curve, tsb.tl.compare_groups):
        with suppress(tsb.NotApplicableError):
            test(adata)
    assert (adata.var.filter(like="padj") <= 0.05).sum().max() <= 8


def test_a_cell_type_that_no_test_fits_gets_one_reason_and_no_false_advice():
    cells = make_cells()
    cells.obs["arm"] = np.where(cells.obs["donor"] < "d2", "control", "treated")
    types = tsb.pp.pseudobulk(cells[cells.obs["kind"].isin(["T", "late"])], by="kind", group="arm", **DESIGN)
    tsb.run(types)
    reason = tsb.get.results(types, "contrasts").attrs["left_out"]["late"]
    assert "enough cells (4)" in reason
    assert reason.count("distinct times") == 1
    with pytest.raises(tsb.NotApplicableError, match=r"in group 'control'\.$"):
        tsb.tl.quadratic(types["late"])


@pytest.mark.parametrize(
    ("labels", "names"), [({"T": 10, "B/plasma": 2}, ["2", "10"]), ({"T": "T", "B/plasma": ""}, ["T"])]
)
def test_clusters_keep_their_numbers_and_a_blank_is_no_cell_type(labels, names):
    cells = make_cells()
    cells.obs["kind"] = cells.obs["kind"].map(labels)
    assert list(tsb.pp.pseudobulk(cells, by="kind", **DESIGN)) == names


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_gene_names_that_repeat(tmp_path):
    cells = make_cells()
    cells.var_names = names = ["twin", "twin", *cells.var_names[2:]]
    own = tsb.pp.pseudobulk(cells, by="kind", **DESIGN)["T"]
    assert list(own.var_names[:2]) == ["twin", "twin-1"]
    own.var_names = names
    tsb.run(own, methods="growth_curve", gene_sets={"rising": names[:10]})
    tsb.report.write(own, tmp_path / "report.html")
    assert sorted(set_members(tsb.get.pathways(own), own.var_names)["rising"]) == list(range(10))
    with pytest.raises(tsb.TsbridgeError, match="Several genes are called 'twin'"):
        tsb.get.courses(own, "twin")


def test_only_a_failure_to_read_cells_is_blamed_on_their_file(tmp_path):
    make_cells().write_h5ad(path := tmp_path / "cells.h5ad")
    with pytest.raises(ZeroDivisionError), open_cells(path):
        raise ZeroDivisionError
    with pytest.raises(tsb.TsbridgeError, match="damaged"), open_cells(path):
        raise OSError("filter returned failure during read")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(tsb.TsbridgeError, match="cut short"), open_cells(path):
        pass


def test_a_cell_type_without_the_first_time_says_so():
    cells = make_cells()
    few = (cells.obs["kind"] == "T") & (cells.obs["hours"] == 0) & (np.arange(cells.n_obs) % 10 > 0)
    with pytest.warns(tsb.TsbridgeWarning, match="kind 'T': It has too few cells at the first time"):
        types = tsb.pp.pseudobulk(cells[~few], by="kind", **DESIGN)
    tsb.run(types, methods="contrasts")
    notes = summary_text(types, ["contrasts"]).split("Needs attention")[1]
    assert "changes are from a later time" in notes and "under 10 cells: 'd0_0'" in notes
    assert "B/plasma" not in notes
