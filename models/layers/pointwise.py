from torch import Tensor

from ..blueprint import Blueprint
from ..dense import States, glorot, project
from ..graph import Graph
from .base import Layer


class Pointwise(Layer):
    """`h W + b`: a layer that sees no edges."""

    hops = 0

    def build(self, inputs: int, outputs: int, blueprint: Blueprint, final: bool) -> None:
        self.weight = glorot(inputs, outputs)

    def forward(self, graph: Graph, h: States, hops: int) -> Tensor:
        return project(h, self.weight, self.bias)
