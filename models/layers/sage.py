from torch import Tensor

from ..graph import Graph, averaged
from ..ops.dense import Linear, States, glorot, project, top_rows
from ..ops.maximum import row_maximum
from .base import Layer


class SageMean(Layer):
    """`h W_self + mean(neighbours' h) W_neighbours + b` (Hamilton et al.)."""

    def build(self, inputs: int, outputs: int) -> None:
        self.own = glorot(inputs, outputs)
        self.neighbours = glorot(inputs, outputs)

    def forward(self, graph: Graph, h: States, hops: int, initial: Tensor | None = None) -> Tensor:
        own = project(top_rows(h, graph.rows(hops)), self.own, self.bias)
        return graph.convolve(averaged, h, self.neighbours, own, hops)


class SagePool(SageMean):
    """As `SageMean`, with `max(relu(neighbours' h W_pool + b_pool))` in place of the mean."""

    def build(self, inputs: int, outputs: int) -> None:
        super().build(inputs, outputs)
        self.pool = Linear(inputs, inputs)

    def forward(self, graph: Graph, h: States, hops: int, initial: Tensor | None = None) -> Tensor:
        own = project(top_rows(h, graph.rows(hops)), self.own, self.bias)
        pattern, sent = graph.pattern(hops), self.pool(h)
        if (weights := graph.entry_weights(hops)) is not None:
            sent = sent.index_select(0, pattern.columns) * weights[:, None]
            pattern = pattern.of_entries
        # ReLU commutes with the maximum, which leaves fewer rows to apply it to.
        return project(row_maximum(pattern, sent).relu(), self.neighbours, own)
