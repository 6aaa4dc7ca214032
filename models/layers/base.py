import torch
from torch import Tensor, nn

from ..blueprint import Blueprint
from ..graph import Graph
from ..ops.dense import States


class Layer(nn.Module):
    """Maps `graph.rows(hops + self.hops)` node states to `graph.rows(hops)`, with no activation.

    `hops` is how many hops the later layers still take. A `final` layer gives the outputs. A
    layer that `restarts` is given `initial`, the network's embedding after a ReLU.
    """

    hops = 1
    loops = needs_lambda_max = restarts = takes_edge_features = False

    def __init__(self, inputs: int, outputs: int, blueprint: Blueprint, *, final: bool) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.blueprint, self.final = blueprint, final
        self.build(inputs, outputs)

    def build(self, inputs: int, outputs: int) -> None:
        """Create the weights."""
        raise NotImplementedError

    def forward(self, graph: Graph, h: States, hops: int, initial: Tensor | None = None) -> Tensor:
        raise NotImplementedError
