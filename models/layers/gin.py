from torch import Tensor

from ..blueprint import Blueprint
from ..dense import Linear, States, glorot, project
from ..graph import Graph, summed
from .base import Layer


class GIN(Layer):
    """`MLP((A + I) h)`, with one hidden layer in the MLP (Xu et al., with epsilon 0)."""

    loops = True

    def build(self, inputs: int, outputs: int, blueprint: Blueprint, final: bool) -> None:
        self.first = Linear(inputs, blueprint.width)
        self.weight = glorot(blueprint.width, outputs)

    def forward(self, graph: Graph, h: States, hops: int) -> Tensor:
        assert self.first.bias is not None
        hidden = graph.convolve(summed, h, self.first.weight, self.first.bias, hops)
        return project(hidden.relu_(), self.weight, self.bias)
