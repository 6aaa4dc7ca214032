"""What a module is shown: edges, inputs, and which outputs are wanted."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from ..data import Edges
from ..data.arrays import Array
from ..data.edge_encoding import EdgeInputs
from .blueprint import Blueprint
from .ops.dense import SPARSE_COST, States, project, top
from .ops.maximum import row_maximum
from .ops.sparse import Pattern, SparseMatrix, to_tensor

# Gives each entry's value.
Weighting: TypeAlias = Callable[["Graph"], Array]


@dataclass(eq=False)
class Graph:
    """One graph or a packed batch.

    Where the nodes are ordered by distance from the wanted ones, `within[d]` counts those at most
    `d` hops away. A layer with `d` hops still to come then computes only that many rows, which
    changes no wanted output and no gradient.
    """

    edges: Edges
    inputs: Tensor | SparseMatrix
    device: torch.device
    wanted: Tensor | int | None = None  # node indices, a count of leading nodes, or all
    within: Sequence[int] = ()
    lambda_max: Array | None = None  # for each graph, where a layer needs it
    origins: Tensor = field(default_factory=torch.Tensor)  # a view's nodes in the whole graph
    carried: EdgeInputs = field(default_factory=EdgeInputs)
    one_way: bool = False  # whether the edges run one way only, so that nothing is symmetric
    _operators: dict[Weighting, SparseMatrix] = field(default_factory=dict, init=False)
    _ways: list["Graph"] = field(default_factory=list, init=False)

    def rows(self, hops: int) -> int:
        return self.within[hops] if self.within else self.edges.nodes

    def but(self, **changes: Any) -> "Graph":
        """The same edges, sharing their operators, with other inputs or other wanted nodes."""
        graph = copy.copy(self)
        vars(graph).update(changes)
        return graph

    @property
    def ways(self) -> list["Graph"]:
        """The graph in which each node hears its edges' sources, and that for their targets."""
        if not self._ways:
            ids, listed = self.edges.ids, self.carried.listed
            assert ids is not None
            assert listed is not None
            for way in (ids, ids ^ 1):
                edges = replace(self.edges, ids=way).only(listed.take(way))
                self._ways.append(replace(self, edges=edges, one_way=True))
        return self._ways

    def by_entry(self, table: Array) -> Array:
        """One of the `carried` tables, with a row for each entry of the edges."""
        assert self.edges.ids is not None
        return table.take(self.edges.ids, axis=0)

    @cached_property
    def weights(self) -> Array | None:
        """Each entry's weight, where weights are used. A loop and an average pair have 1."""
        weights, unit = self.carried.weights, np.float32(self.carried.unit)
        return None if weights is None else self.by_entry(weights) / unit

    @property
    def degrees(self) -> Array:
        """The number, or the total weight, of each row's entries."""
        edges, weights = self.edges, self.weights
        return edges.degrees if weights is None else np.bincount(edges.rows, weights, edges.nodes)

    def entry_weights(self, hops: int) -> Tensor | None:
        return None if self.carried.weights is None else self.operator(summed, hops).values

    def entry_features(self, hops: int) -> Tensor:
        return top(self._features, self.pattern(hops).entries)

    @cached_property
    def _features(self) -> Tensor:
        assert self.carried.features is not None
        return to_tensor(self.by_entry(self.carried.features), self.device)

    @cached_property
    def _pattern(self) -> Pattern:
        return Pattern(self.edges.offsets, self.edges.neighbours, self.edges.nodes, self.device)

    def pattern(self, hops: int) -> Pattern:
        """The edges into the rows needed with `hops` to come, from those one hop further out."""
        return self._pattern.top(self.rows(hops), self.rows(hops + 1))

    def operator(self, weighting: Weighting, hops: int) -> SparseMatrix:
        if weighting not in self._operators:
            values = to_tensor(weighting(self), self.device)
            symmetric = not (self.one_way or weighting is averaged)
            self._operators[weighting] = SparseMatrix(self._pattern, values, symmetric=symmetric)
        return self._operators[weighting].top(self.rows(hops), self.rows(hops + 1))

    def projects_first(self, weight: Tensor, hops: int) -> bool:
        """Whether `A (h W)` costs less than `(A h) W`."""
        pattern, (inputs, outputs) = self.pattern(hops), weight.shape
        more_dense = (pattern.width - pattern.height) * inputs * outputs
        return more_dense < SPARSE_COST * pattern.entries * (inputs - outputs)

    def convolve(
        self, weighting: Weighting, h: States, weight: Tensor, plus: Tensor, hops: int
    ) -> Tensor:
        """`A h W + plus`, multiplied in the cheaper order."""
        operator = self.operator(weighting, hops)
        if not isinstance(h, Tensor) or self.projects_first(weight, hops):
            return (operator @ project(h, weight)).add_(plus)
        return project(operator @ h, weight, plus)

    def collect(self, h: Tensor, plan: Blueprint) -> Tensor:
        """One row for each wanted item: a node's own state, or a graph's pooled states."""
        readout = plan.readout
        if not plan.pooled:
            if isinstance(self.wanted, Tensor):
                return h.index_select(0, self.wanted)
            return top(h, self.wanted or len(h))
        if readout == "flatten":
            return h.reshape(self.edges.graphs, -1)
        members = Pattern(self.edges.graph_offsets, np.arange(len(h)), len(h), self.device)
        if readout == "max":
            return row_maximum(members, h)
        sizes = self.edges.sizes
        divisors = sizes if readout == "mean" else 1 if readout == "sum" else plan.graph_size
        shares = np.repeat(np.ones(len(sizes)) / divisors, sizes).astype(np.float32)
        return SparseMatrix(members, to_tensor(shares, self.device)) @ h


class GraphModule(nn.Module):
    """Called with a `Graph`, gives one row of outputs for each wanted item."""

    hops: int | None = None  # how far an output can see, if that is known
    loops = False  # whether the graph it is shown must have a loop at every node
    needs_lambda_max = takes_edge_features = False
    batch_statistics = False  # whether, in training, every node shown affects every output


def summed(graph: Graph) -> Array:
    weights = graph.weights
    return np.ones(len(graph.edges.neighbours), np.float32) if weights is None else weights


def averaged(graph: Graph) -> Array:
    values = np.repeat(1 / _or_one(graph.degrees), graph.edges.degrees)
    return values if graph.weights is None else values * graph.weights


def normalised(graph: Graph, uncounted: int = 0) -> Array:
    """`D^-1/2 A D^-1/2`, by what a row's node receives and by what a column's node sends.

    `uncounted` is 1 to leave the loops out of the degrees.
    """
    edges, weights = graph.edges, graph.weights
    of_rows = of_columns = _or_one(graph.degrees - uncounted) ** -0.5
    if graph.one_way:
        of_columns = (
            _or_one(np.bincount(edges.neighbours, weights, edges.nodes) - uncounted) ** -0.5
        )
    values: Array = np.repeat(of_rows, edges.degrees)
    values *= of_columns.take(edges.neighbours)
    return values if weights is None else values * weights


def _or_one(degrees: Array) -> Array:
    return np.where(degrees > 1e-30, degrees, 1).astype(np.float32)
