"""The backends. They only maximise a likelihood; the search and all inference are shared."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tsbridge._blocks import genes
from tsbridge._errors import require_choice

from .fits import Fits, Optimum
from .problem import Problem

BACKENDS = ("batched", "lme4", "statsmodels")


@dataclass(frozen=True)
class Backend:
    """What `lmm/<name>.py` holds as `BACKEND`. Its functions must pickle."""

    maximise: Callable[[Fits, bool], Optimum]
    """`maximise(fits, reml)` makes the listed fits, of which there may be none.

    In each, X has full rank and fewer columns than there are values. A fit that fails stays blank and never
    stops the others.
    """
    check: Callable[[bool], None] | None = None
    """`check(weighted)` raises, before any work, if the backend is not installed or cannot serve."""
    processes: bool = False
    """Whether blocks need processes of their own."""
    fits_per_block: int | None = None
    """For slow backends: about how many fits make a block."""
    batched: bool = False
    """Whether it is our own. Another fits every candidate, and compiles nothing."""

    def block_size(self, problems: Sequence[Problem]) -> int:
        """Enough genes to fill the lanes of each candidate, and few enough that Ctrl-C is prompt."""
        n_candidates = sum(problem.n_candidates for problem in problems)
        if self.fits_per_block is not None:
            return max(self.fits_per_block // n_candidates, 1)
        if n_candidates > 1 and not problems[0].is_intercept:
            return 128
        usual = genes.VALUES_PER_BLOCK // len(problems[0].groups)
        return max(usual, min(4 * usual, 5000), 50)


def load_backend(name: str, *, weighted: bool) -> Backend:
    """The named backend, once it is known to work."""
    require_choice("backend", name, BACKENDS)
    backend: Backend = importlib.import_module(f"{__package__}.{name}").BACKEND
    if backend.check is not None:
        backend.check(weighted)
    return backend
