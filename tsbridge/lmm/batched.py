"""The default backend: Newton steps on many fits at once, in the processor's vector registers."""

from .backend import Backend
from .fits import Fits, Optimum
from .groups import GroupedLikelihood
from .newton import Newton
from .spectrum import SpectralLikelihood
from .vectors import run


def maximise(fits: Fits, reml: bool) -> Optimum:
    found = Optimum.blank(len(fits), fits.problem.n_random)
    for batches, likelihood in fits.by_kind(SpectralLikelihood, GroupedLikelihood):
        run(Newton.maximise, Newton(fits.problem, likelihood(fits, reml)), batches, found, compiled=fits.compiled)
    return found


BACKEND = Backend(maximise, batched=True)
