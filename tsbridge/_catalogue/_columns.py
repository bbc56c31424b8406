"""The columns of results, in words for a reader who has not seen the manual."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Column:
    heading: str
    meaning: str = ""
    unit: Literal["change", "size", "level", "time", "phase", "shift", "p"] | None = None
    """A change has a sign and a size has none. A level is on the values' own scale."""
    sides: tuple[str, str] = ("higher", "lower")
    """What a group is, where its difference is positive and negative."""


_LOWER = "The lower end of the confidence interval."
_UPPER = "The upper end of the confidence interval."

COLUMNS = {
    "pval": Column("p", "The p-value, not adjusted for the number of tests.", "p"),
    "padj": Column(
        "adjusted p",
        "The p-value, adjusted for the number of tests. Among all calls at 0.05 or less, about 5% are false.",
        "p",
    ),
    "padj_level": Column("adj. p, level", "The adjusted p-value for a constant offset between the groups.", "p"),
    "shape": Column("shape", "Whether the change lasts, returns or goes both ways."),
    "max_change": Column("largest change", "The largest change from the first time, with its sign.", "change"),
    "peak_time": Column("peak", "The time at which the change is largest.", "time"),
    "onset_time": Column("onset", "The first time at which the change is clear.", "time"),
    "logfc": Column("change", "The estimated difference between the two things compared.", "change"),
    "lower": Column("lower", _LOWER, "change"),
    "upper": Column("upper", _UPPER, "change"),
    "amplitude": Column("amplitude", "Half the distance from the rhythm's trough to its peak.", "size"),
    "phase": Column("phase", "The time of the rhythm's peak.", "phase"),
    "phase_lower": Column("earliest", "The start of the phase's confidence interval, if it has one.", "phase"),
    "phase_upper": Column("latest", "The end of that interval, which may run past the period.", "phase"),
    "amplitude_change": Column(
        "change in amplitude", "The group's amplitude minus the reference's.", "change", ("stronger", "weaker")
    ),
    "phase_shift": Column(
        "phase shift", "How much later the group peaks. It means little if either rhythm is weak.", "shift"
    ),
    "mesor": Column("mesor", "The level about which the rhythm swings.", "level"),
    "pattern": Column("pattern", "The form of the parabola that fits."),
    "profile": Column("profile", "The order of the means that fits best."),
    "cluster": Column("cluster", "The set of similar courses to which this one belongs."),
    "reliability": Column("reliability", "The share of resampled studies that give the same label."),
    "score": Column("agreement", "The lowest correlation between mean courses that each leave out a replicate."),
    "switch": Column(
        "switch", "Wholly missing at some times and present at the others: it turns on, off or both."
    ),
}

SHAPES = {
    "flat": "not significant",
    "up": "goes up and stays",
    "down": "goes down and stays",
    "peak": "goes up, then returns",
    "trough": "goes down, then returns",
    "biphasic": "goes both ways",
}
