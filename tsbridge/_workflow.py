"""The whole analysis in one call."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from anndata import AnnData

from tsbridge import pp, tl
from tsbridge._adata.courses import read_courses
from tsbridge._adata.derived import make_writable
from tsbridge._adata.record import update_record
from tsbridge._errors import NotApplicableError, TsbridgeError, close_matches, listing, warn

CORE_METHODS = ("loocv", "quadratic", "growth_curve")
METHODS = (*CORE_METHODS, "compare_groups", "anova", "spline", "order_restricted", "normality")
LABEL_COLUMNS = {"quadratic": "pattern", "growth_curve": "shape", "order_restricted": "profile", "loocv": "passed"}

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
        here must all succeed, and may also be ``"anova"``, ``"spline"``, ``"order_restricted"`` or
        ``"normality"``.
    params
        Options by step, such as ``{"quadratic": {"time_transform": "log"}}``. The steps are
        ``"normalize"``, the methods and ``"enrich"``.
    gene_sets
        As in :func:`tsbridge.tl.enrich`. The sets are tested against the quadratic patterns or, without
        those, the growth shapes, the profiles or the LOOCV verdicts.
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
    steps = ["normalize", *chosen, *([] if gene_sets is None else ["enrich"])]
    if unused := [step for step in params if params[step] and step not in steps]:
        warn(f"The options for {listing(unused)} are not used, since that is not part of this run.")

    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    with _restored_on_failure(adata):
        _call("normalize", adata, {"scale": scale, **params.get("normalize", {})}, n_jobs)
        keys, skipped = _run_methods(adata, chosen, params, n_jobs, may_skip=not named)
        if gene_sets is not None:
            options = {**_labelling(keys, params), "gene_sets": gene_sets, **params.get("enrich", {})}
            keys["enrich"] = _call("enrich", adata, options, n_jobs)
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
        known = [name for name in _parameters(step) if name not in ("adata", "gene_sets", "copy")]
        for name in options:
            _require_known(f"{step} option", name, known)


def _require_known(what: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        hint = close_matches(name, known) or f" The choices are: {listing(known, most=40)}."
        raise TsbridgeError(f"There is no {what} {name!r}.{hint}")


def _function(step: str) -> Any:
    return pp.normalize if step == "normalize" else getattr(tl, step)


def _parameters(step: str) -> list[str]:
    return list(inspect.signature(_function(step)).parameters)


def _call(step: str, adata: AnnData, options: Mapping[str, Any], n_jobs: int | None) -> str:
    """Run one step and return the key of its result."""
    workers = {"n_jobs": n_jobs} if "n_jobs" in _parameters(step) else {}
    _function(step)(adata, **{**workers, **options})
    return options.get("key_added") or step


def _run_methods(
    adata: AnnData, methods: Sequence[str], params: Params, n_jobs: int | None, *, may_skip: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """By method: the keys of those that ran, and the reasons of those that did not."""
    keys, skipped = {}, {}
    for method in methods:
        try:
            keys[method] = _call(method, adata, params.get(method, {}), n_jobs)
        except NotApplicableError as reason:
            if not may_skip:
                raise
            skipped[method] = str(reason)
    if not keys:
        raise NotApplicableError("No method can run on this design. " + " ".join(skipped.values()))
    for method, text in skipped.items():
        warn(f"Skipped {method}: {text}")
    return keys, skipped


def _labelling(keys: Mapping[str, str], params: Params) -> dict[str, str]:
    """Which result, and which of its columns, sorts genes into the lists to enrich."""
    if "key" in params.get("enrich", {}):
        return {}
    for method, column in LABEL_COLUMNS.items():
        if method in keys:
            return {"key": keys[method], "by": column}
    return {"key": next(iter(keys.values()))}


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
