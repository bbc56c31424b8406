"""The curves of a stored result: a level plus two terms of time, with the covariance of the three."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._errors import TsbridgeError
from tsbridge._types import Floats, Ints
from tsbridge.curves.fractional import BoxCoxTime
from tsbridge.curves.time_scale import transform_time

from .courses import Course, read_courses
from .gene_names import find_genes
from .slots import Run, Stored, load_runs


def triangle_columns(name: str, matrices: Floats) -> dict[str, Floats]:
    """A symmetric matrix for each gene, as columns such as `cov_01`."""
    pairs = combinations_with_replacement(range(matrices.shape[1]), 2)
    return {f"{name}_{i}{j}": matrices[:, i, j].copy() for i, j in pairs}


def from_triangle(name: str, column: Callable[[str], ArrayLike]) -> Floats:
    """The inverse of `triangle_columns`, for 3 x 3 matrices."""
    rows = [[column(f"{name}_{min(i, j)}{max(i, j)}") for j in range(3)] for i in range(3)]
    return np.ascontiguousarray(np.moveaxis(np.array(rows, dtype=np.float64), -1, 0))


def long_table(
    genes: pd.Index, group: str | None, groups: Sequence[str | None], columns: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """Columns that broadcast to one shape, genes first, for one of the `groups`."""
    shape = np.broadcast_shapes(*(values.shape for values in columns.values()))
    labels = {"gene": genes.repeat(int(np.prod(shape[1:])))}
    if group is not None:
        labels["group"] = pd.Categorical([group], categories=groups).repeat(len(labels["gene"]))
    return pd.DataFrame(labels | {name: np.broadcast_to(x, shape).ravel() for name, x in columns.items()})


@dataclass(frozen=True)
class FittedCurves:
    """Some genes of one group."""

    stored: Stored
    run: Run
    genes: Ints
    names: pd.Index
    course: Course | None
    """None if the group's samples are no longer in the object."""

    @property
    def time_transform(self) -> str | None:
        """That of a quadratic, as it was chosen for this group."""
        transform = self.run.info.get("time_transform", self.stored.params.get("time_transform"))
        return None if transform == "linear" else transform

    def column(self, name: str) -> Floats:
        """A column of the table or the fit, NaN for a gene without a result."""
        table = self.run.table
        source = table if self.run.fit is None or name in table else self.run.fit
        return np.where(table["status"].array[self.genes] == "ok", source[name].to_numpy()[self.genes], np.nan)

    def matrices(self, name: str) -> Floats:
        """3 x 3, with zeros for terms that a gene does not have."""
        stored, zeros = () if self.run.fit is None else self.run.fit.columns, np.zeros(len(self.genes))
        return from_triangle(name, lambda own: np.nan_to_num(self.column(own)) if own in stored else zeros)

    @cached_property
    def _powers(self) -> Floats:
        """Genes x terms. NaN for a term that a gene does not have."""
        if self.stored.method == "quadratic":
            return np.where(np.isfinite([self.column("beta1"), self.column("beta2")]).T, [1.0, 2.0], np.nan)
        return np.column_stack([self.column("power1"), self.column("power2")])

    def basis(self, time: Floats, members: Ints | slice = slice(None)) -> Floats:
        """Genes x times x [1, terms]."""
        powers, info = self._powers[members], self.run.info
        basis = np.ones((len(powers), len(time), 3))
        if self.stored.method == "quadratic":
            x = transform_time(time, self.time_transform, info["shift"])
            basis[..., 1], basis[..., 2] = x, x * x
        else:
            basis[..., 1:] = BoxCoxTime(info["shift"], info["reference"]).terms(time, powers)
        return basis

    def shared_basis(self, members: Ints, time: Floats) -> Floats:
        """Times x [1, terms], for the members of one of the `families`."""
        return self.basis(time, members[:1])[0]

    def coefficients(self) -> Floats:
        """Genes x [1, terms], at average covariates."""
        term = "beta" if self.stored.method == "quadratic" else "term"
        return np.array([self.column("level"), self.column(f"{term}1"), np.nan_to_num(self.column(f"{term}2"))]).T

    def values(self, time: Floats) -> Floats:
        """Genes x times. Genes with the same terms share one basis, which is far quicker than one each."""
        values, coefficients = np.full((len(self.genes), len(time)), np.nan), self.coefficients()
        for members, basis in self._shared_bases(time):
            values[members] = coefficients[members] @ basis.T
        return values

    def standard_errors(self, time: Floats) -> Floats:
        """Of the `values`."""
        variance, covariance = np.full((len(self.genes), len(time)), np.nan), self.matrices("cov").reshape(-1, 9)
        for members, basis in self._shared_bases(time):
            variance[members] = covariance[members] @ np.einsum("ti,tj->ijt", basis, basis).reshape(9, -1)
        return np.sqrt(np.maximum(variance, 0))

    def families(self) -> Iterator[tuple[Ints, int]]:
        """The genes that share their terms, as positions in `genes`, with the number of columns in use."""
        kinds = pd.DataFrame(np.nan_to_num(self._powers, nan=np.inf))
        for kind, members in kinds.groupby([0, 1]).indices.items():
            if np.isfinite(kind[0]):
                yield members, 1 + int(np.isfinite(kind).sum())

    @cached_property
    def _members(self) -> list[Ints]:
        return [members for members, _ in self.families()]

    def _shared_bases(self, time: Floats) -> Iterator[tuple[Ints, Floats]]:
        first = self.genes[[members[0] for members in self._members]]
        return zip(self._members, replace(self, genes=first).basis(time), strict=True)

    def require_course(self) -> Course:
        if self.course is None:
            raise TsbridgeError(f"The samples of group {self.run.group!r} are no longer in this object.")
        return self.course

    def table(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        return long_table(self.names, self.run.group, [run.group for run in self.stored.runs], columns)


def load_curves(
    adata: AnnData, key: str, genes: str | Iterable[str] | None, group: str | None, methods: tuple[str, ...]
) -> Iterator[FittedCurves]:
    stored = load_runs(adata, key)
    if stored.method not in methods:
        calls = " or ".join(f"tsb.tl.{method}" for method in methods)
        raise TsbridgeError(f"The result {key!r} has no such curves. They come from {calls}.")
    positions = find_genes(adata, genes)
    courses = {course.group: course for course in read_courses(adata)}
    for run in stored.pick(group):
        if run.fit is None:
            raise TsbridgeError(
                f"The fit of {key!r} is gone from .varm. Call tsb.tl.{stored.method}(adata) again."
            )
        yield FittedCurves(stored, run, positions, adata.var_names[positions], courses.get(run.group))


def check_times(times: ArrayLike) -> Floats:
    numbers = np.asarray(pd.to_numeric(np.ravel(times), errors="coerce"), dtype=np.float64)
    if not np.isfinite(numbers).all():
        raise TsbridgeError("times must be finite numbers, in the unit of the design's times.")
    return numbers
