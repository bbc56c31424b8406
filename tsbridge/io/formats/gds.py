"""GEO's curated data sets (GDS) in SOFT format, in the old dialect and the new, and its platforms."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, warn
from tsbridge.io.design_arguments import design_columns
from tsbridge.io.tables.cells import typed
from tsbridge.io.tables.header import TableSource
from tsbridge.io.tables.table import Table

from .wide import read_matrix

START = re.compile(r"\^(database|dataset|series|platform|sample|annotation)|#ID =", re.I)
_INCIDENTAL = ("gender", "age", "specimen", "isolate", "other")
"""Types of subset that describe replicates rather than treatments."""


def read_gds(text: TableSource) -> AnnData:
    attributes, subsets, titles = _preamble(text)
    header = _header(text)
    if header[0].upper() != "ID_REF":
        raise TsbridgeError(f"{text.name} has no table of values. Is it cut short?")
    text.stop_at("!dataset_table_end")
    samples = [at for at, name in enumerate(header) if re.fullmatch(r"GSM\d+", name)]
    adata = read_matrix(Table(text, header, quoted=False, decimal="."), samples)
    if "dataset_table_begin" in attributes and not text.stopped:
        raise TsbridgeError(f"{text.name} is cut short: its table has no end marker. Download it again.")
    declared = attributes.get("dataset_feature_count", attributes.get("dataset_maximum_probes", ""))
    if re.fullmatch(r"[0-9]{1,9}", declared) and adata.n_vars < int(declared):
        warn(
            f"{text.name} has {adata.n_vars:,} of the {int(declared):,} probes that it declares. Is it cut short?"
        )
    columns = {"title": titles, **subsets}
    obs = {name: [labels.get(sample, "") for sample in adata.obs_names] for name, labels in columns.items()}
    adata.obs = typed(pd.DataFrame(obs, index=adata.obs_names))
    adata.uns["geo"] = {name.removeprefix("dataset_"): value for name, value in attributes.items() if value}
    return adata


def subset_design(adata: AnnData, given: Mapping[str, Any]) -> dict[str, Any]:
    """What the subsets add to the design that is `given`. Samples that were treated differently are kept apart."""
    obs = adata.obs
    design = {"time": "time"} | ({"subject": "individual"} if "individual" in obs else {})
    apart = [
        name
        for name in obs.columns.difference(["title", *design.values(), *design_columns(given)])
        if (_varies(obs, name, list(design.values())) and "subject" in design)
        or (_varies(obs, name, ["time"]) and name not in _INCIDENTAL)
    ]
    if apart and "group" not in given:
        design["group"] = " x ".join(apart)
        obs[design["group"]] = obs[apart].map(str).agg(", ".join, axis=1)
    return {**design, **given}


def _varies(obs: pd.DataFrame, column: str, within: list[str]) -> bool:
    return bool((obs.groupby(within)[column].nunique() > 1).any())


def open_platform(text: TableSource) -> Table:
    """The table of a platform or of its annotation, which follows the same kind of preamble."""
    while (lines := text.peek(1)) and lines[0].strip()[:1] in "^!#":
        text.take()
    header = _header(text)
    text.stop_at("!platform_table_end")
    return Table(text, header, quoted=False)


def _header(text: TableSource) -> list[str]:
    return [name.strip() for name in "".join(text.take()).split("\t")]


def _preamble(text: TableSource) -> tuple[dict[str, str], dict[str, dict[str, str]], dict[str, str]]:
    """The data set's attributes; for each type of subset, each sample's label; and each sample's title."""
    attributes: dict[str, str] = {}
    entries: list[dict[str, str]] = []
    titles = {}
    while (lines := text.peek(1)) and lines[0].strip()[:1] in "^!#":
        name, _, value = (part.strip() for part in text.take()[0].partition("="))
        key = name[1:].lower()
        if name.lower() in ("^series", "^platform", "^sample", "^annotation") and not attributes:
            raise TsbridgeError(
                f"{text.name} is a SOFT file of a {key}, not of a data set (GDS). "
                "For a series, download its series matrix file."
            )
        if name.lower() == "^subset":
            entries.append({})
        elif key.startswith("subset_") and entries:
            entries[-1][key.removeprefix("subset_")] = value
        elif key.startswith("dataset_"):
            attributes[key] = value
        elif name.startswith("#GSM"):
            titles[name[1:]] = value.removeprefix(f"Value for {name[1:]}:").partition("; src:")[0].strip()
    subsets: dict[str, dict[str, str]] = {}
    for entry in entries:
        labels = subsets.setdefault(entry.get("type", "other").lower(), {})
        labels.update(
            dict.fromkeys(re.findall(r"GSM\d+", entry.get("sample_id", "")), entry.get("description", ""))
        )
    return attributes, subsets, titles
