"""A stored test, run again as it was on other values of its samples."""

import inspect
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge import tl
from tsbridge._adata.courses import read_courses
from tsbridge._adata.declare import declare_design
from tsbridge._adata.design import read_design
from tsbridge._adata.estimated_means import GroupMeans, estimate_means
from tsbridge._adata.record import read_record, update_record
from tsbridge._adata.slots import Run, Stored, load_runs
from tsbridge._adata.tested_values import tested_samples
from tsbridge._catalogue import function_of
from tsbridge._errors import TsbridgeWarning
from tsbridge._types import Bools, Floats

_LABEL_EVERY_GENE = {"alpha": 1.0, "alpha0": 1.0, "adjust": None}


@dataclass(frozen=True)
class Rerun:
    scratch: AnnData
    method: str
    options: dict[str, Any]
    params: dict[str, Any]
    """As the test would store them."""

    @classmethod
    def of(cls, adata: AnnData, key: str, run: Run, n_genes: int, weights: Floats | None) -> Self:
        stored, samples = load_runs(adata, key), tested_samples(adata, key, run)
        layout = samples.layout
        covariates = {f"covariate{number}": column for number, column in enumerate(layout.covariates.T)}
        obs = pd.DataFrame({"time": layout.time, **covariates})
        design: dict[str, Any] = {"time": "time", "slopes": list(covariates), "independent": True}
        if layout.subject is not None:
            # Samples are sorted by subject and name, and padding keeps them in the course's order.
            obs["subject"], design["subject"] = [f"{subject:09d}" for subject in layout.subject], "subject"
        if run.is_difference:
            obs["group"], baseline = samples.groups, read_design(adata).baseline
            design |= {"group": "group", "baseline": baseline if baseline in set(obs["group"]) else None}
        scratch = AnnData(np.zeros((len(obs), n_genes)), obs=obs.rename(index="{:09d}".format))
        declare_design(scratch, **design)
        if weights is not None:
            scratch.layers["weights"] = np.nan_to_num(weights)
        accepted = inspect.signature(getattr(tl, function_of(stored.method))).parameters
        options = {"time_transform": None, "other": False, **stored.params, **_LABEL_EVERY_GENE, "layer": None}
        options["weights"] = (
            "auto" if stored.params.get("weigh_samples") else None if weights is None else "weights"
        )
        plain = {name: np.asarray(value).tolist() for name, value in options.items() if name in accepted}
        scale = {} if "layer" in stored.params else read_record(adata, "scale")
        kept = {name: scale[name] for name in ("scale", "offset") if name in scale}
        update_record(
            scratch, "scale", {**kept, "looks": "linear", "weights": None if weights is None else "weights"}
        )
        params = {**stored.params, "layer": None, "weights": None if weights is None else "weights"}
        return cls(scratch, stored.method, plain, params)

    def __call__(self, values: Floats, chosen: Bools, n_jobs: int | None) -> Stored:
        """The result for `chosen` genes, each labelled as if it were significant."""
        self.scratch.X = values
        with warnings.catch_warnings(action="ignore", category=TsbridgeWarning):
            test = getattr(tl, function_of(self.method))
            test(self.scratch, **self.options, mask_var=chosen, n_jobs=n_jobs, key_added=self.method)
        return load_runs(self.scratch, self.method)

    def means(self, values: Floats, n_jobs: int | None) -> GroupMeans:
        """The shrunken means of one course, without the cost of its test."""
        self.scratch.X = values
        return estimate_means(
            self.scratch, Stored(self.method, self.params, []), read_courses(self.scratch)[0], n_jobs
        )
