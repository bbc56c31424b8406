from itertools import product

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import tsbridge as tsb
from tests.helpers import analysed
from tsbridge._adata.courses import read_courses
from tsbridge._adata.design import group_labels, read_design
from tsbridge.report._study import describe_design


def sheet(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels)).rename(index="s{:03d}".format)


def study(obs, *shared, sd=0.7, n_genes=300, seed=0, **design):
    """Noise, with an effect for each combination of the `shared` columns."""
    rng = np.random.default_rng(seed)
    values = rng.normal(8, 0.5, (len(obs), n_genes))
    if shared:
        codes = obs.groupby(list(shared)).ngroup().to_numpy()
        values += rng.normal(0, sd, (codes.max() + 1, n_genes))[codes]
    adata = AnnData(values, obs=obs.copy())
    tsb.pp.setup(adata, time="time", **design)
    return adata


VISITS = sheet(who=list("abcdef"), time=[0, 1, 2, 4])
BY_SUBJECT = np.arange(24) // 4
SHUFFLED = np.random.default_rng(0).permutation(24)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("x", SHUFFLED % 3 + 1, "factor, 3"),
        ("x", SHUFFLED % 3 + 1.0, "factor, 3"),
        ("x", SHUFFLED % 3 * 10 + 101, "factor, 3"),
        ("x", SHUFFLED % 10, "factor, 10"),
        ("x", SHUFFLED % 9 * 7 + 7196763044, "factor, 9"),
        ("x", (SHUFFLED % 3).astype(str), "factor, 3"),
        ("x", BY_SUBJECT % 4, "factor, 4"),
        ("libBatch", SHUFFLED % 10 * 3 + 5, "factor, 10"),
        ("x", BY_SUBJECT * 7 + 30, "slope"),
        ("age", BY_SUBJECT % 5 + 30, "slope"),
        ("x", SHUFFLED % 3 + 7.5, "slope"),
        ("run_order", SHUFFLED + 1, "slope"),
    ],
)
def test_the_kind_of_a_covariate(name, values, kind):
    adata = study(VISITS.assign(**{name: values}), subject="who", covariates=name)
    assert describe_design(adata)["Covariates"].startswith(f"{name} ({kind}")


def test_numbered_batches_equal_named_ones_unless_the_user_asks_for_a_slope():
    obs = VISITS.assign(number=SHUFFLED % 3 + 1, text=[f"b{n}" for n in SHUFFLED % 3], half=SHUFFLED % 3 / 2)

    def pval(**design):
        return analysed("anova", study(obs, "number", subject="who", **design))["pval"]

    np.testing.assert_allclose(pval(covariates="number"), pval(covariates="text"))
    np.testing.assert_allclose(pval(factors="half"), pval(covariates="text"))
    np.testing.assert_allclose(pval(slopes="number"), pval(covariates="half"))


@pytest.mark.parametrize(
    ("columns", "design", "message"),
    [
        ({"b": VISITS["time"].map({0: 1, 1: 2, 2: 2, 4: 3})}, {"covariates": "b"}, "confounded with time"),
        ({"b": (SHUFFLED / 7).astype(str)}, {"covariates": "b"}, "slopes='b'"),
        ({"b": SHUFFLED % 3}, {"factors": "b", "slopes": "b"}, "two roles"),
        ({"b": VISITS["who"]}, {"slopes": "b"}, "not a number"),
        ({"age": BY_SUBJECT * 7}, {"group": "age", "subject": "who"}, "covariates='age'"),
        ({"x": BY_SUBJECT * 7.5}, {"group": "x"}, "looks like a measurement"),
        ({"x": SHUFFLED / 3}, {"group": "x"}, "looks like a measurement"),
        ({"x": np.repeat(["WT", "wt", "ko"], 8)}, {"group": "x"}, "Spell them alike"),
        ({"x": VISITS["time"].map("t{}".format)}, {"group": "x"}, "only one time"),
        ({"sex": np.repeat(["f", "m"], 12)}, {"subject": "sex"}, "differ in column 'who'"),
    ],
)
def test_a_column_in_the_wrong_role_is_named(columns, design, message):
    with pytest.raises(tsb.TsbridgeError, match=message):
        study(VISITS.assign(**columns), **design)


def test_numbers_are_groups_where_they_are_replicated_or_the_user_says_so():
    assert len(read_courses(study(VISITS.assign(age=BY_SUBJECT // 2 * 6), subject="who", group="age"))) == 3
    adata = study(VISITS.assign(age=BY_SUBJECT), subject="who", group="age", factors="age")
    assert len(read_courses(adata)) == 6 and "Covariates" not in describe_design(adata)


@pytest.mark.parametrize(
    ("column", "labels", "design"),
    [
        ("side", ["left", "right"], {}),
        ("stim", [0, 1], {}),
        ("conc", [0.5, 1.5, 10], {}),
        ("batch", ["x", "y"], {"covariates": "batch"}),
        ("tissue", ["blood", "skin"], {"covariates": "tissue", "technical": "tube"}),
    ],
)
def test_unlike_rows_are_averaged_only_on_request(column, labels, design):
    obs = sheet(who=list("abc"), time=[0, 1, 2], **{column: labels})[1:]
    obs["tube"] = obs.index
    with pytest.raises(tsb.TsbridgeError, match=f"group='{column}'"):
        study(obs, subject="who", **design)
    assert read_courses(study(obs, subject="who", technical="who"))[0].layout.n_samples == 9


@pytest.mark.parametrize("column", ["replicate", "lane", "tech_rep", "sequencing run"])
def test_technical_replicates_need_no_declaring(column):
    obs = sheet(who=list("abc"), time=[0, 1, 2], **{column: [1, 2]})
    obs = obs.assign(file=obs.index, reads=np.arange(18) * 1000, note=["again"] + [None] * 17)
    assert describe_design(study(obs, subject="who"))["Samples"] == "9, averaged from 18 technical replicates"


def test_a_column_that_is_added_later_still_stops_the_averaging():
    adata = study(sheet(who=list("abc"), time=[0, 1, 2], rep=[1, 2]), subject="who")
    adata.obs["treatment"] = ["x", "y"] * 9
    with pytest.raises(tsb.TsbridgeError, match="group='treatment'"):
        tsb.tl.anova(adata)


@pytest.mark.parametrize("name", ["subject", "Patient ID", "plant", "replicate"])
@pytest.mark.parametrize(("shared", "n_subjects"), [((), 4), (("group",), 8)])
def test_undeclared_subjects_are_found(name, shared, n_subjects):
    obs = sheet(group=["a", "b"], **{name: [1, 2, 3, 4]}, time=[0, 1, 2, 4])
    with pytest.warns(tsb.TsbridgeWarning, match="taken to name the subjects"):
        adata = study(obs, name, *shared, group="group")
    assert describe_design(adata)["Subjects"].startswith(f"{n_subjects}, sampled repeatedly (not declared")
    assert read_design(study(obs, name, *shared, group="group", independent=True)).subject is None


def test_subjects_are_found_in_counts_of_unequal_depth():
    rng, obs = np.random.default_rng(0), sheet(donor=[1, 2, 3], time=[0, 1, 2])
    means = rng.normal(7, 2, 500) + rng.normal(0, 1, (9, 1)) + rng.normal(0, 0.2, (9, 500))
    tsb.pp.setup(AnnData(rng.poisson(2**means), obs=obs), time="time")
    with pytest.warns(tsb.TsbridgeWarning, match="'donor'"):
        tsb.pp.setup(
            AnnData(rng.poisson(2 ** (means + rng.normal(0, 0.2, (3, 500)).repeat(3, 0))), obs=obs), time="time"
        )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("name", "n_genes"), [("mouse", 2000), ("replicate", 3), ("x", 3), ("x", 300)])
def test_labels_that_are_only_reused_stay_independent(name, n_genes, seed):
    obs = sheet(group=["a", "b"], **{name: [1, 2, 3]}, time=[0, 1, 2, 4])
    assert read_design(study(obs, group="group", n_genes=n_genes, seed=seed)).subject is None


def test_rows_of_one_specimen_do_not_count_as_replicates():
    obs = sheet(time=[0, 1, 2, 4], n=[1, 2, 3], read=[1, 2, 3])
    tubes = obs[["time"]].assign(specimen=np.arange(36) // 3)
    with pytest.warns(tsb.TsbridgeWarning, match="specimens, whose rows are averaged"):
        found = analysed("anova", study(tubes, "specimen"))
    pd.testing.assert_frame_equal(found, analysed("anova", study(tubes, "specimen", technical="specimen")))
    assert (found["padj"] <= 0.05).sum() <= 1
    with pytest.raises(tsb.TsbridgeError, match=r"technical='tube'.*independent=True"):
        study(tubes.rename(columns={"specimen": "tube"}), "tube")


def test_single_cells_can_be_declared_and_summed_but_not_tested():
    adata = study(sheet(donor=list("abc"), time=[0, 1, 2], cell=range(20)).drop(columns="cell"), n_genes=10)
    with pytest.raises(tsb.TsbridgeError, match=r"pseudobulk\(adata, sample=\['donor', 'time'\]"):
        tsb.tl.anova(adata)


def test_an_empty_sample_is_left_out():
    adata = study(VISITS, subject="who")
    without = analysed("quadratic", adata[1:].copy())
    adata.X[0] = np.nan
    with pytest.warns(tsb.TsbridgeWarning, match="'s000' has no value"):
        tsb.pp.setup(adata, time="time", subject="who")
    pd.testing.assert_frame_equal(analysed("quadratic", adata), without)
    assert describe_design(adata)["Samples"] == "23; 's000' left out, with no values"


@pytest.mark.parametrize(
    ("labels", "order"),
    [
        (["act", "ctr"], "ctr act"),
        (["stimulated", "unstimulated"], "unstimulated stimulated"),
        (["mut", "WT_fit", "WT"], "WT mut WT_fit"),
        (["WT", "Mock"], "Mock WT"),
        (["KO_LPS", "KO_PBS", "WT_LPS", "WT_PBS"], "WT_PBS KO_LPS KO_PBS WT_LPS"),
        (["siTP53", "siCtrl"], "siCtrl siTP53"),
        (["treated", "non-treated"], "non-treated treated"),
        (["progressor", "controller"], "progressor controller"),
        (["10uM", "0uM"], "0uM 10uM"),
        ([10, 0, 2], "0 2 10"),
        (["young", "aged"], "young aged"),
        (pd.Categorical(["young", "aged"]), "aged young"),
        (pd.Categorical(["a", "z", "m"], ["z", "m", "a"]), "z m a"),
        (pd.Categorical(["drug", "vehicle"]), "vehicle drug"),
    ],
)
def test_the_reference_comes_first_and_stays_first(labels, order, tmp_path):
    obs = sheet(group=range(len(labels)), time=[0, 0, 1, 1])
    adata = study(obs.assign(group=pd.Series(labels).array.repeat(4)), group="group", n_genes=2)
    adata[::-1].copy().write_h5ad(tmp_path / "a.h5ad")
    for data in (adata, tsb.read(tmp_path / "a.h5ad")):
        assert [course.group for course in read_courses(data)] == order.split()
        assert group_labels(data.obs, read_design(data))[0] == order.split()[0]


@pytest.mark.parametrize("name", ["fission", "flu_mouse_lung", "potato_abiotic"])
def test_real_replicates_stay_independent(data_dir, name):
    files = [data_dir / name / file for file in ("expression.tsv.gz", "samples.tsv")]
    assert read_design(tsb.read(*files, time="time", group="group")).subject is None


@pytest.mark.parametrize("suffixes", [["", ".1", ".2"], ["_L001", "_L002", "_L003"], ["a", "b", "c"]])
def test_names_that_differ_in_a_suffix_are_one_specimen_only_if_the_values_agree(suffixes):
    obs = sheet(time=[0, 1, 2, 4], n=[1, 2, 3], suffix=suffixes)
    obs.index = [f"t{time}_{n}{suffix}" for time, n, suffix in obs.to_numpy()]
    alike = study(obs, "time", "n", independent=True)
    alike.obs = obs[["time"]]
    with pytest.warns(tsb.TsbridgeWarning, match="specimens, whose rows are averaged"):
        tsb.pp.setup(alike, time="time")
    assert read_courses(alike)[0].layout.n_samples == 12
    assert read_courses(study(obs[["time"]]))[0].layout.n_samples == 36


@pytest.mark.filterwarnings("ignore::tsbridge.TsbridgeWarning")
@pytest.mark.parametrize("scale", ["as_is", "linear"])
@pytest.mark.parametrize("backed", [False, True])
def test_a_study_with_an_empty_sample_runs_and_reports(scale, backed, tmp_path):
    adata = study(VISITS, subject="who")
    adata.X = adata.X + np.linspace(-2, 4, adata.n_vars)
    adata.X = 2**adata.X if scale == "linear" else adata.X
    adata.X[0] = np.nan
    tsb.write(adata, tmp_path / "a.h5ad")
    adata = tsb.read(tmp_path / "a.h5ad", backed=backed, time="time", subject="who")
    tsb.run(adata, methods="quadratic", scale=scale)
    tsb.report.write(adata, tmp_path / "a.html")
    assert describe_design(adata)["Samples"].startswith("23;") and "Outliers" not in describe_design(adata)


def test_subsetting_genes_empties_no_sample():
    adata = study(VISITS, subject="who")
    adata.X[::4, 0] = np.nan
    assert read_courses(adata[:, :1])[0].layout.n_samples == 24


def test_the_summary_names_an_outlier():
    adata = study(VISITS, subject="who")
    adata.X[5] += np.random.default_rng(1).normal(0, 3, adata.n_vars)
    with pytest.warns(tsb.TsbridgeWarning, match="s005"):
        tsb.pp.normalize(adata)
    assert describe_design(adata)["Outliers"].startswith("'s005'")


def test_a_column_that_differs_within_a_specimen_is_not_the_subject():
    obs = sheet(time=[0, 1, 2, 4], array=range(8)).assign(tube=np.arange(32) // 2)
    assert read_design(study(obs, "array", technical="tube")).subject is None
