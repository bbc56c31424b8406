"""Whether a gene changes over time, when its curve is the best of many candidates."""

from collections.abc import Sequence

import numpy as np

from tsbridge._blocks import GeneBlocks
from tsbridge._types import Floats
from tsbridge.curves.spline import natural_spline
from tsbridge.curves.time_scale import auto_shift
from tsbridge.inference.moderation import Pooling
from tsbridge.inference.search import Search
from tsbridge.linear.algebra import orthonormal_basis, sequential_basis
from tsbridge.linear.layout import Layout
from tsbridge.stats.pooled_model import ChangeTest, PooledModel
from tsbridge.stats.projection import LinearModel

MAX_DIMENSIONS = 11
# Where each time has one value, a gene with gaps would be left no residual.
MAX_UNREPLICATED = 6
SPAN_TOLERANCE = 0.02
# The smooth course overlaps most with the other families, so it can have most of the error rate cheaply.
SMOOTH_BUDGET = 1.0
OTHER_BUDGET = 0.3


def search_test(
    genes: GeneBlocks,
    layout: Layout,
    candidates: Sequence[Floats],
    pooling: Pooling,
    *,
    subjects_differ: bool,
    any_shape: bool = False,
) -> ChangeTest:
    """Test the best of several curves, each given as samples x terms.

    `any_shape` adds two safety nets for changes that the candidates miss: a spline in log time, and a free
    mean at each time. The p-value pays for every candidate and net.
    """
    nuisance = orthonormal_basis(layout.nuisance)
    bases = [orthonormal_basis(candidate, nuisance, 1e-12) for candidate in candidates]
    span = _tested_span(layout, nuisance, bases)
    k = span.shape[1]

    def family(members: Sequence[Floats]) -> Floats:
        return np.array([np.linalg.qr(span.T @ basis)[0].T for basis in members])

    widths = sorted({basis.shape[1] for basis in bases})
    families = [family([basis for basis in bases if basis.shape[1] == width]) for width in widths]
    budgets = [OTHER_BUDGET] * len(families)
    if any_shape and k > 1:
        families += [family([natural_spline(np.log(layout.time + auto_shift(layout.time)), 2)]), np.eye(k)[None]]
        budgets += [SMOOTH_BUDGET, OTHER_BUDGET]
    model = LinearModel.of(np.column_stack([nuisance, span]), layout.series)
    tested = slice(nuisance.shape[1], nuisance.shape[1] + k)
    fitted = PooledModel.fit(genes, model, pooling)
    return fitted.test(tested, subjects_differ=subjects_differ, search=Search.of(families, budgets))


def _tested_span(layout: Layout, nuisance: Floats, bases: Sequence[Floats]) -> Floats:
    """The main axes of the candidates, then ever faster waves, for as long as the residual can spare them.

    The axes depend neither on the unit of time nor on the order of the samples.
    """
    axes, strength, _ = np.linalg.svd(np.column_stack(bases), full_matrices=False)
    axes = axes[:, strength > SPAN_TOLERANCE * strength[0]]
    axes = axes * np.sign(np.sqrt(layout.time_index + 2) @ axes)
    room = layout.within_df(nuisance)
    most = max(
        min(3, (room + 1) // 2), min(room // 3, MAX_DIMENSIONS if layout.has_common_times else MAX_UNREPLICATED), 1
    )
    return sequential_basis(np.column_stack([axes, layout.time_waves(MAX_DIMENSIONS)]), nuisance)[:, :most]
