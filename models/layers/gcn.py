from torch import Tensor

from ..graph import Graph
from ..links import normalised
from ..ops.dense import States, glorot
from .base import Layer


class GCN(Layer):
    """`D^-1/2 (A + I) D^-1/2 h W + b`, where `D` counts the loops (Kipf and Welling)."""

    loops = True

    def build(self, inputs: int, outputs: int) -> None:
        self.weight = glorot(inputs, outputs)

    def forward(self, graph: Graph, h: States, hops: int, initial: Tensor | None = None) -> Tensor:
        return graph.convolve(normalised, h, self.weight, self.bias, hops)
