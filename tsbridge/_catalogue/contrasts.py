from ._method import Method, Result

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


def _summary(result: Result) -> list[str]:
    size = f"by more than {result.min_change:g} " if result.min_change else ""
    word = "differ" if "reference" in result.params else "change"
    lines = [f"{result.count('padj'):,} {word} {size}overall (padj <= {result.level:g})"]
    if result.fit is not None:
        lines.append("each comparison has its own padj:")
        for at, name in enumerate(result.listed("contrasts")):
            found = result.fit[f"logfc_{at}"][result.fit[f"padj_{at}"] <= result.level]
            lines.append(f"{name}: {(found > 0).sum():,} up, {(found < 0).sum():,} down")
    return lines


METHOD = Method(
    _sentence,
    {
        "McCarthy and Smyth 2009": "Testing significance relative to a fold-change threshold is a TREAT. "
        "Bioinformatics 25:765-771."
    },
    summary=_summary,
    size="logfc",
    flips=lambda result: result.flips_subjects,
    default="always",
    takes=("min_change", "reference", "compare"),
    feeds=("enrich",),
)
