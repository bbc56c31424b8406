"""The page: its templates, its script and style, and as many genes as fit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from jinja2.utils import htmlsafe_json_dumps

from tsbridge._adata.cell_types import CellTypes
from tsbridge._adata.colours import DIRECTIONS
from tsbridge._errors import TsbridgeError

from ._analysis import Analysis
from ._cell_types import overviews
from ._findings import answers, attention
from ._genes import gene_rows, known_names, pack_genes
from ._methods import describe_methods
from ._packing import Rows, share
from ._pathways import pack_sets, pack_terms, pathways_of
from ._samples import pack_quality, pack_samples, sample_counts
from ._study import describe_design, in_brief
from ._tallies import tallies

MOST_BYTES = 24_500_000
_FOLDER = Path(__file__).with_name("page")
_ROOM_FOR_AN_ARRAY = " " * 200
"""What surrounds its rows."""


def render(title: str, analyses: Mapping[str, Analysis], types: CellTypes | None) -> str:
    tables: list[Rows] = []
    context = {
        "title": title,
        "studies": [_study(name, own, tables) for name, own in analyses.items()],
        "cell_types": types and _cell_types(types, analyses),
        "style": _joined("style/*.css"),
        "script": _joined("script/*.js"),
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["count"] = lambda number: f"{number:,.0f}"
    template = environment.get_template("report.html")

    def page(names: list[str] | None, pack: Any) -> str:
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False, "default": pack}
        return template.render(context, shared={"colours": DIRECTIONS, "names": names})

    room, names = MOST_BYTES - len(page(None, lambda _: _ROOM_FOR_AN_ARRAY).encode()), None
    if room <= 0:
        raise TsbridgeError("These results do not fit in a page of 25 MB. Report on fewer cell types or keys.")
    if sum(own.cost.sum() for own in tables) > room:
        names = _every_name(analyses, room / 5)
        room -= len(htmlsafe_json_dumps(names))
    share(tables, room)
    return page(names, lambda later: later())


def _study(name: str, analysis: Analysis, tables: list[Rows]) -> dict[str, Any]:
    """What the templates and the script show of one cell type. Its rows join the `tables`."""
    genes, pathways = gene_rows(analysis), pathways_of(analysis)
    sets = [] if pathways is None else [pack_sets(pathways, analysis, genes)]
    terms = [pack_terms(analysis, key, genes) for key, own in analysis.results.items() if own[0].method.has_terms]
    tables += [genes, *(rows for rows, _ in [*sets, *terms])]
    return {
        "name": name,
        "rows": analysis.units.rows,
        "is_log2": analysis.units.is_log2,
        "brief": in_brief(analysis),
        "attention": attention(analysis),
        "answers": answers(analysis),
        "set_answers": [] if pathways is None else [own for own in answers(pathways) if not own.is_table],
        "design": describe_design(analysis.adata),
        "visits": sample_counts(analysis),
        "tallies": list(tallies(analysis)),
        "methods": describe_methods(analysis, pathways),
        "data": {
            **pack_samples(analysis),
            "quality": pack_quality(analysis),
            "genes": pack_genes(analysis, genes),
            "sets": sets[0][1] if sets else None,
            "terms": [packed for _, packed in terms],
        },
    }


def _cell_types(types: CellTypes, analyses: Mapping[str, Analysis]) -> dict[str, Any]:
    unshown = {name: "It has none of these results." for name in types.analysed if name not in analyses}
    return {"overviews": list(overviews(analyses)), "left_out": types.left_out | unshown}


def _every_name(analyses: Mapping[str, Analysis], room: float) -> list[str] | None:
    """So that search can tell a gene that did not fit from one that the study lacks."""
    parts = (part for own in analyses.values() for part in (own.adata.var_names.tolist(), known_names(own) or []))
    names = list(dict.fromkeys(str(name) for part in parts for name in part))
    return names if len(htmlsafe_json_dumps(names)) <= room else None


def _joined(pattern: str) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(_FOLDER.glob(pattern)))
