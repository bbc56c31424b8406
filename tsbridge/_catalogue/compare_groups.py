from ._method import Method, Result, direction, showing


def _direction(result: Result) -> str:
    return direction(result.listed("groups"), result.params["reference"])


def _sentence(result: Result) -> str:
    tests = "the group-by-time interaction, and a constant offset"
    if result.baseline is not None:
        tests = "any departure from one another after the shared baseline, and a constant offset after it"
    elif "padj_any" in result.table:
        tests = f"any difference and its two parts: {tests}"
    return f"Groups were compared ({_direction(result)}) by testing {tests}."


def _summary(result: Result) -> list[str]:
    def found(column: str, words: str) -> str:
        return f"{result.count(column):,} {words} ({column} <= {result.level:g})"

    level = found("padj_level", "differ in level")
    if result.baseline is not None:
        lead = "padj_any" if "padj_any" in result.table else "padj"
        return [found(lead, "differ after the shared baseline"), f"{_direction(result)}: {level}"]
    course = found("padj", "differ in course, group x time")
    if "padj_any" not in result.table:
        return [course, f"{_direction(result)}: {level}"]
    return [found("padj_any", "differ"), f"{course}; {level}"]


def _columns(result: Result) -> dict[str, str]:
    columns = showing("shape", "padj_any", "max_change", "peak_time", "onset_time")(result)
    if result.baseline is None:
        columns["padj"] = "padj group x time"
    elif "padj_any" not in result.table:
        columns["padj"] = "padj any"
    return columns | {"padj_level": "padj level"}


METHOD = Method(
    _sentence,
    summary=_summary,
    columns=_columns,
    label="shape",
    evidence="_any",
    size="max_change",
    has_differences=True,
    default="groups",
    takes=("reference",),
    feeds=("cluster", "reliability", "enrich"),
)
