"""A user's formula and the terms or contrast to test, as a model whose last term is the hypothesis."""

import builtins
import keyword
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from formulaic import ModelSpec, model_matrix
from formulaic.errors import FormulaicError
from formulaic.transforms import TRANSFORMS
from formulaic.utils.constraints import LinearConstraints
from scipy import linalg

from tsbridge._errors import NotApplicableError, TsbridgeError, choices_hint, listing
from tsbridge._types import Floats
from tsbridge.curves.spline import natural_spline

from .algebra import independent_columns

Tested = str | Sequence[str] | Mapping[str, float] | None
_FROM_R = {
    **{name: getattr(np, name) for name in ("sqrt", "log1p", "sin", "cos", "pi")},
    "TRUE": True,
    "FALSE": False,
    "c": lambda *items: list(items),
    "ns": lambda x, df: natural_spline(np.asarray(x, dtype=np.float64), df),
    "relevel": lambda x, ref: TRANSFORMS["C"](x, TRANSFORMS["Treatment"](ref)),
}
_R_SYNTAX = re.compile(
    r"""`[^`]*` | '[^']*' | "[^"]*" | \[[^]]*\] | (?P<r>\^|splines::|(?<![\w.])(?:as\.)?factor\()""", re.VERBOSE
)
_TOKEN = re.compile(
    r"""`(?P<quoted>[^`]+)` | \bQ\(\s*(?P<mark>['"])(?P<in_q>.+?)(?P=mark) | '[^']*' | "[^"]*"
    | (?<![\w.]) (?P<plain>[^\W\d][\w.]*) (?P<call>\s*(?:\(|=(?!=)))?""",
    re.VERBOSE,
)
"""A quoted column, other text, or a name. That of a function or of its argument is followed by `call`."""


def read_formula(formula: str, available: Collection[str]) -> tuple[str, list[str]]:
    """The formula as formulaic needs it, and the columns that it reads.

    formulaic's own list cuts a name at its first dot, and misses what is inside `poly()` or `bs()`.
    """
    if not isinstance(formula, str) or formula.rpartition("~")[0].strip():
        raise TsbridgeError(
            f"formula={formula!r} must be text with nothing before '~', as in '~ genotype * C(time)'."
        )
    columns = set()

    def note(token: re.Match[str]) -> str:
        name, plain = token["quoted"] or token["in_q"], token["plain"]
        if plain in available and not token["call"]:
            columns.add(plain)
            return f"`{plain}`" if "." in plain else plain
        if plain:
            root, dot, _ = plain.partition(".")
            if dot and root in available:  # one of its attributes
                name = root
            elif not (token["call"] or root in (*TRANSFORMS, *_FROM_R, *keyword.kwlist, *dir(builtins))):
                name = plain
        if name and name not in available:
            hint = choices_hint(name, available, "Its columns are")
            raise TsbridgeError(f"The formula names {name!r}, which is not a column of .obs.{hint}")
        columns.update([name] if name else [])
        return token[0]

    return _TOKEN.sub(note, _from_r(formula)), sorted(columns)


@dataclass(frozen=True)
class FormulaDesign:
    names: list[str]
    matrix: Floats
    spec: ModelSpec

    @classmethod
    def of(cls, formula: str, samples: pd.DataFrame) -> Self:
        try:
            matrix = model_matrix(formula, samples, context=_FROM_R, na_action="raise")
        except (FormulaicError, SyntaxError, ValueError, TypeError) as error:
            raise TsbridgeError(f"Cannot build the formula {formula!r}: {_first_line(error)}") from None
        values = matrix.to_numpy(dtype=np.float64)
        if not (values.size and np.isfinite(values).all()):
            raise TsbridgeError(f"The formula {formula!r} must give at least one column, and only finite values.")
        return cls([name.replace("`", "") for name in matrix.columns], values, matrix.model_spec)

    def split(self, test: Tested, covariates: Floats) -> tuple[dict[str, Floats], list[str]]:
        """The terms "nuisance" and "tested", and what each tested column's coefficient means."""
        rows, meanings, is_contrast = self._constraints(test)
        tested, rest = self.matrix @ np.linalg.pinv(rows), self.matrix @ linalg.null_space(rows)
        if not is_contrast:  # the same spans, without rounding
            tested, rest = self.matrix[:, rows.argmax(axis=1)], self.matrix[:, ~rows.any(axis=0)]
        nuisance = np.column_stack([rest, covariates])
        rank = len(independent_columns(tested, nuisance))
        if rank < (np.linalg.matrix_rank(rows) if is_contrast else 1):
            raise NotApplicableError(
                f"{listing(meanings)} cannot be estimated: {self._cause(rows, tested, covariates)}."
            )
        return {"nuisance": nuisance, "tested": tested}, meanings

    def _constraints(self, test: Tested) -> tuple[Floats, list[str], bool]:
        terms = {term: columns for term, columns in self.spec.term_slices.items() if str(term) != "1"}
        if test is None and len(terms) == 1:
            test = str(next(iter(terms)))
        choices = f"The terms are {listing(terms, most=30)}, and the coefficients {listing(self.names, most=40)}."
        if not test:
            raise TsbridgeError(f"Say what to test with test=. {choices}")
        if isinstance(test, Mapping):
            test = " + ".join(f"({_in_full(weight)}) * {name}" for name, weight in test.items())
        wanted = [_from_r(str(part)) for part in ([test] if isinstance(test, str) else test)]
        named = {_factors(str(term)): columns for term, columns in terms.items()}
        found = [named.get(_factors(part)) for part in wanted]
        if None not in found:
            columns = np.unique(np.r_[tuple(found)])
            return np.eye(len(self.names))[columns], [self.names[column] for column in columns] or wanted, False
        names = sorted(self.names, key=len, reverse=True)
        coefficient = "|".join("(" + " ?".join(map(re.escape, name.split(" "))) + ")" for name in names)
        quoted = re.sub(
            rf"(?<![\w.])(?:{coefficient})(?!\w)",
            lambda match: f"`{match[0] if match[0] in names else names[(match.lastindex or 0) - 1]}`",
            ", ".join(wanted).replace("`", ""),
        )
        try:
            constraints = LinearConstraints.from_spec(quoted, self.names)
        except (FormulaicError, KeyError, ValueError, RuntimeError, SyntaxError, TypeError):
            raise TsbridgeError(
                f"test={test!r} is neither a term nor a contrast of coefficients. {choices}"
            ) from None
        if constraints.constraint_values.any() or not constraints.constraint_matrix.any(axis=1).all():
            raise TsbridgeError(f"test={test!r} must compare coefficients with each other or with 0.")
        return np.asarray(constraints.constraint_matrix, dtype=np.float64), wanted, True

    def _cause(self, rows: Floats, tested: Floats, covariates: Floats) -> str:
        used = np.count_nonzero(rows, axis=0) > 0
        if empty := [self.names[at] for at in np.flatnonzero(used & ~self.matrix.any(axis=0))]:
            return f"no sample has the combination {listing(empty)}"
        others = {
            repr(str(term)): self.matrix[:, own][:, ~used[own]] for term, own in self.spec.term_slices.items()
        }
        others["the covariates"] = covariates
        whole, constant = np.column_stack(list(others.values())), others.pop("'1'", np.empty((len(tested), 0)))
        if not len(independent_columns(tested, constant)):
            return "it is the same in every sample"
        rank = len(independent_columns(tested, whole))
        needed = [
            name
            for name in others
            if len(
                independent_columns(
                    tested, np.column_stack([constant, *(x for n, x in others.items() if n != name)])
                )
            )
            > rank
        ]
        return f"it is confounded with {' and '.join(needed or others)}"


def _from_r(text: str) -> str:
    """In Python, `I(time^2)` would be a bitwise operation. Quoted text and levels in brackets stay."""
    return _R_SYNTAX.sub(lambda m: {"^": "**", "splines::": ""}.get(m[0], "C(") if m["r"] else m[0], text)


def _factors(term: str) -> tuple[str, ...]:
    return tuple(sorted(re.sub(r"[\s`]", "", term).replace('"', "'").split(":")))


def _in_full(weight: object) -> str:
    """formulaic cannot read an exponent."""
    return np.format_float_positional(weight, trim="0") if isinstance(weight, float) else str(weight)


def _first_line(error: Exception) -> str:
    return str(error).strip().splitlines()[0]
