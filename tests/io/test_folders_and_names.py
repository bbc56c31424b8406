"""Ordinary ways to lay out and name a study's files and columns."""

import numpy as np
import pandas as pd
import pytest

import tsbridge as tsb

NAMES = ["WT_1", "WT_10", "WT_2", "KO_1"]
SHEET = pd.DataFrame({"sample": NAMES, "time": [0, 1, 2, 3]})
COUNTS = pd.DataFrame(np.arange(24).reshape(6, 4) + 10, index=[f"tx{at}" for at in range(6)], columns=NAMES)
GENES = list("bbaacc")


def write(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, sep="\t", **options)
    return path


@pytest.mark.parametrize("layout", ["{}/counts.txt", "htseq_{}.txt", "{}_S{}_L001.txt", "run7.{}.trimmed.txt"])
def test_files_find_their_samples(tmp_path, layout):
    for at, name in enumerate(NAMES):
        write(tmp_path / layout.format(name, at), COUNTS[name], header=False)
    (tmp_path / "README.txt").write_text("Counts from htseq-count.\n")
    pd.testing.assert_frame_equal(tsb.read(tmp_path, SHEET).to_df().T[NAMES], COUNTS, check_dtype=False)


def test_a_longer_name_is_another_sample_where_others_match_as_they_are(tmp_path):
    for name in NAMES:
        write(tmp_path / f"{name.replace('KO_1', 'KO_1_treated')}.txt", COUNTS[name], header=False)
    with pytest.raises(tsb.TsbridgeError, match="KO_1_treated"):
        tsb.read(tmp_path, SHEET)


@pytest.mark.parametrize(
    "columns",
    [
        {"": range(1, 7), "tx": COUNTS.index, "ens": GENES},
        {"transcript_id": COUNTS.index, "gene_biotype": "coding", "gene_name": list("xxxxyy"), "gene_id": GENES},
        {"tx": COUNTS.index, "gene_type": "coding", "gene_name": GENES},
    ],
)
def test_the_gene_column_of_tx2gene(tmp_path, columns):
    mapping = write(tmp_path / "map.tsv", pd.DataFrame(columns), index=False)
    adata = tsb.read(write(tmp_path / "e.tsv", COUNTS), SHEET, tx2gene=mapping)
    pd.testing.assert_frame_equal(adata.to_df().T, COUNTS.groupby(GENES).sum(), check_dtype=False)


def test_tx2gene_takes_the_isoforms_of_an_rsem_folder(tmp_path):
    for name in NAMES:
        table = pd.DataFrame({"effective_length": 500, "expected_count": COUNTS[name], "TPM": 1})
        write(tmp_path / f"{name}.isoforms.results", table.rename_axis("transcript_id"))
        write(tmp_path / f"{name}.genes.results", table.groupby(GENES).sum().rename_axis("gene_id"))
    adata = tsb.read(tmp_path, SHEET, tx2gene=dict(zip(COUNTS.index, "xxxyyy", strict=True)))
    np.testing.assert_array_equal(adata[NAMES].X.T, COUNTS.groupby(list("xxxyyy")).sum())


def test_measurements_in_the_first_column_are_not_names(tmp_path):
    table = COUNTS.rename_axis("compound").reset_index().set_axis(pd.Index(np.arange(6) + 100.25, name="mz"))
    assert list(tsb.read(write(tmp_path / "e.tsv", table), SHEET).var_names) == list(COUNTS.index)


def test_silac_labels_are_not_samples(tmp_path):
    parts = [(COUNTS * 1000 * share).add_prefix(f"Intensity {label}") for label, share in (("", 3), ("L ", 1))]
    path = write(tmp_path / "proteinGroups.txt", pd.concat(parts, axis=1).rename_axis("Protein IDs"))
    np.testing.assert_array_equal(tsb.read(path, SHEET).X.T, COUNTS * 3000)


def test_a_cut_line_is_numbered(tmp_path):
    (tmp_path / "e.tsv").write_text("gene\ta\tb\ng10\t1\t2\ng11\t3\t4\ng1")
    with pytest.raises(tsb.TsbridgeError, match="line 4"):
        tsb.read(tmp_path / "e.tsv")


def test_rna_integrity_is_no_analyte(tmp_path):
    table = pd.DataFrame({"subject": list("aaabbb"), "time": [0, 1, 2] * 2, "RIN": [8.1, 9.3, 7.7, 9, 8.2, 8.8]})
    path = write(tmp_path / "e.tsv", table.assign(IL6=np.arange(6) / 3), index=False)
    assert list(tsb.read(path, time="time", subject="subject").var_names) == ["IL6"]


def test_replicates_in_no_known_order_are_not_normalised_together(tmp_path):
    table = (
        COUNTS.set_axis([0, 0, 1, 1], axis=1).rename_axis(index="gene", columns="time").melt(ignore_index=False)
    )
    adata = tsb.read(write(tmp_path / "e.tsv", table), time="time")
    with pytest.raises(tsb.TsbridgeError, match="column called 'sample'"):
        tsb.pp.normalize(adata, "counts")
    np.testing.assert_allclose(tsb.pp.normalize(adata, "linear", copy=True).X, np.log2(COUNTS.T))
