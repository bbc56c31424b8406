"""Simulated time courses."""

from dataclasses import dataclass

import numpy as np

from tsbridge._types import Bools, Floats, Ints
from tsbridge.curves.time_scale import auto_shift
from tsbridge.linear.layout import Layout

TRUE_SHAPES = ("saturating", "linear", "sigmoid", "transient")


@dataclass(frozen=True)
class Noise:
    """A typical gene's SDs on the log2 scale, and how alike genes are in them."""

    sd_residual: float = 0.3
    sd_subject: float = 0.2
    sd_slope: float = 0.0
    prior_df: float = 8.0

    def draw(self, layout: Layout, n_genes: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Samples x genes, and each gene's residual SD."""
        subject, slope = self.sd_subject / self.sd_residual, self.sd_slope / self.sd_residual
        noise = cohort_noise(layout, n_genes, rng, sd_subject=subject, sd_slope=slope)
        sds = gene_sds(n_genes, self.sd_residual, self.prior_df, rng)
        return noise * sds, sds


def true_curve(shape: str, time: Floats) -> Floats:
    """A course from 0 at the first time to 1 at its highest. All but "linear" run on the log-time scale."""
    logged = np.log(time + auto_shift(time))
    stage = (logged - logged.min()) / np.ptp(logged)
    curve = {
        "saturating": -np.exp(-3 * stage),
        "linear": time,
        "sigmoid": 1 / (1 + np.exp(-10 * (stage - 0.5))),
        "transient": np.exp(-(((stage - 0.45) / 0.3) ** 2)),
    }[shape]
    curve = curve - curve[np.argmin(time)]
    return curve / np.abs(curve).max()


def attended_visits(n_subjects: int, n_times: int, missed: float, rng: np.random.Generator) -> Bools:
    """Subjects x times. A share `missed` of visits is dropped, but never a subject's or a time's last."""
    attended = np.ones((n_subjects, n_times), dtype=bool)
    left = round(missed * attended.size)
    for subject, time in zip(*np.unravel_index(rng.permutation(attended.size), attended.shape), strict=True):
        if left and attended[subject].sum() > 1 and attended[:, time].sum() > 1:
            attended[subject, time] = False
            left -= 1
    return attended


def gene_sds(n_genes: int, typical: float, prior_df: float, rng: np.random.Generator) -> Floats:
    """Residual SDs that differ between genes as in limma's model. An infinite `prior_df` makes them equal."""
    if np.isinf(prior_df):
        return np.full(n_genes, typical)
    return typical * np.sqrt(prior_df / rng.chisquare(prior_df, n_genes))


def cohort_noise(
    layout: Layout,
    n_genes: int,
    rng: np.random.Generator,
    *,
    sd_subject: float | Floats = 0,
    sd_slope: float | Floats = 0,
) -> Floats:
    """Samples x genes of unit residual SD. `sd_slope` is that of a subject's change from first time to last."""
    noise = rng.standard_normal((layout.n_samples, n_genes))
    if layout.subject is not None:
        subject: Ints = layout.subject
        level, slope = rng.standard_normal((2, layout.n_subjects, n_genes))
        stage = (layout.time - layout.times.mean()) / np.ptp(layout.times)
        noise += sd_subject * level[subject] + sd_slope * slope[subject] * stage[:, None]
    return noise
