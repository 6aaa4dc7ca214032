"""Serves a dataset to a module: one pruned view of a single graph, or packed mini-batches."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...data import Dataset, Edges
from ...data.arrays import Array
from ...data.edge_dropout import drop_edges
from ...data.edge_encoding import EdgeInputs
from ...data.encoding import Inputs
from ...models import Graph, GraphModule
from ...models.network import Network
from ...models.ops.sparse import SparseMatrix, to_tensor


@dataclass(frozen=True, eq=False)
class Batch:
    graph: Graph
    rows: Tensor | None = None  # which of the items asked for it holds, if not all in order
    counted: Tensor | None = None  # each item's weight in the loss, where some must not count


class Loader:
    """What is served depends on the module's shape only, so one loader serves every round."""

    def __init__(
        self,
        dataset: Dataset,
        inputs: Inputs,
        module: GraphModule,
        device: torch.device,
        size: int,
        carrying: tuple[Edges, EdgeInputs] | None = None,
    ) -> None:
        self.dataset, self.inputs, self.device, self.size = dataset, inputs, device, size
        edges, self.carried = carrying or (dataset.edges, EdgeInputs())
        self.edges = edges.with_loops if module.loops else edges
        self.lambda_max = dataset.edges.lambda_max if module.needs_lambda_max else None
        self.hops, self.batch_statistics = module.hops, module.batch_statistics

    @cached_property
    def trained(self) -> Array:
        return self.dataset.split.train

    def training_on(self, items: Array) -> "Loader":
        """A loader that trains on these items: the training items, and any others after them."""
        if len(items) == len(self.trained):
            return self
        loader = copy.copy(self)
        loader.trained = items
        for view in ("_training_view", "_opening_graph"):
            vars(loader).pop(view, None)
        return loader

    def training(self, edge_dropout: float, random: np.random.Generator) -> Iterator[Batch]:
        """One epoch over the training items."""
        raise NotImplementedError

    def evaluation(self, items: Array) -> Iterator[Batch]:
        """These items, which are in ascending order, on whole graphs."""
        raise NotImplementedError

    @cached_property
    def validation(self) -> list[Batch]:
        return list(self.evaluation(self.dataset.split.validation))

    def shared_opening(self, module: GraphModule) -> Callable[[], tuple[Tensor, ...]]:
        """A validation pass and the next training step have the same weights. Where nothing
        random comes before the module's first map, and it pays, this computes it for both.

        The function returned gives the further arguments for the module: that map, or none.
        """
        return tuple

    def outputs(self, module: GraphModule, items: Array | None = None) -> Array:
        """The module's outputs for these items, or for all."""
        items = np.arange(self.dataset.items) if items is None else items
        return evaluate(module, self.evaluation(items)).cpu().numpy()

    def fitted_outputs(self, module: GraphModule) -> Array:
        """The outputs for all items, none of which has seen its own label."""
        return self.outputs(module)

    def _graph(self, edges: Edges, nodes: Array, lambda_max: Array | None) -> Graph:
        rows = self.inputs.matrix[nodes]
        convert = SparseMatrix.from_scipy if sp.issparse(rows) else to_tensor
        inputs = convert(rows, self.device)
        return Graph(edges, inputs, self.device, lambda_max=lambda_max, carried=self.carried)


class SingleGraphLoader(Loader):
    def training(self, edge_dropout: float, random: np.random.Generator) -> Iterator[Batch]:
        batch = self._training_view
        if edge_dropout and self.hops != 0:
            thinned = drop_edges(batch.graph.edges, edge_dropout, random)
            batch = replace(batch, graph=replace(batch.graph, edges=thinned))
        if self.inputs.label_columns:
            hidden = random.random(len(self.dataset.split.train)) < 0.5
            batch = self._with_labels_hidden(batch, hidden)
        yield batch

    def evaluation(self, items: Array) -> Iterator[Batch]:
        yield self._everything if len(items) == self.edges.nodes else self._view(items, prune=True)

    def shared_opening(self, module: GraphModule) -> Callable[[], tuple[Tensor, ...]]:
        if not isinstance(module, Network) or module.blueprint.input_dropout:
            return tuple
        trained, validated = self._training_view.graph.origins, self.validation[0].graph.origins
        # Sharing takes a forward and a backward pass over all nodes, and a little copying.
        if self.inputs.label_columns or 2 * len(trained) + len(validated) < 2.3 * self.edges.nodes:
            return tuple
        return lambda: module.opening(self._opening_graph)[:1]

    def fitted_outputs(self, module: GraphModule) -> Array:
        outputs = self.outputs(module)
        if self.inputs.label_columns:
            even = np.arange(len(self.trained)) % 2 == 0
            for half in (even, ~even):
                batch = self._with_labels_hidden(self._training_view, half)
                outputs[self.trained[half]] = evaluate(module, [batch]).cpu().numpy()[half]
        return outputs

    @cached_property
    def _everything(self) -> Batch:
        return Batch(self._graph(self.edges, np.arange(self.edges.nodes), self.lambda_max))

    @cached_property
    def _opening_graph(self) -> Graph:
        graph = self._everything.graph
        if not isinstance(graph.inputs, SparseMatrix):
            return graph
        # The loss cannot reach the other rows, so the backward pass need not visit them.
        reached = self._training_view.graph.origins
        return graph.but(inputs=graph.inputs.with_gradient_only_in(reached))

    @cached_property
    def _training_view(self) -> Batch:
        return self._view(self.trained, prune=not self.batch_statistics)

    def _view(self, items: Array, *, prune: bool) -> Batch:
        """The graph with these items first and, if pruned, only the inputs that can reach them."""
        if self.hops is None:  # a user's module may rely on the nodes' numbers
            return Batch(self._everything.graph.but(wanted=to_tensor(items, self.device)))
        order, within = self.edges.by_distance(items, self.hops if prune else 0)
        nodes = order[: within[-1]] if prune else order
        graph = self._graph(self.edges.reordered(order), nodes, self.lambda_max)
        graph.wanted, graph.within = len(items), within if prune else ()
        graph.origins = to_tensor(nodes, self.device)
        return Batch(graph)

    def _with_labels_hidden(self, batch: Batch, chosen: Array) -> Batch:
        """Hide these training nodes' labels and count only their loss. Both halves are doubled."""
        inputs, wanted = batch.graph.inputs, batch.graph.wanted
        hidden, first = to_tensor(chosen, self.device), inputs.shape[1] - self.inputs.label_columns
        factors = torch.ones(inputs.shape[0], device=self.device)
        factors[wanted[: len(hidden)] if isinstance(wanted, Tensor) else slice(len(hidden))] = (
            2.0 * ~hidden
        )
        if isinstance(inputs, SparseMatrix):
            pattern = inputs.pattern
            factors = factors.index_select(0, pattern.rows).masked_fill_(pattern.columns < first, 1)
            inputs = SparseMatrix(pattern, inputs.values * factors)
        else:
            inputs = inputs.clone()
            inputs[:, first:] *= factors[:, None]
        graph = batch.graph.but(inputs=inputs)
        guessed = factors.new_ones(len(self.trained) - len(hidden))
        return Batch(graph, counted=torch.cat([2.0 * hidden, guessed]))


class GraphSetLoader(Loader):
    def training(self, edge_dropout: float, random: np.random.Generator) -> Iterator[Batch]:
        shuffled, rows = random.permutation(self._training[0]), self._training[1]
        # Batches of even size: a last one of a few graphs would upset batch norm.
        for graphs in np.array_split(shuffled, -(-len(shuffled) // self.size)):
            if edge_dropout and self.hops != 0:
                edges = drop_edges(self.edges, edge_dropout, random, graphs)
            else:
                edges = self.edges.take(graphs)
            yield self._batch(graphs, edges, rows)

    def evaluation(self, items: Array) -> Iterator[Batch]:
        graphs, rows = self._holding(items)
        for start in range(0, len(graphs), self.size):
            some = graphs[start : start + self.size]
            yield self._batch(some, self.edges.take(some), rows)

    @cached_property
    def _training(self) -> tuple[Array, Array]:
        return self._holding(self.trained)

    def _holding(self, items: Array) -> tuple[Array, Array]:
        """The graphs that hold these items, and every item's place among these, or -1."""
        rows = np.full(self.dataset.items, -1)
        rows[items] = np.arange(len(items))
        return self.dataset.graphs_of(items), rows

    def _batch(self, graphs: Array, edges: Edges, rows: Array) -> Batch:
        nodes = self.edges.nodes_of(graphs)
        lambda_max = None if self.lambda_max is None else self.lambda_max[graphs]
        graph = self._graph(edges, nodes, lambda_max)
        rows = rows[graphs if self.dataset.level == "graph" else nodes]
        if not (wanted := rows >= 0).all():
            graph.wanted = to_tensor(np.flatnonzero(wanted), self.device)
        return Batch(graph, to_tensor(rows[wanted], self.device))


@torch.no_grad()
def evaluate(module: GraphModule, batches: Iterable[Batch], *opening: Tensor) -> Tensor:
    if module.training:
        module.eval()
    scores: list[Tensor] = [module(batch.graph, *opening) for batch in batches]
    return torch.cat(scores) if len(scores) > 1 else scores[0]
