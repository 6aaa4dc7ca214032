"""One graph, trained whole, through views that leave out what cannot reach the loss."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ....data import Edges
from ....data.arrays import Array
from ....models import Graph, GraphModule
from ....models.network import Network
from ....models.ops.sparse import SparseMatrix, to_device, to_tensor
from ..edge_dropout import Pairs
from .base import Batch, Loader


class SingleGraphLoader(Loader):
    def training(self, edge_dropout: float, random: np.random.Generator) -> Iterator[Batch]:
        graph = self._training_view[0]
        if edge_dropout and self.shape.hops != 0:
            graph = graph.thinned(self._pairs.drop(edge_dropout))
        if not self.inputs.label_columns:
            yield Batch(graph)
        else:
            hidden = torch.rand(len(self.dataset.split.train), device=self.device) < 0.5
            yield self._with_labels_hidden(graph, hidden)

    def evaluation(self, items: Array) -> Iterator[Batch]:
        whole = len(items) == self.edges.nodes
        yield Batch(self._everything if whole else self._view(items, prune=True)[0])

    def shared_opening(self, module: GraphModule) -> Callable[[], tuple[Tensor, ...]]:
        if not isinstance(module, Network) or module.blueprint.input_dropout:
            return tuple
        views = self._training_view[0], self.validation[0].graph
        trained, validated = (view.inputs.shape[0] for view in views)
        # Sharing takes a forward and a backward pass over all nodes, and a little copying.
        if self.inputs.label_columns or 2 * trained + validated < 2.3 * self.edges.nodes:
            return tuple
        return lambda: module.opening(self._opening_graph)[:1]

    def _hiding(self, chosen: Array) -> Batch:
        return self._with_labels_hidden(self._training_view[0], to_tensor(chosen, self.device))

    @cached_property
    def _everything(self) -> Graph:
        inputs = to_device(self.inputs.matrix, self.device)
        return Graph.of(self.edges, inputs, self.device, self.carried, self._lambda_max)

    @cached_property
    def _opening_graph(self) -> Graph:
        graph, reached = self._everything, self._training_view[0].origins
        if not isinstance(graph.inputs, SparseMatrix) or reached is None:
            return graph
        # The loss cannot reach the other rows, so the backward pass need not visit them.
        return replace(graph, inputs=graph.inputs.with_gradient_only_in(reached))

    @cached_property
    def _training_view(self) -> tuple[Graph, Edges]:
        return self._view(self.trained, prune=not self.shape.batch_statistics)

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs.of(self._training_view[1], self.device)

    def _view(self, items: Array, *, prune: bool) -> tuple[Graph, Edges]:
        """The graph with these items first and, if pruned, only the inputs that can reach them."""
        if self.shape.hops is None:  # a user's module may rely on the nodes' numbers
            return replace(self._everything, wanted=to_tensor(items, self.device)), self.edges
        order, within = self.edges.by_distance(items, self.shape.hops if prune else 0)
        nodes, edges = order[: within[-1]] if prune else order, self.edges.reordered(order)
        inputs = to_device(self.inputs.matrix[nodes], self.device)
        graph = Graph.of(edges, inputs, self.device, self.carried, self._lambda_max)
        graph.wanted, graph.within = len(items), within if prune else ()
        graph.origins = to_tensor(nodes, self.device)
        return graph, edges

    def _with_labels_hidden(self, graph: Graph, hidden: Tensor) -> Batch:
        """Hide these training nodes' labels and count only their loss. Both halves are doubled."""
        inputs, wanted, known = graph.inputs, graph.wanted, len(hidden)
        assert isinstance(inputs, Tensor | SparseMatrix)
        factors = torch.ones(inputs.shape[0], device=self.device)
        factors[wanted[:known] if isinstance(wanted, Tensor) else slice(known)] = 2.0 * ~hidden
        counted = torch.cat([2.0 * hidden, factors.new_ones(len(self.guessed))])
        return Batch(
            replace(graph, inputs=self._with_labels_scaled(inputs, factors)), None, counted
        )
