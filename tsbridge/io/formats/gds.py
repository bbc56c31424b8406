"""GEO's curated data sets (GDS) in SOFT format, in the old dialect and the new."""

import re

import pandas as pd
from anndata import AnnData

from tsbridge._adata.courses import declare_design
from tsbridge._errors import TsbridgeError, listing, warn
from tsbridge.io.tables.cells import typed
from tsbridge.io.tables.table import Table
from tsbridge.io.tables.text import Text

from .wide import read_matrix


def read_gds(text: Text) -> AnnData:
    attributes, subsets, titles = _preamble(text)
    header = [name.strip() for name in "".join(text.take()).split("\t")]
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


def declare_subsets(adata: AnnData, where: str, group: str | None) -> None:
    """The time and individual subsets as the design. `group` is what the caller will add to it."""
    obs = adata.obs
    if "time" not in obs:
        return
    design = {"time": "time"} | ({"subject": "individual"} if "individual" in obs else {})
    others = obs.columns.difference(["title", *design.values()])
    at_one_visit = [name for name in others if _varies(obs, name, list(design.values()))]
    if group is None and at_one_visit and "subject" in design:
        # Left alone, an individual's treated and untreated samples would be averaged as technical replicates.
        group = " x ".join(at_one_visit)
        obs[group] = obs[at_one_visit].map(str).agg(", ".join, axis=1)
    try:
        declare_design(adata, **design, group=group if group in obs else None)
    except TsbridgeError as error:
        warn(f"{where}: no design is declared, because its subsets do not give one. {error}")
        return
    if group is None and (pooled := [name for name in others if _varies(obs, name, ["time"])]):
        warn(f"{where}: samples also differ in {listing(pooled)}. To analyse them apart, pass group=.")


def _varies(obs: pd.DataFrame, column: str, within: list[str]) -> bool:
    return bool((obs.groupby(within)[column].nunique() > 1).any())


def _preamble(text: Text) -> tuple[dict[str, str], dict[str, dict[str, str]], dict[str, str]]:
    """The data set's attributes; for each type of subset, each sample's label; and each sample's title."""
    attributes: dict[str, str] = {}
    entries: list[dict[str, str]] = []
    titles = {}
    while (lines := text.peek(1)) and lines[0].strip()[:1] in "^!#":
        name, _, value = (part.strip() for part in text.take()[0].partition("="))
        key = name[1:].lower()
        if name.lower() in ("^series", "^platform", "^sample", "^annotation"):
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
