"""What the enrichment functions share: their tests, and storing a table of terms."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from tsbridge._adata.slots import result_record, source_digests
from tsbridge._errors import TsbridgeError

TERM_TESTS = ("hypergeometric", "ease")


def store_table(
    adata: AnnData, key: str, method: str, params: Mapping[str, Any], tables: Mapping[str | None, pd.DataFrame]
) -> None:
    """Each group's table, stacked, into `.uns[key]`."""
    if key in adata.uns and "table" not in adata.uns[key]:
        raise TsbridgeError(f"key_added={key!r} holds a result for each gene. Choose another name.")
    table = pd.concat([part for part in tables.values() if len(part)] or tables.values(), ignore_index=True)
    if None not in tables:
        sizes = [len(part) for part in tables.values()]
        table.insert(0, "group", pd.Categorical(list(tables), categories=list(tables)).repeat(sizes))
    if "label" in table:
        table["label"] = pd.api.types.union_categoricals([part["label"] for part in tables.values()])
    for name in {"term", "genes", "contrast"} & set(table):
        table[name] = table[name].astype("category")
    adata.uns[key] = result_record(method, params, table=table, sources=source_digests(adata, params))
