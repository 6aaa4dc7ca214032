"""A learner written with DGL, which `make dgl` installs. Run it from this folder:

gnnboost search --data demo --out runs/dgl --trials 8 \\
    --set architecture=dgl_learner:SgcNet 'hops=[1,2,3]'
"""

import dgl
import torch
from dgl.nn import SGConv
from torch import Tensor, nn


class SgcNet(nn.Module):
    """An MLP on each node's own features beside its neighbourhood's smoothed ones."""

    def __init__(self, inputs: int, outputs: int, width: int, hops: int = 2) -> None:
        super().__init__()
        self.hops = hops
        self.own = nn.Linear(inputs, width)
        self.smoothed = SGConv(inputs, width, hops, allow_zero_in_degree=True)
        self.head = nn.Linear(2 * width, outputs)

    def forward(self, graph: dgl.DGLGraph, x: Tensor) -> Tensor:
        """The graph has both directions of each edge and no loops, and may be a batch."""
        return self.head(torch.cat([self.own(x), self.smoothed(graph, x)], dim=1).relu())
