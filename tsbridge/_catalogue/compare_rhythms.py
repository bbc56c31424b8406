"""`compare_groups(period=)`, which a run keeps beside the comparison of free courses."""

from ._method import Method, Result, among_groups, showing
from .rhythm import COSINOR

_EFFECT = "amplitude_change"


def _sentence(result: Result) -> str:
    return (
        f"Rhythms were compared ({result.direction}) by testing whether the groups depart from a shared course "
        f"by a cosine with a period of {result.period} (Cornelissen 2014)."
    )


def _summary(result: Result) -> list[str]:
    return [
        f"{result.count('padj'):,} differ in rhythm (padj <= {result.level:g})",
        f"{result.direction}: {result.count('padj_level'):,} differ in level (padj_level <= {result.level:g})",
    ]


METHOD = Method(
    _sentence,
    COSINOR,
    summary=_summary,
    columns=lambda result: (
        showing(_EFFECT, "phase_shift", "padj", "padj_level")(result) | {"padj": among_groups(result)}
    ),
    title="the comparison of rhythms",
    question="rhythms",
    claim=lambda _: "differ in rhythm",
    size="max_change",  # a rhythm that has only shifted is no small difference
    effect=_EFFECT,
    effect_label=lambda _: "change in amplitude, {value}",
    has_cosines=True,
    has_differences=True,
    needs="period",
    function="compare_groups",
    takes=("reference", "period"),
    feeds=("cluster", "enrich"),
)
