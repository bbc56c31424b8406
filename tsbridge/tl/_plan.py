import itertools
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from tqdm import tqdm

from tsbridge import tl
from tsbridge._adata.courses import read_courses
from tsbridge._adata.declare import declare_design
from tsbridge._adata.expression import gene_blocks, screen_genes
from tsbridge._adata.options import require_count
from tsbridge._errors import (
    NotApplicableError,
    TsbridgeError,
    TsbridgeWarning,
    require_choice,
    require_group,
    require_level,
)
from tsbridge._types import Floats, Seed
from tsbridge.inference.status import Status
from tsbridge.linear.layout import Layout
from tsbridge.methods.pilot import Pilot, learn_from_pilot
from tsbridge.methods.simulation import TRUE_SHAPES, Noise, attended_visits, true_curve

TESTS = ("growth_curve", "quadratic", "anova", "spline", "order_restricted")
MAX_VALUES = 200_000_000


def plan(
    times: Sequence[float],
    *,
    n_subjects: int | Sequence[int] | None = None,
    n_replicates: int | Sequence[int] | None = None,
    missed: float | Sequence[float] = 0.0,
    effect: float | Sequence[float] | Literal["pilot"] = 1.0,
    shape: str = "saturating",
    sd_residual: float | None = None,
    sd_subject: float | None = None,
    sd_slope: float | None = None,
    pilot: AnnData | None = None,
    group: str | None = None,
    method: str = "growth_curve",
    n_genes: int = 5000,
    changing: float = 0.1,
    fdr: float = 0.05,
    n_studies: int = 3,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Power and achieved FDR of proposed designs, by simulating and analysing them.

    Parameters
    ----------
    times
        The sampling times.
    n_subjects, n_replicates
        Give one: subjects sampled at every time, or independent samples at each time. Either may be a list.
    missed
        The share of visits or samples that are lost, or a list.
    effect
        The largest log2 change of a changing gene, or a list. ``"pilot"`` takes the changing genes and their
        courses from the pilot, in place of ``shape`` and ``changing``.
    shape
        ``"saturating"``, ``"linear"``, ``"sigmoid"`` or ``"transient"``.
    sd_residual, sd_subject, sd_slope
        A typical gene's SD of the noise, of subjects' levels and of subjects' own linear change. By default
        they are the pilot's, or 0.3, 0.2 and 0.
    pilot
        Normalised data with a declared design, to learn the noise from.
    group
        The pilot's group to learn from; by default its first.
    method
        The test, run at its defaults: ``"growth_curve"``, ``"quadratic"``, ``"anova"``, ``"spline"`` or
        ``"order_restricted"``.
    n_genes
        Genes in each simulated study.
    changing
        The share of them that change.
    fdr
        The level at which genes are called.
    n_studies
        Simulated studies to average over, each with its own missed visits.
    rng
        The seed.

    Returns
    -------
    A row for each combination, with ``power``, the achieved ``fdr``, the number of changing genes that pass LOOCV
    (``loocv_pass``) and how many more would with one more subject or replicate (``loocv_gain``). A design that
    the method cannot serve has NaN. ``.attrs["noise"]`` holds the SDs that were used.

    Notes
    -----
    Values are Gaussian, with residual variances drawn from limma's prior. Each subject has a random intercept and
    slope, in proportion to the gene's residual SD. Visits are missed at random, but no subject or time loses all.
    ``effect="pilot"`` takes the pilot's genes at an FDR of 20%, with shrunken means. It omits weaker genes, so it
    understates the gain from a larger study, and the planned times must lie within the pilot's. Where few genes
    are called, ``fdr`` is noisy: raise ``n_studies``.
    """
    if (n_subjects is None) == (n_replicates is None):
        raise TsbridgeError("Give either n_subjects or n_replicates.")
    unit, sizes = ("n_replicates", n_replicates) if n_subjects is None else ("n_subjects", n_subjects)
    require_choice("method", method, TESTS)
    require_choice("shape", shape, TRUE_SHAPES)
    require_level("changing", changing)
    require_level("fdr", fdr)
    require_count("n_genes", n_genes, most=1_000_000)
    require_count("n_studies", n_studies, most=1000)
    grid = np.unique(_numbers("times", times))
    if len(grid) < 3:
        raise TsbridgeError("A plan needs at least three distinct times.")
    learned = None if pilot is None else _learn(pilot, group)
    stated = {"sd_residual": sd_residual, "sd_subject": sd_subject, "sd_slope": sd_slope}
    noise = replace(learned.noise if learned else Noise(), **{k: v for k, v in stated.items() if v is not None})
    if not (noise.sd_residual > 0 and noise.sd_subject >= 0 and noise.sd_slope >= 0):
        raise TsbridgeError("sd_residual must be above 0, and the other SDs not below it.")
    if isinstance(effect, str) and (effect != "pilot" or learned is None):
        raise TsbridgeError("effect is a log2 change, or 'pilot' when pilot= is given.")
    effects = [effect] if isinstance(effect, str) else _numbers("effect", effect).tolist()
    designs = list(
        itertools.product(np.array(sizes, ndmin=1).tolist(), _numbers("missed", missed).tolist(), effects)
    )
    for size, lost, _ in designs:
        require_count(unit, size, most=MAX_VALUES // (n_genes * len(grid)))
        if not 0 <= lost < 1:
            raise TsbridgeError(f"missed={lost!r} must be a share: at least 0 and below 1.")

    # Every design sees the same seeds, so that rows differ by design more than by luck.
    seeds = np.random.default_rng(rng).integers(2**63, size=n_studies)
    rows = []
    for size, lost, change in tqdm(designs, desc="planning", unit="design", delay=1, leave=False, disable=None):
        if learned is not None and change == "pilot":
            truth = _pilot_truth(learned, grid, n_genes)
        else:
            truth = np.outer(true_curve(shape, grid), change * (np.arange(n_genes) < max(changing * n_genes, 1)))
        study = _SimulatedStudy(grid, truth, change == "pilot", noise, lost, has_subjects=unit == "n_subjects")
        found = np.mean([study.outcome(size, method, fdr, seed) for seed in seeds], axis=0)
        rows.append((size, lost, change, *found))
    table = pd.DataFrame(rows, columns=[unit, "missed", "effect", "power", "fdr", "loocv_pass", "loocv_gain"])
    table.attrs["noise"] = asdict(noise)
    return table


@dataclass(frozen=True)
class _SimulatedStudy:
    times: Floats
    truth: Floats
    """Times x genes."""
    in_own_sds: bool
    noise: Noise
    missed: float
    has_subjects: bool

    def outcome(self, size: int, method: str, fdr: float, seed: int) -> tuple[float, float, float, float]:
        # The study is the larger one less a subject or replicate, so the gain is not lost in noise.
        larger = self._simulate(size + 1, np.random.default_rng(seed))
        study = larger[larger.obs["subject"] < size].copy()
        changes = np.ptp(self.truth, axis=0) > 0
        called = _column(study, method, "padj")
        passed, passed_larger = (_column(adata, "loocv", "passed")[changes].sum() for adata in (study, larger))
        if np.isnan(called).all():
            return np.nan, np.nan, passed, passed_larger - passed
        hits = called <= fdr
        power = hits[changes].mean() if changes.any() else np.nan
        return power, hits[~changes].sum() / max(hits.sum(), 1), passed, passed_larger - passed

    def _simulate(self, size: int, rng: np.random.Generator) -> AnnData:
        attended = attended_visits(size - 1, len(self.times), self.missed, rng)
        subject, visit = np.nonzero(np.vstack([attended, rng.random(len(self.times)) >= self.missed]))
        layout = Layout.of(self.times[visit], subject if self.has_subjects else None)
        values, sds = self.noise.draw(layout, self.truth.shape[1], rng)
        obs = pd.DataFrame({"time": layout.time, "subject": subject}, index=np.arange(len(visit)).astype(str))
        values += self.truth[visit] * (sds if self.in_own_sds else 1)
        # Tests refuse values that look unlogged, and none depends on the unit.
        adata = AnnData(values / np.abs(values).max(), obs=obs)
        declare_design(adata, time="time", subject="subject" if self.has_subjects else None, independent=True)
        return adata


def _column(adata: AnnData, method: str, column: str) -> Floats:
    try:
        with warnings.catch_warnings(action="ignore", category=TsbridgeWarning):
            getattr(tl, method)(adata)
    except NotApplicableError:
        return np.full(adata.n_vars, np.nan)
    return adata.varm[method][column].to_numpy(dtype=np.float64)


def _numbers(name: str, given: object) -> Floats:
    numbers = pd.to_numeric(np.atleast_1d(np.asarray(given, dtype=object)), errors="coerce").astype(np.float64)
    if not numbers.size or not np.isfinite(numbers).all():
        raise TsbridgeError(f"{name}={given!r} must be a number or a list of numbers.")
    return numbers


def _learn(pilot: AnnData, group: str | None) -> Pilot:
    courses = read_courses(pilot)
    require_group(group, (course.group for course in courses))
    course = next(course for course in courses if group is None or course.group == str(group))
    genes = course.restrict(gene_blocks(pilot, None, None, None))
    usable = screen_genes(pilot, genes).status == Status.OK
    if not usable.any() or len(course.layout.times) < 2 or course.layout.within_df(course.layout.nuisance) < 3:
        raise TsbridgeError("The pilot has too few genes, times or samples to learn the noise from.")
    return learn_from_pilot(genes.select(usable), course.layout)


def _pilot_truth(pilot: Pilot, times: Floats, n_genes: int) -> Floats:
    if times[0] < pilot.times[0] or times[-1] > pilot.times[-1]:
        raise TsbridgeError(
            f"effect='pilot' needs times within the pilot's, {pilot.times[0]:g} to {pilot.times[-1]:g}."
        )
    interpolation = np.array([np.interp(times, pilot.times, peak) for peak in np.eye(len(pilot.times))])
    return (pilot.profiles[np.arange(n_genes) * len(pilot.profiles) // n_genes] @ interpolation).T
