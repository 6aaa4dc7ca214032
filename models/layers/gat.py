import torch
from torch import Tensor
from torch.nn import functional

from ..blueprint import Blueprint
from ..dense import States, glorot, project
from ..graph import Graph
from ..sparse import SparseMatrix
from .base import Layer


class GAT(Layer):
    """`sum_j softmax_j(LeakyReLU(a . z_j + c . z_i)) z_j` for each head, with `z = h W`.

    The sum is over a node's neighbours and itself (Velickovic et al.). Heads are joined, and cut
    to the layer's width if they do not divide it. A final layer has one head.
    """

    loops = True

    def build(self, inputs: int, outputs: int, blueprint: Blueprint, final: bool) -> None:
        self.heads = 1 if final else blueprint.heads
        self.channels = -(-outputs // self.heads)
        self.weight = glorot(inputs, self.heads * self.channels)
        self.as_source = glorot(self.heads, self.channels)
        self.as_target = glorot(self.heads, self.channels)

    def forward(self, graph: Graph, h: States, hops: int) -> Tensor:
        # Each head is a copy of the graph, so that one product serves them all.
        pattern, rows = graph.pattern(hops).repeated(self.heads), graph.rows(hops)
        z = project(h, self.weight).view(-1, self.heads, self.channels).transpose(0, 1).contiguous()
        source, target = (torch.stack([self.as_source, self.as_target], 1) @ z.mT).unbind(1)
        scores = source.flatten().index_select(0, pattern.columns)
        scores = scores + target[:, :rows].flatten().index_select(0, pattern.rows)
        scores = functional.leaky_relu(scores, 0.2)

        largest = torch.segment_reduce(scores.detach(), "max", offsets=pattern.offsets, unsafe=True)
        weights = (scores - largest.index_select(0, pattern.rows)).exp()
        totals = weights.new_zeros(pattern.height).index_add(0, pattern.rows, weights)
        weights = weights / totals.index_select(0, pattern.rows)

        mixed = SparseMatrix(pattern, weights) @ z.view(-1, self.channels)
        joined = mixed.view(self.heads, rows, self.channels).transpose(0, 1).flatten(1)
        return joined[:, : len(self.bias)] + self.bias
