"""One call from the R package. `request.rds` holds the user's object; `reply.rds` gets what changed in it."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from tsbridge import pp
from tsbridge._adata.normalization.plan import holds_result
from tsbridge._adata.record import read_record
from tsbridge._errors import TsbridgeError
from tsbridge._types import Ints
from tsbridge._workflow import check_request, run
from tsbridge.io.design import design_columns, given_design, settle_design
from tsbridge.io.samples import Samples
from tsbridge.r.arrays import NoPlaceError
from tsbridge.r.containers import Items, Parts, take_apart
from tsbridge.r.from_r import column_from_r, is_table, table_from_r
from tsbridge.r.objects import Kind, RObject, characters, named_list
from tsbridge.r.serialize import serialize
from tsbridge.r.slots import (
    X_NAME,
    assays_to_r,
    axis_to_r,
    metadata_to_r,
    named_layers,
    to_anndata,
    warn_of_lost,
    x_name,
)
from tsbridge.r.unserialize import unserialize


def serve(folder: Path) -> None:
    """Errors and warnings go into the reply, for R to raise."""
    with (folder / "request.rds").open("rb") as file, warnings.catch_warnings(record=True) as caught:
        try:
            reply = _analyse(unserialize(file).items())
        except (TsbridgeError, OSError) as error:
            reply = {"error": characters([str(error)])}
        except Exception as error:  # an option of the wrong type, say: R users must see it too
            reply = {"error": characters([f"{type(error).__name__}: {error}"])}
    reply["warnings"] = characters(str(warning.message) for warning in caught)
    with (folder / "reply.rds").open("wb") as file:
        file.writelines(serialize(named_list(reply)))


def _analyse(request: Items) -> Items:
    design, options = given_design(_option(request["design"])), _option(request["options"])
    assay, scale = options.pop("assay"), options.pop("scale")
    check_request([], options["params"])
    parts = take_apart(request["x"])
    adata = to_anndata(parts)
    source = x_name(adata)
    before = _contents(adata, source)
    rows = None if request["samples"] is None else _join_samples(adata, request["samples"], parts)
    _require_usable(design, parts)
    settle_design(adata, design, None, None, rows)
    normalize = {"scale": scale, "layer": assay, **options["params"].pop("normalize", {})}
    if normalize["layer"] is None:
        _require_fresh(adata, source, next(iter(parts.assays)))
    if not read_record(adata, "scale") or normalize not in [{"scale": "auto", "layer": a} for a in (None, source)]:
        source = _normalize(adata, source, normalize, options["n_jobs"])
    run(adata, **options)
    return _changes(before, _contents(adata, source), source)


def _option(obj: RObject | None) -> Any:
    """R has no scalars, and writes 2 for what Python calls an int. `I()` and `list()` keep one value a list."""
    if obj is None:
        return None
    if obj.kind == Kind.LIST and obj["class"] is None:
        if obj["names"] is None and obj.value:
            return list(map(_option, obj.value))
        return {name: _option(item) for name, item in obj.items().items()}
    try:
        value = table_from_r(obj, "option", []) if is_table(obj) else column_from_r(obj)
    except NoPlaceError as reason:
        raise TsbridgeError(f"An option cannot be of class '{reason}'.") from None
    if isinstance(value, pd.DataFrame):
        return value
    if len(value) != 1 or "AsIs" in obj.classes:
        return value.tolist()
    (scalar,) = value.tolist()
    return int(scalar) if isinstance(scalar, float) and scalar.is_integer() else scalar


def _join_samples(adata: AnnData, samples: RObject, parts: Parts) -> Ints:
    listed = Samples(table_from_r(samples, "samples", parts.lost), "samples")
    adata.obs = listed.join(adata.obs, "the matrix")
    warn_of_lost(parts, "the result")
    return listed.rows(adata.obs_names)


def _require_usable(design: Mapping[str, Any], parts: Parts) -> None:
    """What Python cannot hold stays in R's object, so it matters only if the design needs it."""
    for column in design_columns(design):
        for lost in parts.lost:
            if lost.startswith(f"{parts.labels[1]}${column} ("):
                raise TsbridgeError(f"The design cannot use {lost}. Give it one number or label for each sample.")


def _require_fresh(adata: AnnData, name_of_x: str, first_assay: str) -> None:
    """R users change `assay(x)`, which is the input, and would not expect a test of its earlier logarithm."""
    record = read_record(adata, "scale")
    if record.get("layer") == first_assay and not holds_result(adata, record):
        raise TsbridgeError(
            f"The assay {name_of_x!r} was made from {first_assay!r}, and one of them has changed since. Pass "
            f"assay = {first_assay!r} to normalise again, or assay = {name_of_x!r} to test it as it is."
        )


def _normalize(adata: AnnData, name_of_x: str, options: Items, n_jobs: int | None) -> str:
    """From an assay, which keeps its name and its values. Returns the name of the assay that X then is."""
    earlier = read_record(adata, "scale").get("layer")
    source = options["layer"] or earlier or name_of_x
    if earlier is None or source == name_of_x:
        adata.layers[name_of_x] = adata.X
    pp.normalize(adata, **{"n_jobs": n_jobs, **options, "layer": source})
    return x_name(adata) if "layer" in read_record(adata, "scale") else source


def _contents(adata: AnnData, name_of_x: str) -> dict[str, Items]:
    return {
        "assays": {name_of_x: adata.X, **named_layers(adata)},
        "metadata": {name: value for name, value in adata.uns.items() if name != X_NAME},
        "obs": dict(adata.obs.copy().items()),
        "var": dict(adata.var.copy().items()),
        "varm": dict(adata.varm),
    }


def _changes(before: dict[str, Items], after: dict[str, Items], name_of_x: str) -> Items:
    """New and changed entries by name, and NULL for those that are gone. All else stays as R has it."""
    new = {
        slot: {name: value for name, value in items.items() if not _same(before[slot].get(name), value)}
        for slot, items in after.items()
    }
    gone = {slot: dict.fromkeys(before[slot].keys() - after[slot].keys()) for slot in before}
    lost: list[str] = []
    genes = axis_to_r(new["var"], new["varm"], ".var", lost, taken=after["var"])
    changes = {
        "assays": gone["assays"] | assays_to_r(new["assays"], lost),
        "genes": gone["var"] | gone["varm"] | genes,
        "samples": gone["obs"] | axis_to_r(new["obs"], {}, ".obs", lost),
        "metadata": gone["metadata"] | metadata_to_r({**new["metadata"], X_NAME: name_of_x}, lost),
    }
    return {slot: named_list(items) for slot, items in changes.items()}


def _same(before: Any, after: Any) -> bool:
    return before is after or (isinstance(before, pd.Series | pd.DataFrame) and before.equals(after))
