import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsbridge as tsb
from tsbridge.io.gene_sets import read_gene_sets

EXPECTED = {"a, b": ["IL2", "TNF"], "c": ["CD69", "TNF"]}
GMT = "a, b\thttp://x\tIL2\tTNF\nc\t\tTNF\tCD69\n"


def as_dict(source):
    sets = read_gene_sets(source)
    return {
        term: list(sets.genes[row > 0]) for term, row in zip(sets.terms, sets.members.T.toarray(), strict=True)
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.gmt", GMT),
        ("x.txt", GMT.replace("a, b", "a,\xa0b")),
        ("x.GMT", '\ufeff"a, b"\tna\tIL2 \tTNF\t\t\r\n\r\nc\tna\tTNF\tTNF\r\nc\tna\tCD69'),
        ("x.tsv", "gene\tgo_id\nIL2\ta, b\nTNF\ta, b\nTNF\tc\nCD69\tc\nCD4\t\n"),
        ("x.csv", 'My terms\n\nTerm;Gene Symbol;note\n"a, b";IL2 /// TNF;x\nc;TNF;y\nc;CD69;z\n'),
        ("x.tsv", "hgnc\tpathway\nIL2\ta, b\nTNF\ta, b///c\nCD69\tc\n"),
    ],
)
def test_files(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.encode()))
    assert as_dict(tmp_path / name) == as_dict(str(tmp_path / f"{name}.gz")) == EXPECTED


def test_objects():
    table = pd.DataFrame(
        {"source": ["a, b", "a, b", "c", "c"], "target": ["IL2", "TNF", "TNF", "CD69"], "weight": 1}
    )
    assert as_dict(table) == as_dict({"c": {"TNF", "CD69"}, "a, b": ("TNF", "IL2", None)}) == EXPECTED


def test_lists_of_go_ids():
    table = pd.DataFrame({"gene": ["A", "B"], "GO": ["GO:0000001; GO:0000002", "GO:0000002"]})
    assert as_dict(table) == {"GO:0000001": ["A"], "GO:0000002": ["A", "B"]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.gmt", "a,na,IL2,TNF\n", "not GMT"),
        ("x.gmt", "", "not GMT"),
        ("x.tsv", "IL2\tGO:1\nTNF\tGO:1\n", "Give it a header"),
        ("x.tsv", "gene\tterm\nIL2\t\n", "no gene sets"),
    ],
)
def test_bad_files(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(tsb.TsbridgeError, match=message):
        read_gene_sets(tmp_path / name)


@pytest.mark.parametrize("source", [{"a": "IL2"}, {}, 3])
def test_bad_objects(source):
    with pytest.raises(tsb.TsbridgeError):
        read_gene_sets(source)


@given(st.sampled_from(["x.gmt", "x.tsv"]), st.lists(st.sampled_from([*'\t\t\n",;/ 1', "gene", "term", "é"])))
def test_any_text_is_read_or_refused(tmp_path_factory, name, pieces):
    path = tmp_path_factory.mktemp("sets") / name
    path.write_text("".join(pieces), encoding="utf-8")
    try:
        assert read_gene_sets(path).members.nnz > 0
    except tsb.TsbridgeError as error:
        assert name in str(error)


def test_real_files(data_dir):
    assert len(read_gene_sets(data_dir / "genesets" / "h.all.v7.0.symbols.gmt").terms) == 50
    path = data_dir / "flu_mouse_lung" / "gene2go.tsv"
    assert read_gene_sets(path).members.nnz == len(pd.read_csv(path, sep="\t").dropna().drop_duplicates())
