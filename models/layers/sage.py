from functools import partial

import torch
from torch import Tensor

from ..graph import Graph
from ..links import Links, averaged
from ..ops.dense import Linear, States, glorot, project, top, top_rows
from ..ops.maximum import row_maximum
from ..ops.precision import unrounded
from ..ops.sparse import Pattern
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
        heard = graph.over(partial(_loudest, unrounded(self.pool(h))), hops)
        # ReLU commutes with the maximum, which leaves fewer rows to apply it to.
        return project(heard.relu(), self.neighbours, own)


def _loudest(sent: Tensor, links: Links, pattern: Pattern) -> Tensor:
    """The maximum of the weighted messages. A cut edge sends zeros, which a ReLU cannot tell."""
    kept = None if links.shares is None else top(links.shares, pattern.entries) > 0
    if links.weights is not None:
        weights = top(links.weights, pattern.entries)
        weights = weights if kept is None else weights * kept
        return row_maximum(
            pattern.of_entries, sent.index_select(0, pattern.columns) * weights[:, None]
        )
    if kept is not None:
        columns = torch.where(kept, pattern.columns, len(sent))
        pattern, sent = (
            Pattern(pattern.offsets, columns, len(sent) + 1),
            torch.constant_pad_nd(sent, (0, 0, 0, 1)),
        )
    return row_maximum(pattern, sent)
