from ._method import Method, Result, showing

_COMPARISONS = {
    "first": "each time minus the first",
    "previous": "each time minus the one before",
    "groups": "each group minus {reference} at each time",
    "responses": "each group's change from the first time minus that of {reference}",
}


def _sentence(result: Result) -> str:
    compared = _COMPARISONS[result.params["compare"]].format(reference=result.params.get("reference"))
    against = f"a threshold of {result.min_change:g} (McCarthy and Smyth 2009)" if result.min_change else "zero"
    return (
        f"Log fold changes ({compared}) were estimated in one linear model and tested against {against}, "
        "with p-values adjusted within each comparison."
    )


def _verb(result: Result) -> str:
    return "differ" if "reference" in result.params else "change"


def _beyond(result: Result) -> str:
    return f" by more than {result.min_change:g}" if result.min_change else ""


def _summary(result: Result) -> list[str]:
    return [
        f"{result.count('padj'):,} {_verb(result)}{_beyond(result)} in some comparison (padj <= {result.level:g})"
    ]


METHOD = Method(
    _sentence,
    {
        "McCarthy and Smyth 2009": "Testing significance relative to a fold-change threshold is a TREAT. "
        "Bioinformatics 25:765-771."
    },
    summary=_summary,
    columns=showing("logfc", "lower", "upper", "padj"),
    title="the fold changes",
    question="fold",
    claim=lambda result: _verb(result) + _beyond(result),
    size="logfc",
    effect_label=lambda _: "{change}",
    has_comparisons=True,
    flips=lambda result: result.flips_subjects,
    default="always",
    takes=("min_change", "reference", "compare"),
    feeds=("enrich",),
)
