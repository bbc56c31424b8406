"""The one pipeline that takes genes through a function in blocks."""

from .genes import GeneBlocks
from .per_gene import PerGene, concatenate, take

__all__ = ["GeneBlocks", "PerGene", "concatenate", "take"]
