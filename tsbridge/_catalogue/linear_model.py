from ._method import Method, Result, counting, showing


def _question(result: Result) -> str:
    return f"{result.params['test']} was tested in the linear model {result.params['formula']}"


METHOD = Method(
    lambda result: f"For each gene, {_question(result)}.",
    summary=lambda result: [*counting("significant")(result), _question(result)],
    columns=showing("logfc", "lower", "upper", "padj"),
    title="the linear model",
    question="model",
    claim=lambda result: f"show an effect of {result.params['test']}",
    size="logfc",
    effect_label=lambda columns: "{change}" if "logfc" in columns else "largest tested coefficient, {value}",
    has_times=False,
    named_by="test",
    flips=lambda result: result.flips_subjects,
    needs="formula",
    takes=("formula", "test"),
    feeds=("enrich",),
)
