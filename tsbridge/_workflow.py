"""The whole analysis in one call."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from anndata import AnnData

from tsbridge import pp, tl
from tsbridge._adata.courses import read_courses
from tsbridge._adata.derived import make_writable
from tsbridge._adata.options import copy_of
from tsbridge._adata.record import update_record
from tsbridge._errors import NotApplicableError, TsbridgeError, close_matches, listing, warn

CORE_METHODS = ("loocv", "quadratic", "growth_curve")
TESTS = (*CORE_METHODS, "compare_groups", "anova", "spline", "order_restricted", "normality")
METHODS = (*TESTS, "cluster", "reliability")
_CURVES = ("quadratic", "growth_curve", "order_restricted")
_SOURCES = {
    "cluster": (*_CURVES, "anova", "spline"),
    "reliability": ("cluster", *_CURVES),
    "enrich": ("cluster", *_CURVES, "anova", "spline", "compare_groups", "loocv"),
}
"""The steps that work on another's result, and whose they prefer."""

Params = Mapping[str, Mapping[str, Any]]


def run(
    adata: AnnData,
    *,
    scale: str = "auto",
    methods: str | Sequence[str] | None = None,
    params: Params | None = None,
    gene_sets: Any = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Normalise, run each method that the design allows, and look for enriched gene sets.

    Parameters
    ----------
    adata
        Samples x genes, with its design declared. If any step fails, it is left as it was.
    scale
        As in :func:`tsbridge.pp.normalize`. Data that is already normalised is not normalised again.
    methods
        By default ``"loocv"``, ``"quadratic"``, ``"growth_curve"`` and, with two or more groups,
        ``"compare_groups"``; one that the design cannot support is skipped with a warning. Methods named
        here must all succeed, and may also be ``"anova"``, ``"spline"``, ``"order_restricted"``,
        ``"normality"``, ``"cluster"`` or ``"reliability"``.
    params
        Options by step, such as ``{"quadratic": {"time_transform": "log"}}``. The steps are
        ``"normalize"``, the methods and ``"enrich"``.
    gene_sets
        As in :func:`tsbridge.tl.enrich`. The sets are tested against the clusters or, without those, the
        quadratic patterns, the growth shapes or the next result that there is; ``params`` can name a ``key``.
    n_jobs
        Workers for every step. By default, all cores.
    copy
        Return a copy and leave ``adata`` as it is.

    Returns
    -------
    Writes what each step writes, and ``.uns["tsbridge"]["run"]``: ``keys`` lists the results, and
    ``skipped`` gives the reason for each method that was left out.
    """
    named = list(dict.fromkeys([methods] if isinstance(methods, str) else methods or ()))
    params = {} if params is None else params
    check_request(named, params)
    chosen = named or [*CORE_METHODS, *(["compare_groups"] if len(read_courses(adata)) > 1 else [])]
    steps = {"normalize": {"scale": scale, **params.get("normalize", {})}}
    steps |= {method: dict(params.get(method, {})) for method in METHODS if method in chosen}
    if gene_sets is not None:
        from tsbridge.tl._annotation import Annotation

        steps["enrich"] = {"gene_sets": gene_sets, **params.get("enrich", {})}
        Annotation.of(adata, gene_sets, steps["enrich"].get("gene_column"))  # refuses sets that do not match
    if unused := [step for step in params if params[step] and step not in steps]:
        warn(f"The options for {listing(unused)} are not used, since that is not part of this run.")

    if copy:
        adata = copy_of(adata)
    with _restored_on_failure(adata):
        _call("normalize", adata, steps.pop("normalize"), n_jobs)
        tests = {step: options for step, options in steps.items() if step in TESTS}
        keys, skipped = _run_tests(adata, tests, n_jobs, may_skip=not named)
        for step in (step for step in steps if step in _SOURCES):
            keys[step] = _call(step, adata, {"key": _source(step, steps[step], keys), **steps[step]}, n_jobs)
        update_record(adata, "run", {"keys": list(keys.values()), "skipped": skipped})
    return adata if copy else None


def check_request(methods: Sequence[str], params: Params) -> None:
    """Refuse unknown methods and options, which needs no data."""
    for method in methods:
        _require_known("method", method, METHODS)
    if not isinstance(params, Mapping) or not all(isinstance(options, Mapping) for options in params.values()):
        raise TsbridgeError('Options go under the name of their method, as in {"quadratic": {"alpha0": 0.01}}.')
    for step, options in params.items():
        _require_known("step", step, ("normalize", *METHODS, "enrich"))
        parameters = _parameters(step)
        known = [name for name in parameters if name not in ("adata", "gene_sets", "copy")]
        for name, value in options.items():
            _require_known(f"{step} option", name, known)
            _require_kind(step, parameters[name], value)
    keys = [params.get(step, {}).get("key_added") or step for step in (*METHODS, "enrich")]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise TsbridgeError(f"Two results cannot both be stored as {repeated[0]!r}. Choose another key_added.")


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
        hint = close_matches(name, known) or f" The choices are: {listing(known, most=40)}."
        raise TsbridgeError(f"There is no {what} {name!r}.{hint}")


def _function(step: str) -> Any:
    return pp.normalize if step == "normalize" else getattr(tl, step)


def _parameters(step: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(_function(step)).parameters


def _call(step: str, adata: AnnData, options: Mapping[str, Any], n_jobs: int | None) -> str:
    """Run one step and return the key of its result."""
    workers = {"n_jobs": n_jobs} if "n_jobs" in _parameters(step) else {}
    _function(step)(adata, **{**workers, **options})
    return options.get("key_added") or (f"{options['key']}_reliability" if step == "reliability" else step)


def _run_tests(
    adata: AnnData, tests: Params, n_jobs: int | None, *, may_skip: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """By method: the keys of those that ran, and the reasons of those that did not."""
    keys, skipped = {}, {}
    for method, options in tests.items():
        try:
            keys[method] = _call(method, adata, options, n_jobs)
        except NotApplicableError as reason:
            if not may_skip:
                raise
            skipped[method] = str(reason)
    if skipped and not keys:
        raise NotApplicableError("No method can run on this design. " + " ".join(skipped.values()))
    for method, text in skipped.items():
        warn(f"Skipped {method}: {text}")
    return keys, skipped


def _source(step: str, options: Mapping[str, Any], keys: Mapping[str, str]) -> str:
    for key in (options.get("key"), *map(keys.get, _SOURCES[step])):
        if key is not None:
            return key
    raise TsbridgeError(
        f"{step} works on the result of another method. Also run one of {listing(_SOURCES[step], 8)}."
    )


@contextmanager
def _restored_on_failure(adata: AnnData) -> Iterator[None]:
    """Steps replace matrices and never write into them, so keeping references is enough."""
    make_writable(adata)
    saved = {slot: getattr(adata, slot).copy() for slot in ("obs", "var")}
    saved |= {slot: dict(getattr(adata, slot)) for slot in ("layers", "varm", "uns")} | {"X": adata.X}
    try:
        yield
    except BaseException:
        for slot, value in saved.items():
            setattr(adata, slot, value)
        raise
