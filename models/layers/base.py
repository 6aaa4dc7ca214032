import torch
from torch import Tensor, nn

from ..blueprint import Blueprint
from ..dense import States
from ..graph import Graph


class Layer(nn.Module):
    """Maps `graph.rows(hops + self.hops)` node states to `graph.rows(hops)`, with no activation.

    `hops` is how many hops the later layers still take. A `final` layer gives the outputs.
    """

    hops = 1
    loops = False
    needs_lambda_max = False

    def __init__(self, inputs: int, outputs: int, blueprint: Blueprint, *, final: bool) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.build(inputs, outputs, blueprint, final)

    def build(self, inputs: int, outputs: int, blueprint: Blueprint, final: bool) -> None:
        """Create the weights."""
        raise NotImplementedError

    def forward(self, graph: Graph, h: States, hops: int) -> Tensor:
        raise NotImplementedError
