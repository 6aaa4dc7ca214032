from torch import Tensor

from ..graph import Graph
from ..ops.dense import States, glorot, project
from .base import Layer


class Pointwise(Layer):
    """`h W + b`: a layer that sees no edges."""

    hops = 0

    def build(self, inputs: int, outputs: int) -> None:
        self.weight = glorot(inputs, outputs)

    def forward(self, graph: Graph, h: States, hops: int, initial: Tensor | None = None) -> Tensor:
        return project(h, self.weight, self.bias)
