import torch
from torch import Tensor, nn

from ..graph import Graph
from ..ops.dense import States
from .base import Layer


class BothWays(Layer):
    """The mean of one layer along the edges and another against them (Rossi et al.'s Dir-GNN)."""

    def __init__(self, along: Layer, against: Layer) -> None:
        nn.Module.__init__(self)
        self.along, self.against = along, against
        self.hops, self.loops, self.restarts = along.hops, along.loops, along.restarts
        self.needs_lambda_max = along.needs_lambda_max
        self.takes_edge_features = along.takes_edge_features

    def forward(self, graph: Graph, h: States, hops: int, initial: Tensor | None = None) -> Tensor:
        along, against = graph.ways
        return torch.lerp(
            self.along.forward(along, h, hops, initial),
            self.against.forward(against, h, hops, initial),
            0.5,
        )
