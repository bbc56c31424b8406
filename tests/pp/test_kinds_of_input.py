"""Each kind of input, and what it must be taken for."""

import functools

import anndata
import numpy as np
import pytest

import tsbridge as tsb
from tests.helpers import make_adata

TIME = np.tile([0, 1, 2, 4, 8, 24], 4)
RISE = np.tile(np.linspace(0, 1, 6), 4)[:, None]


class Study:
    """Log2 values in which a share of the genes rises, and the ways in which they reach a table."""

    def __init__(self, seed, n_genes=1000, moving=0.05, size=2):
        self.rng = np.random.default_rng(seed)
        self.n_genes, self.flat = n_genes, np.arange(n_genes) >= moving * n_genes
        sizes = self.rng.uniform(1, 3, n_genes) if size == "varied" else size
        self.signal = self.rng.normal(0, 0.3, (24, n_genes)) + RISE * sizes * ~self.flat

    def logs(self, mean, sd, scatter=0.0, drift=0.0):
        loading = self.rng.normal(0, scatter, (24, 1)) + drift * RISE
        return self.signal + self.rng.normal(mean, sd, self.n_genes) + loading

    def linear(self, *args, **kwargs):
        return 2 ** self.logs(*args, **kwargs)

    def counts(self, mean=5, sd=3, scatter=0.3, drift=0.5):
        return self.rng.poisson(self.linear(mean, sd, scatter, drift)).astype(float)

    def estimated(self, counts):
        return counts + self.rng.random(counts.shape) * (self.rng.random(counts.shape) < 0.4) * (counts > 0)

    def lost(self, values, code=0):
        return np.where(self.rng.random(values.shape) < 0.1, code, values)

    def faint(self, values, code=0):
        low = np.quantile(values, self.rng.uniform(0.1, 0.3, values.shape))
        return np.where(values < low, code, values)

    def failed(self):
        return self.rng.binomial(self.counts(9, 1).astype(int), [[0.003]] + [[1]] * 23)

    def blurred(self):
        return self.counts(9, 1, 0, 0.8) * self.rng.uniform(0.98, 1.02, (24, self.n_genes))

    def fpkm(self):
        return per_million(self.counts()) / 40 / self.rng.lognormal(0.7, 0.7, self.n_genes)


def per_million(counts):
    return counts / counts.sum(axis=1, keepdims=True) * 1e6


def without_zeros(values):
    return np.where(values.min(axis=0) >= 10, values, values + 20)


def with_one_zero(values):
    values[0, -1] = 0
    return values


PANEL, MOST = {"n_genes": 50, "moving": 0.4}, {"moving": 0.7}
# name: the study, its table, the scale, the value read as not measured, and whether loading is corrected
KINDS = {
    "counts": ({}, Study.counts, "counts", None, None),
    "shallow counts": ({}, lambda s: s.counts(2, 2), "counts", None, None),
    "counts, one failed library": ({}, Study.failed, "counts", None, None),
    "filtered counts": ({}, lambda s: s.counts(9, 1), "counts", None, None),
    "estimated counts": ({}, lambda s: s.estimated(s.counts()), "counts", None, None),
    "filtered estimated counts": ({}, lambda s: s.estimated(s.counts(9, 1, 0, 0.8)), "counts", None, None),
    "rescaled counts": ({}, lambda s: s.counts() * s.rng.uniform(0.7, 1.4, (24, 1)), "counts", None, None),
    "blurred counts": ({}, Study.blurred, "linear", None, True),
    "a panel of counts": ({"n_genes": 120}, Study.counts, None, None, None),
    "CPM": ({}, lambda s: per_million(s.counts(7, 3)), "linear", None, None),
    "FPKM": ({}, Study.fpkm, "linear", None, None),
    "small FPKM": ({}, lambda s: s.fpkm() / 100, "linear", None, None),
    "FPKM with no zeros": ({}, lambda s: s.linear(2, 2), "linear", None, False),
    "proportions": ({}, lambda s: per_million(s.counts()) / 1e6, "linear", None, None),
    "log2(counts + 1)": ({}, lambda s: np.log2(s.counts() + 1), "as_is", None, True),
    "log1p FPKM": ({}, lambda s: np.log1p(s.fpkm()), "as_is", None, None),
    "intensities": ({}, lambda s: s.linear(23, 2), "linear", None, False),
    "whole intensities": ({}, lambda s: s.linear(23, 2, 0.4).round(), "linear", None, True),
    "intensities, uneven": ({}, lambda s: s.linear(23, 2, 0.4, 1), "linear", None, True),
    "intensities, drifting": ({}, lambda s: s.linear(23, 2, 0, 0.5), "linear", None, True),
    "intensities, zeros at random": ({}, lambda s: s.lost(s.linear(23, 2)).round(), "linear", 0, False),
    "intensities, zeros when faint": ({}, lambda s: s.faint(s.linear(23, 2, 0.4)).round(), "linear", 0, True),
    "small intensities, zeros": ({}, lambda s: s.lost(s.linear(3, 2)), "linear", 0, False),
    "whole small intensities, zeros": ({}, lambda s: s.lost(s.linear(9, 1.5)).round(), "linear", 0, False),
    "less a background": ({}, lambda s: s.linear(8, 2) + s.rng.normal(0, 20, (24, 1000)), "linear", None, False),
    "logs": ({}, lambda s: s.logs(8, 2), "as_is", None, False),
    "log ratios": ({}, lambda s: s.logs(0, 0.1).round(2), "as_is", None, False),
    "logs, uneven": ({}, lambda s: s.logs(23, 2, 0.4), "as_is", None, True),
    "logs, drifting": ({}, lambda s: s.logs(23, 2, 0, 0.8), "as_is", None, True),
    "logs, zeros at random": ({}, lambda s: s.lost(s.logs(25, 2)), "as_is", 0, False),
    "log10, zeros when faint": ({}, lambda s: s.faint(np.log10(s.linear(23, 2))), "as_is", 0, False),
    "low logs, zeros": ({}, lambda s: s.lost(s.logs(4, 2)), "as_is", 0, False),
    "logs, -999": ({}, lambda s: s.lost(s.logs(8, 2), -999), "as_is", -999, False),
    "most genes rise": (MOST, lambda s: s.logs(8, 2), "as_is", None, False),
    "most genes rise, variously": (MOST | {"size": "varied"}, lambda s: s.linear(23, 2), "linear", None, False),
    "many rise, uneven": ({"moving": 0.4}, lambda s: s.linear(23, 2, 0.4), "linear", None, True),
    "most rise, uneven": (MOST | {"size": "varied"}, lambda s: s.linear(23, 2, 0.4), "linear", None, True),
    "rounded, many rise": ({"moving": 0.4}, lambda s: s.linear(9, 2).round() + 1, "linear", None, False),
    "a filtered panel of counts": ({"n_genes": 120}, lambda s: s.counts(9, 1, 0.3, 1), "linear", None, True),
    "a sparse panel of counts": ({"n_genes": 150}, lambda s: s.counts(1, 5), "counts", None, None),
    "a whole-number panel": (PANEL, lambda s: s.linear(8, 2).round() + 1, "linear", None, False),
    "the same with a zero": (PANEL, lambda s: with_one_zero(s.linear(9, 1.5).round()), "linear", 0, False),
    "the same with faint analytes": (PANEL, lambda s: s.counts(5, 3, 0, 0), "linear", None, False),
    "a panel, uneven": (PANEL | {"moving": 0.2}, lambda s: s.linear(9, 2, 0.5), "linear", None, True),
    "a panel that mostly rises": (PANEL | {"moving": 0.8}, lambda s: s.linear(9, 2), "linear", None, False),
    "ten concentrations": ({"n_genes": 10, "moving": 0.8}, lambda s: s.linear(1, 2), "linear", None, False),
    "Ct, 40 if undetermined": (PANEL, lambda s: np.minimum(41 - s.logs(8, 5), 40).clip(5), "ct", 40, None),
}  # fmt: skip


@pytest.mark.filterwarnings("ignore:Sample .* outl")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_simulated_kinds(kind, seed):
    design, table, scale, missing, corrected = KINDS[kind]
    study = Study(seed, **design)
    values = table(study)
    adata = tsb.pp.normalize(make_adata(values, TIME), copy=True)
    record = adata.uns["tsbridge"]["scale"]
    assert scale in (None, record["scale"])
    np.testing.assert_array_equal(np.isnan(adata.X), values == missing)
    assert corrected in (None, "between" in record)
    # Whatever was chosen, genes that do not change must come out level.
    complete = ~np.isnan(adata.X).any(axis=0)
    level = np.median(values, axis=0) * (-1 if scale == "ct" else 1)
    clear = adata.X[:, study.flat & complete & (level >= np.median(level[study.flat & complete]))]
    assert abs(clear[TIME > 4].mean() - clear[TIME < 2].mean()) < 0.1 + 0.6 / np.sqrt(clear.shape[1])


@pytest.mark.parametrize(
    ("design", "table", "message"),
    [
        ({}, lambda s: 35 - s.signal - s.rng.uniform(0, 15, s.n_genes), "scale='ct'.*scale='as_is'"),
        (PANEL, lambda s: 33 - s.logs(8, 2), "scale='ct'.*scale='as_is'"),
        (PANEL | {"moving": 1}, lambda s: s.linear(9, 2, 0.3), "between='median'.*between=None"),
        ({"moving": 1, "size": "varied"}, lambda s: s.logs(8, 2) + RISE * s.rng.uniform(0, 6, 1000), "between="),
        (MOST, lambda s: s.linear(23, 2, 0.3), "between="),
        ({"size": 0}, lambda s: s.linear(0, 0.1), "unlogged ratios"),
    ],
)
def test_two_readings_are_both_named(design, table, message):
    with pytest.raises(tsb.TsbridgeError, match=message):
        tsb.pp.normalize(make_adata(table(Study(0, **design)), TIME))


@pytest.mark.parametrize("logged", [False, True])
@pytest.mark.parametrize(("n_cells", "level"), [(600, -2.5), (200, -2), (300, -0.5)])
def test_single_cells_are_refused(logged, n_cells, level):
    rng = np.random.default_rng(0)
    cells = rng.poisson(2 ** rng.normal(level, 1.5, 500), (n_cells, 500))
    values = np.log1p(per_million(cells) / 100) if logged else cells
    with pytest.raises(tsb.TsbridgeError, match="pseudobulk"):
        tsb.pp.normalize(make_adata(values, np.arange(n_cells) % 4))


@pytest.mark.parametrize("kind", ["counts", "intensities", "intensities, zeros at random", "CPM"])
def test_a_sample_of_zeros_is_left_out(kind):
    values = KINDS[kind][1](Study(0))
    expected = tsb.pp.normalize(make_adata(values[1:], TIME[1:]), copy=True)
    values[0] = 0
    adata = make_adata(values, TIME)
    with pytest.warns(tsb.TsbridgeWarning, match="'x000' has no value"):
        tsb.pp.normalize(adata)
    tsb.pp.normalize(adata)
    assert np.isnan(adata.X[0]).all()
    assert list(adata.uns["tsbridge"]["design"]["empty"]) == ["x000"]
    np.testing.assert_allclose(adata.X[1:], expected.X, atol=1e-8)


def test_names_help_to_tell_cycles_from_intensities():
    small, card = (make_adata(Study(0, n).logs(25, 2), TIME) for n in (40, 380))
    small.var_names = [f"P{at:05}" for at in range(40)]
    np.testing.assert_array_equal(tsb.pp.normalize(small, copy=True).X, small.X)
    card.var_names = [f"hsa-miR-{at}" for at in range(380)]
    with pytest.raises(tsb.TsbridgeError, match="scale='ct'"):
        tsb.pp.normalize(card)


def test_studies_joined_under_the_first_one_s_record_are_normalised_together():
    counts = Study(0).counts()
    parts = [make_adata(counts, TIME)[rows].copy() for rows in (slice(12), slice(12, None))]
    for part, voom in zip(parts, (False, True), strict=True):
        tsb.pp.normalize(part, voom=voom)
    joined = tsb.pp.normalize(anndata.concat(parts, uns_merge="first"), copy=True)
    np.testing.assert_allclose(joined.X, tsb.pp.normalize(make_adata(counts, TIME), voom=False, copy=True).X)


@functools.cache
def real(folder):
    header = (folder / "samples.tsv").read_text().split("\n")[0].split("\t")
    design = {role: role for role in ("time", "subject", "group") if role in header}
    design |= {"baseline": "Initiation"} if folder.name == "tcell_rnaseq" else {}
    adata = tsb.read(folder / "expression.tsv.gz", folder / "samples.tsv", **design)
    return adata[:, :: adata.n_vars // 8000 + 1].copy()


def normalized(adata, values):
    adata = adata.copy()
    adata.X = values
    tsb.pp.normalize(adata)
    return adata, adata.uns["tsbridge"]["scale"]


COUNTED = [
    "arabidopsis_14reps",
    "fission",
    "ipsc_cardio_rnaseq",
    "liver_circadian_hfd",
    "pig_lps_rnaseq",
    "tcell_rnaseq",
]
LOGGED = ["cho_phospho_ms", "flu_mouse_lung", "macaque_tb_array", "mtb", "palmo_healthy_olink", "potato_abiotic"]
STUDIES = dict.fromkeys(COUNTED, "counts") | dict.fromkeys([*LOGGED, "sleep_blood", "yeast_cdc28"], "as_is")
STUDIES |= {"cll_bcr": "linear", "preeclampsia_somascan": "linear"}


@pytest.mark.filterwarnings("ignore::tsbridge.TsbridgeWarning")
@pytest.mark.parametrize("study", STUDIES)
def test_real_studies_as_published(data_dir, study):
    raw = real(data_dir / study)
    _, record = normalized(raw, raw.X)
    assert record["scale"] == STUDIES[study]
    assert "missing" not in record
    assert ("between" in record) == (study == "cho_phospho_ms")  # its replicates are loaded unequally
    assert len(record.get("outliers", [])) <= (2 if study in ("macaque_tb_array", "palmo_healthy_olink") else 0)


@pytest.mark.filterwarnings("ignore::tsbridge.TsbridgeWarning")
@pytest.mark.parametrize("study", ["fission", "pig_lps_rnaseq", "tcell_rnaseq", "liver_circadian_hfd"])
@pytest.mark.parametrize("form", ["estimated", "CPM", "some CPM", "FPKM", "log2(x + 1)"])
def test_real_counts_rescaled(data_dir, study, form):
    raw, rng = real(data_dir / study), np.random.default_rng(0)
    expected = normalized(raw, raw.X)[0]
    cpm = per_million(raw.X) * raw.n_vars / 30_000
    kept, values, scale = {
        "estimated": (raw.X.min(axis=0) >= 10, Study(0).estimated(raw.X), "counts"),
        "CPM": (slice(None), per_million(raw.X), "linear"),
        "some CPM": (raw.X.mean(axis=0) < np.quantile(raw.X.mean(axis=0), 0.99), cpm, "linear"),
        "FPKM": (slice(None), cpm / rng.lognormal(0.7, 0.7, raw.n_vars), "linear"),
        "log2(x + 1)": (slice(None), np.log2(raw.X + 1), "as_is"),
    }[form]
    adata, record = normalized(raw[:, kept], values[:, kept])
    assert (record["scale"], "missing" in record) == (scale, False)
    high = raw.X[:, kept].min(axis=0) > 200
    assert np.median((adata.X - expected.X[:, kept])[:, high], axis=1).std() < 0.15


@pytest.mark.filterwarnings("ignore::tsbridge.TsbridgeWarning")
@pytest.mark.parametrize("study", ["cho_phospho_ms", "palmo_healthy_olink", "cll_bcr", "preeclampsia_somascan"])
@pytest.mark.parametrize("logged", [False, True])
def test_real_intensities_with_zeros_and_uneven_loading(data_dir, study, logged):
    raw, rng = real(data_dir / study), np.random.default_rng(0)
    logs = raw.X if STUDIES[study] == "as_is" else np.log2(raw.X)
    logs = logs if np.isnan(logs).any() else np.where(rng.random(logs.shape) < 0.05, np.nan, logs)
    loaded = logs + rng.normal(0, 0.5, (raw.n_obs, 1))
    adata, _ = normalized(raw, np.nan_to_num(loaded if logged else 2**loaded))
    np.testing.assert_array_equal(np.isnan(adata.X), np.isnan(logs))
    assert np.nanmedian(adata.X - logs, axis=1).std() < 0.15
