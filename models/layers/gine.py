from torch import Tensor

from ..graph import Graph, summed
from ..ops.dense import Embedded, States, glorot, project, top
from ..ops.messages import summed_messages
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
        if self.edge is None:
            heard = graph.operator(summed, hops) @ h.relu()
        else:
            pattern, weights = graph.pattern(hops), graph.entry_weights(hops)
            heard = summed_messages(pattern, weights, h, graph.entry_features(hops), self.edge)
        hidden: Tensor = self.first.forward(heard + top(h, len(heard)))
        return project(hidden.relu_(), self.weight, self.bias)
