"""An analysis in a few lines, for the terminal: the findings, the study, then each result."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from anndata import AnnData

from tsbridge._adata.cell_types import CellTypes, Study
from tsbridge._adata.slots import stored_keys, why_stale

from ._analysis import Analysis
from ._findings import Answer, answers, attention, skipped
from ._pathways import pathways_of
from ._study import describe_design, describe_weights
from ._tallies import tallies

WIDTH = 110
MOST_COMPARISONS = 40


def summary_text(study: Study, keys: Sequence[str]) -> str:
    blocks = _cell_types(CellTypes.of(study), keys) if isinstance(study, Mapping) else _one_study(study, keys)
    # Not every terminal can encode the sign.
    return "\n\n".join(filter(None, map("\n".join, blocks))).replace("≤", "<=")


def _one_study(adata: AnnData, keys: Sequence[str]) -> Iterator[Iterable[str]]:
    analysis, stale = _current(adata, keys)
    yield from map(_answer, answers(analysis))
    if (pathways := pathways_of(analysis)) is not None:
        yield from (_answer(answer) for answer in answers(pathways) if not answer.is_table)
    yield (f"{name:<15}{text}" for name, text in (describe_design(adata) | describe_weights(analysis)).items())
    yield _results(analysis, stale)


def _cell_types(types: CellTypes, keys: Sequence[str]) -> Iterator[Iterable[str]]:
    analyses = {name: _current(own, keys) for name, own in types.analysed.items()}
    width = max(map(len, [*analyses, *types.left_out])) + 2
    questions: dict[str, list[str]] = {}
    for name, (analysis, _) in analyses.items():
        pathways = pathways_of(analysis)
        found = [*answers(analysis), *(answers(pathways) if pathways else [])]
        for answer in (own for own in found if not own.is_table):
            lines = questions.setdefault(f"{answer.question} ({answer.rule}, within each {types.by})", [])
            for own in answer.findings:
                genes = f": {', '.join(label for _, label, _ in own.named)}" if own.named else ""
                lines.append(f"  {name:<{width}}{own.count:,} {own.claim}{genes}")
    yield from ([question, *lines] for question, lines in questions.items())
    if left_out := [f"  {name:<{width}}{reason}" for name, reason in types.left_out.items()]:
        yield ["Left out", *left_out]
    notes = [
        f"  {name:<{width}}{topic}: {text}"
        for name, (analysis, stale) in analyses.items()
        for topic, text in (
            attention(analysis) | {f"{key} is out of date": why for key, why in stale.items()}
        ).items()
    ]
    yield ["Needs attention", *notes] if notes else []


def _current(adata: AnnData, keys: Sequence[str]) -> tuple[Analysis, dict[str, str]]:
    """With the reasons of the results that are out of date."""
    reasons = {key: why_stale(adata, key) for key in keys if key in stored_keys(adata)}
    stale = {key: reason for key, reason in reasons.items() if reason}
    return Analysis.of(adata, [key for key in reasons if key not in stale]), stale


def _answer(answer: Answer) -> Iterator[str]:
    yield f"{answer.question} ({answer.rule})"
    if answer.is_table:
        for own in answer.findings[:MOST_COMPARISONS]:
            yield f"  {own.listing.name}: {own.up:,} up, {own.down:,} down"
        if len(answer.findings) > MOST_COMPARISONS:
            yield f"  and {len(answer.findings) - MOST_COMPARISONS:,} more, in the table"
        return
    for own in answer.findings:
        yield f"  {own.count:,} {own.claim}."
        yield from _wrapped(own.size, 4)
        if own.named:
            genes = ", ".join(f"{label} {size}".strip() for _, label, size in own.named)
            yield from _wrapped(
                f"Largest ({answer.unit}): {genes}" if own.listing.size else f"Strongest: {genes}", 4
            )


def _results(analysis: Analysis, stale: Mapping[str, str]) -> Iterator[str]:
    def named(key: str, group: str | None) -> str:
        return f"{key} [{group}]" if group else key

    rows = {named(tally.key, tally.group): tally for tally in tallies(analysis)}
    absent = {named(*own): f"skipped: {reason}" for own, reason in skipped(analysis).items()}
    absent |= {key: f"out of date: {reason}" for key, reason in stale.items()}
    width = max(map(len, [*rows, *absent]), default=0) + 2
    for name, tally in rows.items():
        yield f"{name:<{width}}{tally.tested} tested, {tally.found}"
        yield from (line for detail in tally.details for line in _wrapped(detail, width))
    yield from (f"{name:<{width}}{reason}" for name, reason in absent.items())


def _wrapped(text: str, indent: int) -> list[str]:
    return textwrap.wrap(text, indent + WIDTH - 10, initial_indent=" " * indent, subsequent_indent=" " * indent)
