from ._method import Method, Result, counting, showing

COSINOR = {
    "Cornelissen 2014": "Cosinor-based rhythmometry. Theor Biol Med Model 11:16. doi:10.1186/1742-4682-11-16"
}


def _sentence(result: Result) -> str:
    return (
        f"Rhythms were found by fitting a cosine with a period of {result.period} and testing its "
        "amplitude (Cornelissen 2014)."
    )


METHOD = Method(
    _sentence,
    COSINOR,
    summary=counting("cycle"),
    columns=showing("amplitude", "phase", "phase_lower", "phase_upper", "mesor", "padj"),
    title="the test of rhythms",
    question="rhythm",
    claim=lambda result: f"cycle with a period of {result.period}",
    size="amplitude",
    effect_label=lambda _: "amplitude, {value}",
    has_cosines=True,
    needs="period",
    takes=("period",),
    feeds=("cluster", "enrich"),
)
