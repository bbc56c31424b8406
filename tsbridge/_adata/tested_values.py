"""The values behind a stored test, for the steps that go back to them."""

from anndata import AnnData

from tsbridge._blocks import GeneBlocks
from tsbridge._errors import TsbridgeError

from .courses import Course, read_courses, whole_study
from .design import read_design
from .expression import get_matrix
from .slots import Run, Stored


def tested_samples(adata: AnnData, key: str, run: Run) -> Course:
    return whole_study(adata.obs, read_design(adata)) if run.is_difference else course_of(adata, key, run)


def tested_values(adata: AnnData, stored: Stored, samples: Course, n_jobs: int | None = None) -> GeneBlocks:
    """From the layer and with the weights that a stored test saw."""
    weights = get_matrix(adata, stored.params["weights"]) if "weights" in stored.params else None
    return samples.restrict(GeneBlocks.of(get_matrix(adata, stored.params.get("layer")), weights, n_jobs=n_jobs))


def course_of(adata: AnnData, key: str, run: Run) -> Course:
    for course in read_courses(adata):
        if course.group == run.group:
            return course
    raise TsbridgeError(
        f"The result {key!r} does not describe one of the design's time courses. Take the key of a test that ran "
        "on each group; mask_var= can narrow it to the genes of another result."
    )
