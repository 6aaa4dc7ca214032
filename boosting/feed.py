"""Serves a dataset to a learner: one pruned view of a single graph, or packed mini-batches."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ..data import Dataset, Edges
from ..data.arrays import Array
from ..data.edge_dropout import drop_edges
from ..data.encoding import Inputs
from ..models import Graph, Learner
from ..models.network import Network
from ..models.sparse import SparseMatrix, to_tensor
from .settings import Settings


@dataclass(frozen=True, eq=False)
class Batch:
    graph: Graph
    items: Tensor
    counted: Tensor | None = None  # each item's weight in the loss, where some must not count


class Feed:
    """What is served depends on the learner's shape only, so one feed serves every round."""

    def __init__(
        self, dataset: Dataset, inputs: Inputs, learner: Learner, device: torch.device, size: int
    ) -> None:
        self.dataset, self.inputs, self.device, self.size = dataset, inputs, device, size
        self.edges = dataset.edges.with_loops if learner.loops else dataset.edges
        self.lambda_max = dataset.edges.lambda_max if learner.needs_lambda_max else None
        self.hops, self.batch_statistics = learner.hops, learner.batch_statistics
        self.guessed: Array = np.empty(0, np.int64)

    def also_training(self, nodes: Array) -> "Feed":
        """A feed of a single graph that serves these nodes too, after the training items."""
        feed = copy.copy(self)
        feed.guessed = nodes
        for view in ("_training_view", "_opening_graph"):
            vars(feed).pop(view, None)
        return feed

    def training(self, edge_dropout: float, random: np.random.Generator) -> Iterator[Batch]:
        """One epoch over the training items."""
        raise NotImplementedError

    def evaluation(self, items: Array) -> Iterator[Batch]:
        """These items, which are in ascending order, on whole graphs."""
        raise NotImplementedError

    @cached_property
    def validation(self) -> list[Batch]:
        return list(self.evaluation(self.dataset.split.validation))

    def shared_opening(self, learner: Learner, settings: Settings) -> Callable[[], Tensor] | None:
        """A validation pass and the next training step have the same weights. Where nothing
        random comes before the learner's first map, and it pays, this computes it for both.
        """
        return None

    def outputs(self, learner: Learner, items: Array | None = None) -> Array:
        """The learner's outputs for these items, or for all."""
        items = np.arange(self.dataset.items) if items is None else items
        return evaluate(learner, self.evaluation(items)).cpu().numpy()

    def training_outputs(self, learner: Learner, outputs: Array) -> Array:
        """The training items' outputs, none of which may have seen its own label."""
        return outputs[self.dataset.split.train]

    def _graph(self, edges: Edges, nodes: Array, lambda_max: Array | None) -> Graph:
        rows = self.inputs.matrix[nodes]
        convert = SparseMatrix.from_scipy if sp.issparse(rows) else to_tensor
        return Graph(edges, convert(rows, self.device), self.device, lambda_max=lambda_max)


class SingleGraphFeed(Feed):
    def training(self, edge_dropout: float, random: np.random.Generator) -> Iterator[Batch]:
        batch = self._training_view
        if edge_dropout and self.hops != 0:
            thinned = drop_edges(batch.graph.edges, edge_dropout, random)
            batch = replace(batch, graph=replace(batch.graph, edges=thinned))
        if self.inputs.shows_labels:
            hidden = random.random(len(self.dataset.split.train)) < 0.5
            batch = _with_labels_hidden(batch, to_tensor(hidden, self.device))
        yield batch

    def evaluation(self, items: Array) -> Iterator[Batch]:
        yield self._everything if len(items) == self.edges.nodes else self._view(items, prune=True)

    def shared_opening(self, learner: Learner, settings: Settings) -> Callable[[], Tensor] | None:
        random = settings.input_dropout or settings.edge_dropout or self.inputs.shows_labels
        if random or not isinstance(learner, Network):
            return None
        trained, validated = (
            len(batch.graph.origins) for batch in (self._training_view, *self.validation)
        )
        # Sharing takes a forward and a backward pass over all nodes, and a little copying.
        if 2 * trained + validated < 2.3 * self.edges.nodes:
            return None
        return lambda: learner.opening(self._opening_graph)

    def training_outputs(self, learner: Learner, outputs: Array) -> Array:
        if not self.inputs.shows_labels:
            return super().training_outputs(learner, outputs)
        view = self._training_view
        even = torch.arange(len(view.items), device=self.device) % 2 == 0
        halves = [evaluate(learner, [_with_labels_hidden(view, half)]) for half in (even, ~even)]
        return torch.where(even[:, None], halves[0], halves[1]).cpu().numpy()

    @cached_property
    def _everything(self) -> Batch:
        nodes = np.arange(self.edges.nodes)
        return Batch(self._graph(self.edges, nodes, self.lambda_max), to_tensor(nodes, self.device))

    @cached_property
    def _opening_graph(self) -> Graph:
        graph = self._everything.graph
        if not isinstance(graph.inputs, SparseMatrix):
            return graph
        # The loss cannot reach the other rows, so the backward pass need not visit them.
        return graph.with_inputs(
            graph.inputs.with_gradient_only_in(self._training_view.graph.origins)
        )

    @cached_property
    def _training_view(self) -> Batch:
        trained = np.append(self.dataset.split.train, self.guessed)
        return self._view(trained, prune=not self.batch_statistics)

    def _view(self, items: Array, *, prune: bool) -> Batch:
        """The graph with these items first and, if pruned, only the inputs that can reach them."""
        if self.hops is None:  # a user's module may rely on the nodes' numbers
            graph = copy.copy(self._everything.graph)
            graph.wanted = to_tensor(items, self.device)
            return Batch(graph, graph.wanted)
        order, within = self.edges.by_distance(items, self.hops if prune else 0)
        nodes = order[: within[-1]] if prune else order
        graph = self._graph(self.edges.reordered(order), nodes, self.lambda_max)
        graph.wanted, graph.within = len(items), within if prune else ()
        graph.origins = to_tensor(nodes, self.device)
        return Batch(graph, to_tensor(items, self.device))


def _with_labels_hidden(batch: Batch, hidden: Tensor) -> Batch:
    """Hide these training nodes' labels and count only their loss. Both halves are doubled."""
    inputs = batch.graph.inputs
    assert isinstance(inputs, SparseMatrix)
    values = inputs.values.clone()
    wanted, ends = batch.graph.wanted, inputs.pattern.offsets[1:]
    ends = ends[wanted] if isinstance(wanted, Tensor) else ends
    values[ends[: len(hidden)] - 1] = 2.0 * ~hidden
    graph = batch.graph.with_inputs(SparseMatrix(inputs.pattern, values))
    guessed = values.new_ones(len(batch.items) - len(hidden))
    return Batch(graph, batch.items, torch.cat([2.0 * hidden, guessed]))


class GraphSetFeed(Feed):
    def training(self, edge_dropout: float, random: np.random.Generator) -> Iterator[Batch]:
        shuffled = random.permutation(self._training_graphs)
        # Batches of even size: a last one of a few graphs would upset batch norm.
        for graphs in np.array_split(shuffled, -(-len(shuffled) // self.size)):
            if edge_dropout and self.hops != 0:
                edges = drop_edges(self.edges, edge_dropout, random, graphs)
            else:
                edges = self.edges.take(graphs)
            yield self._batch(graphs, edges, self._in_training)

    def evaluation(self, items: Array) -> Iterator[Batch]:
        wanted, graphs = self._mask(items), self.dataset.graphs_of(items)
        for start in range(0, len(graphs), self.size):
            some = graphs[start : start + self.size]
            yield self._batch(some, self.edges.take(some), wanted)

    @cached_property
    def _training_graphs(self) -> Array:
        return self.dataset.graphs_of(self.dataset.split.train)

    @cached_property
    def _in_training(self) -> Array:
        return self._mask(self.dataset.split.train)

    def _mask(self, items: Array) -> Array:
        mask = np.zeros(self.dataset.items, bool)
        mask[items] = True
        return mask

    def _batch(self, graphs: Array, edges: Edges, wanted: Array) -> Batch:
        nodes = self.edges.nodes_of(graphs)
        lambda_max = None if self.lambda_max is None else self.lambda_max[graphs]
        graph = self._graph(edges, nodes, lambda_max)
        if self.dataset.level == "graph":
            return Batch(graph, to_tensor(graphs, self.device))
        if not (chosen := wanted[nodes]).all():
            graph.wanted = to_tensor(np.flatnonzero(chosen), self.device)
        return Batch(graph, to_tensor(nodes[chosen], self.device))


def make_feed(
    dataset: Dataset, inputs: Inputs, learner: Learner, device: torch.device, size: int
) -> Feed:
    packed = dataset.mini_batched or dataset.level == "graph"
    return (GraphSetFeed if packed else SingleGraphFeed)(dataset, inputs, learner, device, size)


def run(learner: Learner, batch: Batch, opening: Tensor | None = None) -> Tensor:
    scores: Tensor = learner(batch.graph) if opening is None else learner(batch.graph, opening)
    return scores


@torch.no_grad()
def evaluate(learner: Learner, batches: Iterable[Batch], opening: Tensor | None = None) -> Tensor:
    if learner.training:
        learner.eval()
    scores = [run(learner, batch, opening) for batch in batches]
    return torch.cat(scores) if len(scores) > 1 else scores[0]
