"""One file for each sample, as featureCounts is often run. Each is an ordinary table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._errors import TsbridgeError, listing

from .assemble import assemble


def join_samples(parts: Sequence[AnnData], names: Sequence[str]) -> AnnData:
    """Files of different samples and the same genes, in any order, as one."""
    genes = parts[0].var_names
    for part, name in zip(parts, names, strict=True):
        if len(strays := genes.symmetric_difference(part.var_names)):
            raise TsbridgeError(f"{names[0]} and {name} have different genes: {listing(strays)}.")
    values = np.concatenate([part.X[:, part.var_names.get_indexer(genes)] for part in parts])
    obs = pd.concat([part.obs for part in parts])
    if len(obs) == len(parts) and obs.index.nunique() == 1:  # every BAM file was called Aligned.out.bam, say
        obs.index = pd.Index([Path(name.removesuffix(".gz")).stem for name in names])
    return assemble(values, obs, parts[0].var, listing(names))
