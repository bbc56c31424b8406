"""The whole analysis in one call."""

import warnings
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from anndata import AnnData

from tsbridge import pp
from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.courses import read_courses
from tsbridge._adata.derived import make_writable
from tsbridge._adata.options import copy_of, require_size
from tsbridge._adata.pathways import store_pathways
from tsbridge._adata.record import read_record, update_record
from tsbridge._catalogue import METHODS
from tsbridge._errors import NotApplicableError, TsbridgeError, TsbridgeWarning, listing, warn
from tsbridge._steps import OptionsByStep, check_request, step_function, step_parameters

_OF_GENES = ("layer", "weights", "mask_var", "n_tests", "min_change")
"""Options that do not carry over to set scores, whose changes are averages and so smaller."""


@each_cell_type
def run(
    adata: AnnData,
    *,
    scale: str = "auto",
    methods: str | Sequence[str] | None = None,
    params: OptionsByStep | None = None,
    gene_sets: Any = None,
    period: float | str | None = None,
    min_change: float = 0,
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
        By default ``"loocv"``, ``"quadratic"``, ``"growth_curve"``, ``"contrasts"`` and, with two or more groups,
        ``"compare_groups"``. One that the design cannot support is skipped with a warning, and ``"anova"`` takes
        the place of the curves where there are two times or named stages. Methods named here must all succeed,
        and may also be ``"rhythm"``, ``"anova"``, ``"spline"``, ``"order_restricted"``, ``"linear_model"``,
        ``"normality"``, ``"cluster"`` or ``"reliability"``.
    params
        Options by step, such as ``{"quadratic": {"time_transform": "log"}}``. The steps are
        ``"normalize"``, the methods, ``"enrich"`` and ``"score_gene_sets"``. A ``formula`` for ``"linear_model"``
        adds it to the run.
    gene_sets
        As in :func:`tsbridge.tl.enrich`. The sets are tested against the clusters or, without those, the
        quadratic patterns, the growth shapes or the next result that there is; ``params`` can name a ``key``.
        They are also scored, and the scores go through the same tests: see :func:`tsbridge.get.pathways`.
    period
        Adds ``"rhythm"`` and, with groups, their comparison as ``"compare_rhythms"``.
    min_change
        The smallest change that counts; on the log2 scale, 1 is twofold. The contrasts are tested against it. The
        other tests' p-values and labels stay as they are, but the summary and the report count smaller changes
        apart, and clusters, enrichment and heatmaps leave them out of their lists.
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
    check_request(named, params, period=period)
    require_size("min_change", min_change)
    options = {step: dict(params.get(step, {})) for step in METHODS}
    grouped = len(read_courses(adata)) > 1
    for step, method in METHODS.items():
        for name, value in {"min_change": min_change, "period": period}.items():
            if name in method.takes and value is not None and (grouped or not method.has_differences):
                options[step].setdefault(name, value)
        if method.function:
            options[step].setdefault("key_added", step)
    if gene_sets is not None:
        from tsbridge.io.set_matching import Annotation

        options["enrich"]["gene_sets"] = gene_sets
        Annotation.of(adata, gene_sets, options["enrich"].get("gene_column"))  # refuses sets that do not match
    joined = {step for step, method in METHODS.items() if method.needs in options[step]}
    # A rare cell type that lacks the times for one test keeps the others, as does a study without replicates.
    one_of_several = "by" in read_record(adata, "pseudobulk")
    spared = {
        step for step in joined if METHODS[step].function or (one_of_several and METHODS[step].role == "change")
    }
    required = {*named, *joined - spared}
    defaults = () if named else ("always", "groups") if grouped else ("always",)

    if copy:
        adata = copy_of(adata)
    with _restored_on_failure(adata):
        _call("normalize", adata, {"scale": scale, **params.get("normalize", {})}, n_jobs)
        update_record(adata, "run", {"min_change": min_change})
        keys, skipped = _run_tests(adata, options, required, {*defaults, *spared}, n_jobs)
        for step in (step for step, method in METHODS.items() if method.role == "derived" and step in required):
            keys[step] = _call(step, adata, {"key": _source(step, options[step], keys), **options[step]}, n_jobs)
        if gene_sets is not None:
            _follow_pathways(adata, options, keys, params.get("score_gene_sets", {}), n_jobs)
        update_record(adata, "run", {"keys": list(keys.values()), "skipped": skipped, "min_change": min_change})
        scored = [] if gene_sets is None else ["score_gene_sets"]
        if unused := [
            step for step in params if params[step] and step not in ("normalize", *scored, *keys, *skipped)
        ]:
            warn(f"The options for {listing(unused)} are not used, since that is not part of this run.")
    return adata if copy else None


def _call(step: str, adata: AnnData, options: Mapping[str, Any], n_jobs: int | None) -> str:
    """Run one step and return the key of its result."""
    workers = {"n_jobs": n_jobs} if "n_jobs" in step_parameters(step) else {}
    step_function(step)(adata, **{**workers, **options})
    name = METHODS[step].key.format(method=step, key=options.get("key")) if step in METHODS else step
    return options.get("key_added") or name


def _run_tests(
    adata: AnnData,
    options: OptionsByStep,
    required: Container[str],
    optional: Container[str | None],
    n_jobs: int | None,
) -> tuple[dict[str, str], dict[str, str]]:
    """By method: the keys of those that ran, and the reasons of those that did not."""
    keys: dict[str, str] = {}
    skipped: dict[str, str] = {}
    for step, method in METHODS.items():
        wanted = (
            step in required or step in optional or method.default in optional or method.stands_in_for in skipped
        )
        if wanted and method.role != "derived":
            try:
                keys[step] = _call(step, adata, options[step], n_jobs)
            except NotApplicableError as reason:
                if step in required:
                    raise
                skipped[step] = str(reason)
    if skipped and not keys:
        if "by" in read_record(adata, "pseudobulk"):  # one reason, from the test that asks least
            reason_text = skipped.get("contrasts") or next(iter(skipped.values()))
            raise NotApplicableError(
                f"No test can run on its samples that have enough cells ({adata.n_obs}): {reason_text}"
            )
        raise NotApplicableError("No method can run on this design. " + " ".join(skipped.values()))
    for step, text in skipped.items():
        warn(f"Skipped {step}: {text}")
    return keys, skipped


def _follow_pathways(
    adata: AnnData, options: OptionsByStep, keys: Mapping[str, str], own: Mapping[str, Any], n_jobs: int | None
) -> None:
    """Score the gene sets, and put the scores through the tests that answered for the genes."""
    source = {name: options["enrich"][name] for name in ("gene_sets", "gene_column") if name in options["enrich"]}
    tests = [step for step in keys if METHODS[step].role == "change"]
    steps = [step for step in tests if METHODS[step].for_sets] or tests
    try:
        with warnings.catch_warnings(action="ignore", category=TsbridgeWarning):  # the genes gave the same
            scores = pp.score_gene_sets(adata, **{"n_jobs": n_jobs, **source, **own})
            for step in steps:
                kept = {name: value for name, value in options[step].items() if name not in _OF_GENES}
                _call(step, scores, kept, n_jobs)
    except NotApplicableError as reason:
        warn(f"Skipped the pathways over time: {reason}")
        update_record(adata, "pathways", {})
        return
    update_record(scores, "run", {"keys": [keys[step] for step in steps]})
    store_pathways(adata, scores, n_jobs)


def _source(step: str, options: Mapping[str, Any], keys: Mapping[str, str]) -> str:
    """Clusters if there are any, or else the first test of change."""
    feeding = [name for name, method in METHODS.items() if step in method.feeds]
    feeding.sort(key=lambda name: ("derived", "change", "check").index(METHODS[name].role))
    for key in (options.get("key"), *map(keys.get, feeding)):
        if key is not None:
            return key
    raise TsbridgeError(f"{step} works on the result of another method. Also run one of {listing(feeding, 12)}.")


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
