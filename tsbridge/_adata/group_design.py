"""The whole study as one design, in which groups can be compared."""

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing
from tsbridge.linear.groups import GroupDesign

from .courses import Course, whole_study
from .design import group_labels, read_design


def read_groups(adata: AnnData, reference: object = None) -> tuple[Course, list[str], GroupDesign]:
    """The labels have the reference first. A study without groups has no label, and is one group."""
    declared = read_design(adata)
    study, labels = whole_study(adata.obs, declared), group_labels(adata.obs, declared)
    if study.groups is None:
        return study, [], GroupDesign(study.layout, np.zeros(study.layout.n_samples, dtype=np.intp), 1)
    labels = [label for label in labels if label in study.groups]
    if reference is not None:
        if str(reference) not in labels:
            raise TsbridgeError(f"reference={reference!r} is not among the groups: {listing(labels, most=20)}.")
        labels.sort(key=lambda label: label != str(reference))
    return study, labels, GroupDesign(study.layout, pd.Index(labels).get_indexer(study.groups), len(labels))
