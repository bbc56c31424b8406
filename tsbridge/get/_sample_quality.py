import numpy as np
import pandas as pd
from anndata import AnnData

from tsbridge._adata.design import read_design
from tsbridge._adata.expression import LOW_EXPRESSION, gene_blocks
from tsbridge._adata.times import parse_times
from tsbridge._errors import TsbridgeError
from tsbridge.preprocess.sample_quality import QUANTILES, assess_samples

MOST_GENES = 5000


def sample_quality(adata: AnnData, *, layer: str | None = None) -> pd.DataFrame:
    """How each sample compares with the others, judged on up to 5,000 evenly spaced expressed genes.

    Parameters
    ----------
    adata
        Normalised samples x genes, with its design declared.
    layer
        The layer to read, or ``X``.

    Returns
    -------
    One row for each row of ``.obs``, with its ``time`` and ``group``. ``missing`` is its share of missing
    values, and ``q05`` to ``q95`` are quantiles of its differences from each gene's median. ``distance`` is
    its root mean square difference from the two most similar samples; ``outlier`` marks a distance more
    than 1.5 times the median and 5 robust SDs above it. ``pc1`` and ``pc2`` are principal components, whose
    shares of the variance are in ``.attrs["explained"]``.
    """
    design = read_design(adata)
    low = adata.var[LOW_EXPRESSION].to_numpy(dtype=bool) if LOW_EXPRESSION in adata.var else np.zeros(0, bool)
    expressed = np.flatnonzero(~low) if not low.all() else np.arange(adata.n_vars)
    spaced = expressed[:: len(expressed) // MOST_GENES + 1]
    values = gene_blocks(adata, layer, None, None).select(spaced).read()[0]
    values = values[:, ~np.isinf(values).any(axis=0) & ~np.isnan(values).all(axis=0)]
    if adata.n_obs < 2 or not values.size:
        raise TsbridgeError("Comparing samples needs two of them, and a gene with values.")
    quality = assess_samples(values)
    table = pd.DataFrame(
        {
            "time": parse_times(adata.obs[design.time], design.time_unit)[0],
            **({"group": adata.obs[design.group].astype(str).to_numpy()} if design.group else {}),
            "missing": quality.missing,
            **{f"q{100 * level:02.0f}": quality.relative[:, at] for at, level in enumerate(QUANTILES)},
            "distance": quality.distance,
            "outlier": quality.outlier,
            "pc1": quality.components[:, 0],
            "pc2": quality.components[:, 1],
        },
        index=adata.obs_names,
    )
    table.attrs["explained"] = quality.explained.tolist()
    return table
