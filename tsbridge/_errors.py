"""How tsbridge reports trouble."""

import difflib
import inspect
import warnings
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

_PACKAGE = str(Path(__file__).parent / "_")[:-1]


class TsbridgeError(ValueError):
    """Input that tsbridge cannot use. The message names the cause."""


class NotApplicableError(TsbridgeError):
    """The data is sound, but its design cannot support this method."""


class StaleResultError(TsbridgeError):
    """A stored result was computed from samples, a design or values that have changed since."""


class TsbridgeWarning(UserWarning):
    """Something that a user should know about a result."""


def warn(message: str) -> None:
    """Warn at the user's line, however deep in the package the cause is."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TsbridgeWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, quoted, for a message."""
    names = [repr(str(item)) for item in items]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def close_matches(name: object, known: Iterable[object]) -> str:
    """A sentence that suggests near misses, or nothing."""
    by_folded = {str(item).casefold(): item for item in known}
    near = difflib.get_close_matches(str(name).casefold(), by_folded)
    return f" Did you mean {listing(by_folded[match] for match in near)}?" if near else ""


def choices_hint(name: object, known: Collection[object], intro: str = "The choices are") -> str:
    """A sentence that suggests near misses, or else lists what there is."""
    return close_matches(name, known) or f" {intro}: {listing(known, most=60) or 'none'}."


def require_group(group: object, groups: Iterable[str | None]) -> None:
    """None stands for all groups."""
    known = [name for name in dict.fromkeys(groups) if name is not None]
    if group is not None and str(group) not in known:
        raise TsbridgeError(f"There is no group {group!r}. The groups are: {listing(known, most=20) or 'none'}.")


def require_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise TsbridgeError(f"{name}={value!r} is not one of {', '.join(map(repr, choices))}.")


def require_level(name: str, value: float) -> None:
    if not (isinstance(value, int | float) and 0 < value <= 1):
        raise TsbridgeError(f"{name}={value!r} must be a number above 0 and at most 1.")
