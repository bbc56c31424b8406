"""The form of a method's declaration."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from ._columns import COLUMNS, Column

if TYPE_CHECKING:
    import pandas as pd

QUESTIONS = {
    "model": "What does the custom model show?",
    "rhythm": "Which {rows} cycle?",
    "rhythms": "Which rhythms differ between groups?",
    "groups": "Which {rows} differ between groups?",
    "change": "Which {rows} change over time?",
    "fold": "What is the change at each time?",
    "quality": "Are the {rows} measured well?",
}
"""In the order in which findings are given. Those that no default run answers were asked for, and lead."""


@dataclass(frozen=True)
class Result:
    """One group's stored result, as a declaration sees it."""

    method: "Method"
    params: Mapping[str, Any]
    info: Mapping[str, Any]
    table: "pd.DataFrame"
    fit: "pd.DataFrame | None"
    baseline: str | None
    flips_subjects: bool
    """Whether a test that always flips subjects had any to flip."""
    source: str = ""
    """The title of the method whose result this one worked on."""
    time_unit: str | None = None

    @property
    def level(self) -> float:
        return self.method.level(self.params)

    @property
    def min_change(self) -> float:
        return float(self.params.get("min_change", 0))

    @property
    def period(self) -> str:
        return f"{self.params['period']:g} {self.time_unit or 'units of time'}"

    @property
    def direction(self) -> str:
        """Of a comparison of groups."""
        return direction(self.listed("groups"), self.params["reference"])

    def count(self, column: str) -> int:
        return int((self.table[column] <= self.level).sum())

    def listed(self, name: str) -> list[Any]:
        """An entry of `info`. R has no scalars, so a list of one may come back as its item."""
        value = self.info.get(name, [])
        return [value] if isinstance(value, str | int | float) else list(value)


def counting(word: str) -> Callable[[Result], list[str]]:
    return lambda result: [f"{result.count('padj'):,} {word} (padj <= {result.level:g})"]


def showing(*names: str) -> Callable[[Result], dict[str, Column]]:
    return lambda _: {name: COLUMNS.get(name, Column(name.replace("_", " "))) for name in names}


def direction(groups: Sequence[str], reference: str) -> str:
    return f"{groups[0] if len(groups) == 1 else 'each group'} minus {reference}"


def among_groups(result: Result) -> Column:
    """The adjusted p-value of a comparison of groups."""
    padj = COLUMNS["padj"]
    if len(result.listed("groups")) == 1:
        return padj
    return Column("adj. p, any group", f"{padj.meaning} It is of one test among all the groups.", "p")


def gene_sets(record: Mapping[str, Any]) -> str:
    """To begin a sentence, with their number and their source where those were recorded."""
    count = f"The {int(record['n_sets']):,} gene sets" if "n_sets" in record else "Gene sets"
    return f"{count} of {record['source']}" if "source" in record else count


def of_size(result: Result) -> str:
    """For the sentence of a method that works on a list of genes."""
    size = result.min_change
    return f" Genes that changed by less than {size:g} were left out of these lists." if size else ""


@dataclass(frozen=True)
class Method:
    sentence: Callable[[Result], str]
    """For the methods section of a paper."""
    references: Mapping[str, str] = field(default_factory=dict)
    """The works, by the words that cite them."""
    summary: Callable[[Result], list[str]] = field(default=counting("significant"))
    """What was found, then any lines of detail."""
    columns: Callable[[Result], Mapping[str, Column]] = field(default=showing("padj"))
    """Those that the report shows. One that a result lacks is passed over."""
    title: str = ""
    """Its name in a sentence, such as "the growth curves"."""
    question: str = "change"
    """The one of `QUESTIONS` that it answers. Work on another result answers that result's."""
    claim: Callable[[Result], str] = lambda _: "change over time"
    """What its significant genes do."""

    role: Literal["change", "check", "derived"] = "change"
    """A test of change, a test of the data's quality, or work on another result."""
    label: str | None = None
    """The column that sorts genes into lists."""
    evidence: str = ""
    """The ending of the `pval` and `padj` that lead."""
    second_evidence: str | None = None
    """A p-value that can earn a gene its label without them."""
    level_option: str | None = "alpha"
    """The option that holds its significance level. Without one, that is 0.05."""
    size: str | None = None
    """The column with the size of a gene's change, which `min_change` is held against. Without one, that is
    taken from the means."""
    effect: str | None = None
    """The column that a volcano draws, if that is not the size."""
    effect_label: Callable[[Container[str]], str] = lambda _: "largest {change}"
    """The axis of its volcano, given the result's columns. It may name the unit of a `change` or a `value`."""
    adjustment: Callable[[Mapping[str, Any]], str | None] = lambda _: "bh"
    flips: Callable[[Result], bool] = lambda result: bool(result.info.get("subjects_differ"))
    """Whether its p-values came from flipping subjects."""
    has_curves: bool = False
    has_cosines: bool = False
    has_differences: bool = False
    """Whether it describes each group minus the reference, and not each group's course."""
    has_comparisons: bool = False
    """Whether it has a row for each gene and comparison."""
    has_times: bool = True
    """Whether it says when a gene changes."""
    has_terms: bool = False
    """Whether its rows are gene sets."""
    opens: bool = False
    """Whether the report and the figures show it first."""

    default: Literal["always", "groups"] | None = None
    """When it is part of the default run."""
    stands_in_for: str | None = None
    """It joins the default run if the design does not allow that method."""
    needs: str | None = None
    """An option with which it joins any run."""
    function: str | None = None
    """Its function in `tl`, if that has another name."""
    takes: tuple[str, ...] = ()
    """Its options that are also those of the whole run, or flags of the command line."""
    feeds: tuple[str, ...] = ()
    """The methods that a run may apply to its result."""
    for_sets: bool = True
    """Whether a run applies it to the scores of gene sets too."""
    key: str = "{method}"
    """The default name of its result."""
    named_by: str = ""
    """The option that says what was tested, where no group does."""

    @property
    def is_signed(self) -> bool:
        """Whether its effect can be up or down, as an amplitude cannot."""
        return COLUMNS[self.effect or self.size or "max_change"].unit == "change"

    def level(self, params: Mapping[str, Any]) -> float:
        return float(params.get(self.level_option or "", 0.05))
