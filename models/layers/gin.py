from torch import Tensor

from ..graph import Graph
from ..links import summed
from ..ops.dense import Linear, States, glorot, project
from .base import Layer


class GIN(Layer):
    """`MLP((A + I) h)`, with one hidden layer in the MLP (Xu et al., with epsilon 0)."""

    loops = True

    def build(self, inputs: int, outputs: int) -> None:
        self.first = Linear(inputs, self.blueprint.width)
        self.weight = glorot(self.blueprint.width, outputs)

    def forward(self, graph: Graph, h: States, hops: int, initial: Tensor | None = None) -> Tensor:
        assert self.first.bias is not None
        hidden = graph.convolve(summed, h, self.first.weight, self.first.bias, hops)
        return project(hidden.relu_(), self.weight, self.bias)
