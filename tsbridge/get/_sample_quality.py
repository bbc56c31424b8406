import pandas as pd
from anndata import AnnData

from tsbridge._adata.cell_types import stacking
from tsbridge._adata.design import read_design, sample_times
from tsbridge._adata.expression import gene_blocks
from tsbridge._adata.outliers import compared_values, unusually_loaded
from tsbridge._adata.replicates import replicate_cells
from tsbridge._errors import TsbridgeError
from tsbridge.preprocess.sample_quality import QUANTILES, assess_samples


@stacking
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
    its root mean square difference from the two most similar samples. ``outlier`` marks a distance more
    than 1.5 times the median, 5 robust SDs above it, and 1.5 times that of most of the sample's own
    replicates; or a loading far from all others. ``pc1`` and ``pc2`` are principal components, whose shares
    of the variance are in ``.attrs["explained"]``.
    """
    design = read_design(adata)
    values = compared_values(adata, gene_blocks(adata, layer, None, None))
    if adata.n_obs < 2 or not values.size:
        raise TsbridgeError("Comparing samples needs two of them, and a gene with values.")
    quality = assess_samples(values, replicate_cells(adata, pool_times=False)[0])
    table = pd.DataFrame(
        {
            "time": sample_times(adata.obs, design),
            **({"group": adata.obs[design.group].astype(str).to_numpy()} if design.group else {}),
            "missing": quality.missing,
            **{f"q{100 * level:02.0f}": quality.relative[:, at] for at, level in enumerate(QUANTILES)},
            "distance": quality.distance,
            "outlier": quality.outlier | (unusually_loaded(adata) & (layer is None)),
            "pc1": quality.components[:, 0],
            "pc2": quality.components[:, 1],
        },
        index=adata.obs_names,
    )
    table.attrs["explained"] = quality.explained.tolist()
    return table
