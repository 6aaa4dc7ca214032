"""What a module is shown: edges, inputs, and which outputs are wanted."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from ..data import Edges
from ..data.arrays import Array
from .blueprint import Blueprint
from .ops.dense import SPARSE_COST, States, project, top
from .ops.maximum import row_maximum
from .ops.sparse import Pattern, SparseMatrix, to_tensor

# Gives each entry's value, and whether the resulting matrix is symmetric.
Weighting: TypeAlias = Callable[["Graph"], tuple[Array, bool]]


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
    _operators: dict[Weighting, SparseMatrix] = field(default_factory=dict, init=False)

    def rows(self, hops: int) -> int:
        return self.within[hops] if self.within else self.edges.nodes

    def but(self, **changes: Any) -> "Graph":
        """The same edges, sharing their operators, with other inputs or other wanted nodes."""
        graph = copy.copy(self)
        vars(graph).update(changes)
        return graph

    @cached_property
    def _pattern(self) -> Pattern:
        return Pattern(self.edges.offsets, self.edges.neighbours, self.edges.nodes, self.device)

    def pattern(self, hops: int) -> Pattern:
        """The edges into the rows needed with `hops` to come, from those one hop further out."""
        return self._pattern.top(self.rows(hops), self.rows(hops + 1))

    def operator(self, weighting: Weighting, hops: int) -> SparseMatrix:
        if weighting not in self._operators:
            values, symmetric = weighting(self)
            on_device = to_tensor(values, self.device)
            self._operators[weighting] = SparseMatrix(self._pattern, on_device, symmetric=symmetric)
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
    needs_lambda_max = False
    batch_statistics = False  # whether, in training, every node shown affects every output


def summed(graph: Graph) -> tuple[Array, bool]:
    return np.ones(len(graph.edges.neighbours), np.float32), True


def averaged(graph: Graph) -> tuple[Array, bool]:
    degrees = graph.edges.degrees
    return np.repeat(1 / np.maximum(degrees, 1).astype(np.float32), degrees), False


def normalised(graph: Graph) -> tuple[Array, bool]:
    """`D^-1/2 A D^-1/2`."""
    return symmetrically_scaled(graph.edges, graph.edges.degrees), True


def symmetrically_scaled(edges: Edges, degrees: Array) -> Array:
    scale = np.maximum(degrees, 1).astype(np.float32) ** -0.5
    values: Array = np.repeat(scale, edges.degrees)
    values *= scale.take(edges.neighbours)
    return values
