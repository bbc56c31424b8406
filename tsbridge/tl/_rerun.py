"""A stored test, run again as it was on other values of one time course."""

import inspect
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge import tl
from tsbridge._adata.declare import declare_design
from tsbridge._adata.labels import course_of
from tsbridge._adata.record import read_record, update_record
from tsbridge._adata.slots import Run, load_runs
from tsbridge._errors import TsbridgeWarning
from tsbridge._types import Bools, Floats

_LABEL_EVERY_GENE = {"alpha": 1.0, "alpha0": 1.0, "adjust": None}


@dataclass(frozen=True)
class Rerun:
    scratch: AnnData
    method: str
    options: dict[str, Any]

    @classmethod
    def of(cls, adata: AnnData, key: str, run: Run, n_genes: int, weights: Floats | None) -> "Rerun":
        stored, layout = load_runs(adata, key), course_of(adata, key, run).layout
        covariates = {f"covariate{number}": column for number, column in enumerate(layout.covariates.T)}
        subject = {} if layout.subject is None else {"subject": layout.subject}
        obs = pd.DataFrame({"time": layout.time, **subject, **covariates})
        # Samples are sorted by subject and name, and padding keeps them in the course's order.
        obs = obs.assign(**{name: obs[name].map("{:09d}".format) for name in subject})
        scratch = AnnData(np.zeros((len(obs), n_genes)), obs=obs.rename(index="{:09d}".format))
        declare_design(
            scratch, time="time", subject="subject" if subject else None, slopes=list(covariates), independent=True
        )
        if weights is not None:
            scratch.layers["weights"] = np.nan_to_num(weights)
        accepted = inspect.signature(getattr(tl, stored.method)).parameters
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
        return cls(scratch, stored.method, plain)

    def __call__(self, values: Floats, chosen: Bools, n_jobs: int | None) -> Run:
        """The result for `chosen` genes, each labelled as if it were significant."""
        self.scratch.X = values
        with warnings.catch_warnings(action="ignore", category=TsbridgeWarning):
            getattr(tl, self.method)(self.scratch, **self.options, mask_var=chosen, n_jobs=n_jobs)
        return load_runs(self.scratch, self.method).runs[0]
