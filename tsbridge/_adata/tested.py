"""The values behind a stored test, for the steps that go back to them."""

from anndata import AnnData

from tsbridge._blocks import GeneBlocks
from tsbridge._errors import TsbridgeError

from .expression import get_matrix
from .labels import course_of
from .slots import Run, load_runs


def tested_values(adata: AnnData, key: str, run: Run, n_jobs: int | None = None) -> GeneBlocks:
    """The samples, layer and weights that a stored test saw."""
    params = load_runs(adata, key).params
    weights = get_matrix(adata, params["weights"]) if "weights" in params else None
    genes = GeneBlocks.of(get_matrix(adata, params.get("layer")), weights, n_jobs=n_jobs)
    return course_of(adata, key, run).restrict(genes)


def require_tested_samples(adata: AnnData, key: str, run: Run) -> None:
    """A repeat on fewer samples would differ from the stored result, and that would pass for unreliability."""
    course, n_tested = course_of(adata, key, run), run.table["n_obs"].max()
    if course.layout.n_samples < n_tested:
        raise TsbridgeError(
            f"The result {key!r} came from {n_tested} samples{course.where}, and {course.layout.n_samples} are "
            f"left. Call tsb.tl.{load_runs(adata, key).method}(adata) again."
        )
