import torch
from torch import Tensor

from ..graph import Graph
from ..links import Links
from ..ops.attention import attend
from ..ops.dense import States, glorot, leading, project
from ..ops.precision import as_states, unrounded
from ..ops.sparse import Pattern
from .base import Layer


class GAT(Layer):
    """`sum_j softmax_j(LeakyReLU(a . z_j + c . z_i)) z_j` for each head, with `z = h W`.

    The sum is over a node's neighbours and itself (Velickovic et al.). Heads are joined, and cut
    to the layer's width if they do not divide it. A final layer has one head.
    """

    loops = True

    def build(self, inputs: int, outputs: int) -> None:
        self.heads = 1 if self.final else self.blueprint.heads
        self.channels = -(-outputs // self.heads)
        self.weight = glorot(inputs, self.heads * self.channels)
        self.as_source = glorot(self.heads, self.channels)
        self.as_target = glorot(self.heads, self.channels)

    def forward(self, graph: Graph, h: States, hops: int, initial: Tensor | None = None) -> Tensor:
        z = unrounded(project(h, self.weight))
        # Both attention vectors of every head, as one matrix that scores all nodes at once.
        own_head = torch.eye(self.heads, device=z.device)[:, None, None, :]
        scorer = torch.stack([self.as_source, self.as_target], 2)[..., None] * own_head
        source, target = unrounded(project(z, scorer.view(z.shape[1], -1))).chunk(2, dim=1)

        source = source.contiguous()

        def attended(links: Links, pattern: Pattern) -> Tensor:
            own, priors = (
                links.own(target, pattern.height),
                leading(links.strengths, pattern.entries),
            )
            return attend(pattern, source, own, z, priors, links.first)

        joined = graph.over(attended, hops)
        joined = joined[:, : len(self.bias)] if len(self.bias) % self.heads else joined
        return as_states(joined + self.bias)
