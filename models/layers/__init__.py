"""Message-passing layers, one a file."""

from .base import Layer
from .both_ways import BothWays
from .chebyshev import Chebyshev
from .gat import GAT
from .gcn import GCN
from .gcnii import GCNII
from .gin import GIN
from .gine import GINE
from .pointwise import Pointwise
from .sage import SageMean, SagePool

__all__ = [
    "GAT",
    "GCN",
    "GCNII",
    "GIN",
    "GINE",
    "BothWays",
    "Chebyshev",
    "Layer",
    "Pointwise",
    "SageMean",
    "SagePool",
]
