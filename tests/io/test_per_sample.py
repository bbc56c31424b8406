"""The files of salmon, kallisto, RSEM, HTSeq and STAR."""

import gzip
import warnings

import numpy as np
import pandas as pd
import pytest

import tsbridge as tsb
from tests.helpers import ask_r

NAMES = ["s1", "s2", "s10"]
SHEET = pd.DataFrame({"sample": NAMES, "time": [0, 2, 8]})
TRANSCRIPTS = [f"T{number}.1" for number in range(12)]
TX2GENE = {name: f"G{number // 3}" for number, name in enumerate(TRANSCRIPTS)}
_rng = np.random.default_rng(0)
COUNTS = pd.DataFrame(_rng.integers(1, 500, (3, 12)).astype(float), NAMES, TRANSCRIPTS)
COUNTS.iloc[0, :3] = COUNTS.iloc[:, 3:6] = 0  # one gene is unseen in one sample, and one in all
LENGTHS = pd.DataFrame(_rng.integers(200, 3000, (3, 12)), NAMES, TRANSCRIPTS)
TPM = (COUNTS / LENGTHS).div((COUNTS / LENGTHS).sum(axis=1), axis=0) * 1e6
FORMATS = {
    "salmon": ("{}/quant.sf", "Name\tLength\tEffectiveLength\tTPM\tNumReads\n", "{t}\t3000\t{e}\t{a}\t{c}\n", ""),
    "kallisto": (
        "{}/abundance.tsv",
        "target_id\tlength\teff_length\test_counts\ttpm\n",
        "{t}\t3000\t{e}\t{c}\t{a}\n",
        "",
    ),
    "rsem": (
        "{}.isoforms.results",
        "transcript_id\tgene_id\tlength\teffective_length\texpected_count\tTPM\tFPKM\tIsoPct\n",
        "{t}\tG\t3000\t{e}\t{c}\t{a}\t1\t1\n",
        "",
    ),
    "htseq": ("{}.counts.txt", "", "{t}\t{c:.0f}\n", "__no_feature\t90\n__alignment_not_unique\t9\n"),
    "htseq with names": ("{}.txt", "", "{t}\tname\t{c:.0f}\n", "__no_feature\t\t90\n"),
    "star": (
        "{}_ReadsPerGene.out.tab",
        "N_unmapped\t9\t9\t9\nN_noFeature\t9\t9999\t9\n",
        "{t}\t7\t1\t{c:.0f}\n",
        "",
    ),
}


def write(folder, kind, place=None):
    name, head, row, tail = FORMATS[kind]
    paths = [folder / (place or name).format(sample) for sample in NAMES]
    for path, s in zip(paths, NAMES, strict=True):
        rows = (row.format(t=t, e=LENGTHS.loc[s, t], a=TPM.loc[s, t], c=COUNTS.loc[s, t]) for t in TRANSCRIPTS)
        path.parent.mkdir(parents=True, exist_ok=True)
        text = (head + "".join(rows) + tail).encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return paths


def assert_counts(adata, expected=COUNTS):
    pd.testing.assert_frame_equal(adata.to_df(), expected, check_like=True)
    assert adata.uns["tsbridge"]["source"]["scale"] == "counts"


@pytest.mark.parametrize("kind", FORMATS)
def test_files_a_folder_or_a_wildcard(tmp_path, kind):
    paths = write(tmp_path, kind)
    SHEET.to_csv(tmp_path / "samples.csv", index=False)
    assert_counts(tsb.read(paths))
    assert_counts(tsb.read(paths[1]), COUNTS.loc[["s2"]])
    assert_counts(tsb.read(tmp_path / FORMATS[kind][0].format("s*")))
    adata = tsb.read(tmp_path, tmp_path / "samples.csv", time="time")
    assert_counts(adata)
    assert list(adata.obs.loc[NAMES, "time"]) == [0, 2, 8]


@pytest.mark.parametrize(
    "place", ["{}/salmon/quant.sf.gz", "{}_trimmed_v2/quant.sf", "{}.quant.sf", "GSM1234_{}.sf"]
)
def test_samples_are_named_as_the_sheet_names_them(tmp_path, place):
    assert_counts(tsb.read(write(tmp_path, "salmon", place), SHEET))


def test_a_file_that_is_not_listed_is_not_read(tmp_path):
    paths = write(tmp_path, "salmon")
    paths[1].write_text("broken")
    with pytest.warns(tsb.TsbridgeWarning, match="does not list: 's2'"):
        assert_counts(tsb.read(paths, SHEET.drop(1), only_listed=True), COUNTS.drop("s2"))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("victim", [0, 2])
def test_a_file_cut_short_is_named(tmp_path, kind, victim):
    paths = write(tmp_path, kind)
    text = paths[victim].read_text()
    for end in (0, 5, text.index("T7.1"), text.index("T7.1") + 5):
        paths[victim].write_text(text[:end])
        with pytest.raises(tsb.TsbridgeError, match=NAMES[victim]):
            tsb.read(paths)


def test_genes_may_come_in_any_order_and_must_be_the_same(tmp_path):
    paths = write(tmp_path, "salmon")
    head, *rows = paths[1].read_text().splitlines(keepends=True)
    paths[1].write_text("".join([head, *rows[::-1]]))
    assert_counts(tsb.read(paths))
    paths[1].write_text("".join([head, *rows]).replace("T3.1", "T3.2"))
    with pytest.raises(tsb.TsbridgeError, match=r"s2.quant\.sf have different genes.*different references"):
        tsb.read(paths)


@pytest.mark.parametrize(
    ("rows", "column"),
    [
        (["90,88,3"] * 2, 88),
        (["90,3,89"] * 2, 89),
        (["90,46,44"] * 2, 90),
        (["90,30,60"] * 2, None),
        (["90,88,3", "90,3,89"], None),
    ],
)
def test_stars_strand_comes_from_the_counts_or_is_asked_for(tmp_path, rows, column):
    for name, row in zip("ab", rows, strict=True):
        (tmp_path / f"{name}ReadsPerGene.out.tab").write_text(f"N_unmapped,5,5,5\ng,{row}\n".replace(",", "\t"))
    if column is None:
        with pytest.raises(tsb.TsbridgeError, match="strand="):
            tsb.read(tmp_path)
    assert tsb.read(tmp_path, strand=None if column else "unstranded").to_df()["g"].to_dict() == dict.fromkeys(
        "ab", column or 90
    )


@pytest.mark.parametrize(
    "line",
    [
        "{t},{g}",
        "{g}\t{t}",
        "{v}\t{g}\tsymbol {g}",
        "TXNAME,GENEID\n{t},{g}",
        "Gene stable ID\tTranscript\n{g}\t{v}",
    ],
)
def test_tx2gene_as_people_keep_it(tmp_path, line):
    *head, row = line.split("\n")
    rows = [row.format(t=t, g=g, v=t[:-2]) for t, g in [*TX2GENE.items(), ("other.1", "G9")]]
    (tmp_path / "map").write_text("\n".join([*head, *rows]))
    assert_counts(tsb.read(write(tmp_path, "salmon"), tx2gene=tmp_path / "map"), COUNTS.T.groupby(TX2GENE).sum().T)


def test_transcripts_without_one_gene(tmp_path):
    paths, pairs = write(tmp_path, "kallisto"), list(TX2GENE.items())
    with pytest.warns(tsb.TsbridgeWarning, match="Left out 3 transcripts"):
        assert list(tsb.read(paths, tx2gene=dict(pairs[3:])).var_names) == ["G1", "G2", "G3"]
    for table, message in ((pairs[:3], "for 3 of the 12"), ([*pairs, ("T1.1", "G3")], "several genes to 'T1.1'")):
        with pytest.raises(tsb.TsbridgeError, match=message):
            tsb.read(paths, tx2gene=pd.DataFrame(table))


@pytest.mark.r("tximport")
@pytest.mark.parametrize("kind", ["salmon", "kallisto", "rsem"])
def test_sums_and_lengths_equal_tximports(tmp_path, kind):
    paths = write(tmp_path, kind)
    files = ", ".join(f"{name} = '{path.as_posix()}'" for name, path in zip(NAMES, paths, strict=True))
    theirs = ask_r(
        f"""read <- function(...) tximport::tximport(c({files}), '{kind}',
            importer = read.delim, dropInfReps = TRUE, ...)
        saveRDS(genes <- read(tx2gene = map), '{tmp_path.as_posix()}/genes.rds')
        saveRDS(read(txOut = TRUE), '{tmp_path.as_posix()}/transcripts.rds')
        cbind(genes$counts, genes$length)""",
        map=pd.DataFrame(TX2GENE.items()),
    )
    for source, tx2gene in (
        (paths, TX2GENE),
        (tmp_path / "transcripts.rds", TX2GENE),
        (tmp_path / "genes.rds", None),
    ):
        adata = tsb.read(source, tx2gene=tx2gene)
        lengths = adata.layers[adata.uns["tsbridge"]["source"]["lengths"]]
        np.testing.assert_allclose(np.vstack([adata.X, lengths]).T, theirs, rtol=1e-12)


@pytest.mark.parametrize("kind", FORMATS)
def test_fuzzing_raises_only_our_error(tmp_path, kind):
    paths, rng, outcomes = write(tmp_path, kind), np.random.default_rng(0), set()
    text = paths[0].read_text()
    for at in rng.integers(len(text), size=25):
        paths[0].write_text(text[:at] + rng.choice([*'\t\n"-0x ', ""]) + text[at + rng.choice([0, 1, 30]) :])
        try:
            with warnings.catch_warnings(action="ignore", category=tsb.TsbridgeWarning):
                outcomes.add(tsb.read(paths, tx2gene=TX2GENE).n_obs)
        except tsb.TsbridgeError:
            outcomes.add("refused")
    assert "refused" in outcomes <= {3, "refused"}


def test_a_folder_may_mix_plain_and_compressed_files(tmp_path):
    plain = write(tmp_path, "salmon")
    write(tmp_path, "salmon", "{}/quant.sf.gz")[0].unlink()
    plain[1].unlink()
    assert_counts(tsb.read(tmp_path))
