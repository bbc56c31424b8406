"""The steps that a run can take, and whether the methods and options asked for fit them."""

import inspect
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from tsbridge import pp, tl
from tsbridge._catalogue import CHOICES, METHODS, function_of
from tsbridge._errors import TsbridgeError, choices_hint

OptionsByStep = Mapping[str, Mapping[str, Any]]
_PREPARING = ("normalize", "score_gene_sets")


def check_request(methods: Sequence[str], params: OptionsByStep, **for_all: object) -> None:
    """Refuse unknown methods and options, which needs no data. Options `for_all` steps may be None."""
    for method in methods:
        _require_known("method", method, CHOICES)
    if not isinstance(params, Mapping) or not all(isinstance(options, Mapping) for options in params.values()):
        raise TsbridgeError('Options go under the name of their method, as in {"quadratic": {"alpha0": 0.01}}.')
    for step, options in params.items():
        _require_known("step", step, (*_PREPARING, *METHODS))
        parameters = step_parameters(step)
        known = [name for name in parameters if name not in ("adata", "gene_sets", "copy")]
        for name, value in options.items():
            _require_known(f"{step} option", name, known)
            _require_kind(step, parameters[name], value)
    for method in methods:
        option, given = METHODS[method].needs, {**for_all, **params.get(method, {})}
        if option and given.get(option) is None and _is_required(step_parameters(method)[option]):
            raise TsbridgeError(
                f'{method} needs a {option}: params={{"{method}": {{"{option}": ...}}}}, or --{option}.'
            )
    keys = [params.get(step, {}).get("key_added") or step for step in METHODS]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise TsbridgeError(f"Two results cannot both be stored as {repeated[0]!r}. Choose another key_added.")


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default in (parameter.empty, None)


def _require_kind(step: str, parameter: inspect.Parameter, value: object) -> None:
    """In a file of options it is easy to quote a value, and "false" would count as true."""
    if parameter.name == "rng":
        fits = isinstance(value, np.random.Generator | None) or (isinstance(value, Integral) and int(value) >= 0)
        wanted = "a whole number from 0"
    elif parameter.annotation is bool:
        fits, wanted = isinstance(value, bool), "true or false, without quotes"
    elif parameter.annotation in (int, float):
        fits, wanted = isinstance(value, Real), "a number, without quotes"
    else:
        fits, wanted = parameter.annotation not in (str, str | None) or isinstance(value, str | None), "a name"
    if not fits:
        raise TsbridgeError(f"The {step} option {parameter.name!r} is {value!r}, and must be {wanted}.")


def _require_known(what: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise TsbridgeError(f"There is no {what} {name!r}.{choices_hint(name, known)}")


def step_function(step: str) -> Any:
    return getattr(pp, step) if step in _PREPARING else getattr(tl, function_of(step))


def step_parameters(step: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(step_function(step)).parameters
