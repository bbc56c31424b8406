"""Each group's shrunken means: those that a result stored, or else worked out from the values."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from tsbridge._errors import require_group
from tsbridge._types import Floats
from tsbridge.inference.pooled_fit import PooledFit, answer
from tsbridge.inference.status import Status
from tsbridge.linear.time_course import TimeCourse
from tsbridge.methods.description import Means, describe_course

from .courses import Course, read_courses
from .expression import gene_blocks, has_trend, screen_genes, weights_layer
from .result_keys import source_test
from .slots import Run, Stored
from .stored_means import compared_groups, stored_means, stores_means


@dataclass(frozen=True)
class GroupMeans:
    group: str | None
    times: Floats
    means: Means
    """Of all genes. NaN for one without a result."""


def load_means(
    adata: AnnData, key: str | None, group: object = None, n_jobs: int | None = None
) -> list[GroupMeans]:
    """With no `key`, those of X. For clusters, those of the test that chose the genes."""
    stored = None if key is None else source_test(adata, key)[1]
    found = [] if stored is None else list(_stored(stored))
    courses = [] if found else list(filter(has_means, read_courses(adata)))
    readers = dict(found) | {own.group: partial(estimate_means, adata, stored, own, n_jobs) for own in courses}
    require_group(group, readers)
    return [read() for name, read in readers.items() if group is None or name == str(group)]


def has_means(course: Course) -> bool:
    return len(course.layout.times) > 1 and not course.confounded


def _stored(stored: Stored) -> Iterator[tuple[str | None, Callable[[], GroupMeans]]]:
    """Each group that has means, with what reads them."""

    def read(group: str | None, run: Run, prefix: str, times: str) -> GroupMeans:
        return GroupMeans(
            group, np.atleast_1d(run.info[times]).astype(np.float64), stored_means(run, prefix, times)
        )

    for run in stored.runs:
        parts, times = [(run.group, "")], "times"
        if "mean_times" in run.info:
            parts, times = compared_groups(stored, run), "mean_times"
        for group, prefix in parts:
            if stores_means(run, prefix):
                yield group, partial(read, group, run, prefix, times)


def estimate_means(adata: AnnData, stored: Stored | None, course: Course, n_jobs: int | None) -> GroupMeans:
    params: Mapping[str, Any] = (
        {"weights": weights_layer(adata, "auto", None), "weigh_samples": True} if stored is None else stored.params
    )
    layer, weights = params.get("layer"), params.get("weights")
    genes = course.restrict(gene_blocks(adata, layer, weights, n_jobs))
    screen, model = screen_genes(adata, genes), TimeCourse.of(course.layout)
    usable = screen.status == Status.OK
    pooling = screen.pooling(has_trend(adata, layer, weights), bool(params.get("weigh_samples")))
    pooling = pooling if params.get("moderate", True) else pooling.nothing()
    fitted = PooledFit.of(genes.select(usable), model.model, pooling, course.layout.time)
    found = answer(describe_course(fitted, model))[0][0]
    parts = np.full((3, adata.n_vars, len(model.basis.grid)), np.nan)
    parts[:, usable] = found.mean, found.lower, found.upper
    return GroupMeans(course.group, model.basis.grid, Means(*parts))
