"""Draw overview.png, from the T-cell data of Rade et al. (2023): `python docs/images/overview.py`."""

from pathlib import Path

from matplotlib import pyplot as plt

import tsbridge as tsb

GENES = ["IL2", "MKI67", "KLF2", "MYC"]
RISING = ["IL2", "IFNG", "CD69", "MYC", "IL2RA", "GZMB", "LAG3", "PCNA", "MCM2", "MKI67", "TOP2A", "CCNB1"]
FALLING = ["KLF2", "TCF7", "IL7R", "S1PR1", "TXNIP"]

adata = tsb.datasets.tcell_activation()
adata.obs["group"] = adata.obs["group"].replace({"act": "activated", "ctr": "resting", "Initiation": "start"})
tsb.pp.setup(adata, time="time", subject="subject", group="group", baseline="start", time_unit="h")
tsb.run(adata, methods="growth_curve")

figure = plt.figure(figsize=(11, 4.8), layout="constrained")
left, right = figure.subfigures(1, 2, width_ratios=[6, 5])
for ax, gene in zip(left.subplots(2, 2, sharex=True).flat, GENES, strict=True):
    legend = tsb.pl.curves(adata, gene, ax=ax).get_legend()
    legend.remove()
    ax.set(xlabel=ax.get_xlabel() if gene in GENES[2:] else "", ylabel="log2 CPM" if gene in GENES[::2] else "")
labels = [text.get_text() for text in legend.get_texts()]
left.legend(legend.legend_handles, labels, loc="outside upper center", ncols=3, frameon=False, handletextpad=0)
tsb.pl.heatmap(adata, genes=RISING + FALLING, ax=right.subplots())
figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)
