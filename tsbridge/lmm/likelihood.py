"""What the search and the estimates ask of a likelihood. `spectrum` answers for plain genes, `groups` for any.

The relative covariance of the r random effects is F F'. The deviance is profiled: beta and sigma2 are at their
best for the factor F.
"""

from abc import ABC, abstractmethod

import numpy as np

from tsbridge._types import Floats

from .derivatives import Slopes
from .fits import Batch, Fits
from .vectors import LaneArray, Lanes

LAST_LEVEL = 25.0
"""The deviance is smooth in the level, log(1 + variance ratio of the most precise group). Scans end here."""
RIVAL_DIP = 2.0
"""A dip of a scan whose deviance is this near the lowest may hide the optimum."""


def scan_spacing(n_random: int) -> float:
    return 0.5 if n_random == 1 else 1.0


def scan_ratios(n_random: int) -> Floats:
    return np.expm1(np.arange(0, LAST_LEVEL + 0.1, scan_spacing(n_random)))


class Likelihood(ABC):
    """Of one batch at a time. Each routine may rely on the last call of those above it."""

    count: Lanes
    """Of values."""
    df: Lanes
    """The divisor of `rss` in sigma2."""
    constant: Lanes
    """What the deviance leaves out, beside the terms in `df` alone."""
    mean_weight: Lanes
    rss: Lanes
    effects: LaneArray
    """The estimates, in coordinates in which they are independent with variance sigma2."""

    def __init__(self, fits: Fits, reml: bool) -> None:
        self.n_values, self.n_fixed, self.reml = fits.n_values, fits.problem.n_fixed, int(reml)

    def on_effects(self, contrasts: Floats) -> Floats:
        """Contrasts of the fixed effects as `whiten` takes them. This is no routine."""
        return contrasts

    def load(self, batch: Batch) -> None:
        self.count = 1.0 * self.n_values[batch.gene]
        self.df = self.count - self.reml * self.n_fixed

    @abstractmethod
    def ray_unit(self, ray: LaneArray) -> Lanes:
        """The multiple of this factor at which the most precise group has a variance ratio of 1."""

    @abstractmethod
    def scanned(self, factor: LaneArray, level: int) -> tuple[Lanes, Lanes]:
        """The deviance at one of the `scan_ratios`, and its part that never falls as the covariance grows."""

    @abstractmethod
    def deviance(self, factor: LaneArray) -> Lanes:
        """It also sets `rss`."""

    @abstractmethod
    def differentiate(self, slopes: Slopes) -> None:
        """Fill in the derivatives by the covariance."""

    @abstractmethod
    def solve(self) -> None:
        """Fill in `effects`."""

    @abstractmethod
    def whiten(self, contrast: LaneArray) -> None:
        """Turn it into a contrast of `effects`."""

    @abstractmethod
    def variance_slope(self, contrast: LaneArray, variance: Lanes, x: int) -> Lanes:
        """Twice the derivative of the logarithm of its estimated variance, by entry `x` of the covariance."""
