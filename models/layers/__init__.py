"""Message-passing layers, one a file."""

from .base import Layer
from .chebyshev import Chebyshev
from .gat import GAT
from .gcn import GCN
from .gcnii import GCNII
from .gin import GIN
from .pointwise import Pointwise
from .sage import SageMean, SagePool

__all__ = ["GAT", "GCN", "GCNII", "GIN", "Chebyshev", "Layer", "Pointwise", "SageMean", "SagePool"]
