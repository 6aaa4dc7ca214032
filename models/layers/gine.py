from functools import partial

from torch import Tensor

from ..graph import Graph
from ..links import Links, summed
from ..ops.dense import Embedded, States, glorot, leading, project, top
from ..ops.messages import summed_messages
from ..ops.precision import unrounded
from ..ops.sparse import Pattern
from .gin import GIN


class GINE(GIN):
    """`MLP(h_i + sum_j relu(h_j + e_ij W_e))`, for edge features `e` (Hu et al.)."""

    loops, takes_edge_features = False, True

    def build(self, inputs: int, outputs: int) -> None:
        super().build(inputs, outputs)
        self.edge = glorot(width, inputs) if (width := self.blueprint.edge_inputs) else None

    def forward(self, graph: Graph, h: States, hops: int, initial: Tensor | None = None) -> Tensor:
        h = project(h.inputs, h.weight, h.bias) if isinstance(h, Embedded) else h
        assert isinstance(h, Tensor)
        h = unrounded(h)
        if self.edge is None:
            heard = graph.spread(summed, h.relu(), hops)
        else:
            heard = graph.over(partial(_messages, h, self.edge), hops)
        hidden: Tensor = self.first.forward(heard + top(h, len(heard)))
        return project(hidden.relu_(), self.weight, self.bias)


def _messages(h: Tensor, edge_map: Tensor, links: Links, pattern: Pattern) -> Tensor:
    assert links.features is not None
    weights, features = (
        leading(links.strengths, pattern.entries),
        top(links.features, pattern.entries),
    )
    return summed_messages(pattern, weights, h, features, edge_map)
