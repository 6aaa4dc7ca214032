"""What a module is shown: edges, inputs, and which outputs are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from ..data import Edges
from ..data.edge_encoding import EdgeInputs
from .blueprint import Blueprint
from .links import EdgeTables, Links, RowWise, Way, Weighting
from .ops.dense import SPARSE_COST, NodeInputs, States, project, top
from .ops.indexing import numbers
from .ops.maximum import row_maximum
from .ops.precision import unrounded
from .ops.product import added
from .ops.sparse import Pattern, run_sums, to_indices, to_tensor


@dataclass(eq=False)
class Graph:
    """One graph or a packed batch, on a device.

    Where the nodes are ordered by distance from the wanted ones, `within[d]` counts those at most
    `d` hops away. A layer with `d` hops still to come then computes only that many rows, which
    changes no wanted output and no gradient.
    """

    links: tuple[Way, ...]  # two where direction is used: along the edges, and against them
    inputs: NodeInputs
    nodes: int
    graph_offsets: Tensor | None = None  # where each graph's nodes start, if that is needed
    wanted: Tensor | int | None = None  # node indices, a count of leading nodes, or all
    within: Sequence[int] = ()
    origins: Tensor | None = None  # a view's nodes in the whole graph
    weight_unit: float = 1.0  # what a weight of 1 is in the data's own units

    @classmethod
    def of(
        cls,
        edges: Edges,
        inputs: NodeInputs,
        device: torch.device,
        carried: EdgeInputs = EdgeInputs(),  # noqa: B008
        lambda_max: Tensor | None = None,
    ) -> "Graph":
        """`lambda_max` has a value for each node."""
        pattern = Pattern.of(edges.offsets, edges.neighbours, edges.nodes, device)
        tables = EdgeTables.of(carried, device)
        ids = to_tensor(edges.ids, device) if tables.used and edges.ids is not None else None
        links = tables.ways(Links(pattern, lambda_max=lambda_max), ids)
        offsets = to_indices(edges.graph_offsets, device)
        return cls(links, inputs, edges.nodes, offsets, weight_unit=carried.unit)

    def rows(self, hops: int) -> int:
        return self.within[hops] if self.within else self.nodes

    @property
    def ways(self) -> list["Graph"]:
        return [replace(self, links=(way,)) for way in self.links]

    def thinned(self, kept: Tensor) -> "Graph":
        return replace(
            self, links=tuple(w.thinned(kept) for w in self.links if isinstance(w, Links))
        )

    def over(self, compute: RowWise, hops: int, spare: Tensor | None = None) -> Tensor:
        """`compute` for the rows needed with `hops` to come, from those one hop further out."""
        (way,) = self.links
        return way.over(compute, self.rows(hops), self.rows(hops + 1), spare)

    def spread(self, weighting: Weighting, h: Tensor, hops: int) -> Tensor:
        """`A h`."""
        return self.over(lambda links, pattern: links.operator(weighting, pattern) @ h, hops)

    def projects_first(self, weight: Tensor, hops: int) -> bool:
        """Whether `A (h W)` costs less than `(A h) W`."""
        (inputs, outputs), height, width = weight.shape, self.rows(hops), self.rows(hops + 1)
        more_dense = (width - height) * inputs * outputs
        return more_dense < SPARSE_COST * self.links[0].entries(height, width) * (inputs - outputs)

    def convolve(
        self, weighting: Weighting, h: States, weight: Tensor, plus: Tensor, hops: int
    ) -> Tensor:
        """`A h W + plus`, multiplied in the cheaper order. A matrix `plus` may be overwritten."""
        late = isinstance(h, Tensor) and not self.projects_first(weight, hops)
        sent = h if late and isinstance(h, Tensor) else project(h, weight)

        # Each block of a large graph is finished at once, which spares tables of all its nodes.
        def convolved(links: Links, pattern: Pattern) -> Tensor:
            whole = plus.ndim == 1 or len(plus) == pattern.height
            own = plus if whole else links.own(plus, pattern.height)
            heard = links.operator(weighting, pattern) @ sent
            return project(heard, weight, own) if late else added(heard, own)

        return self.over(convolved, hops, plus if plus.ndim > 1 else None)

    @property
    def members(self) -> Pattern:
        """A row for each graph, which lists its nodes."""
        assert self.graph_offsets is not None
        return Pattern(
            self.graph_offsets, numbers(self.nodes, self.graph_offsets.device), self.nodes
        )

    def collect(self, h: Tensor, plan: Blueprint) -> Tensor:
        """One row for each wanted item: a node's own state, or a graph's pooled states."""
        readout = plan.readout
        if not plan.pooled:
            if isinstance(self.wanted, Tensor):
                return h.index_select(0, self.wanted)
            return top(h, self.wanted or len(h))
        members, h = self.members, unrounded(h)
        if readout == "flatten":
            return h.reshape(members.height, -1)
        if readout == "max":
            return row_maximum(members, h)
        sums = run_sums(members, h)
        if readout == "mean":
            return sums / members.counts.clamp(min=1)[:, None]
        return sums if readout == "sum" else sums / plan.graph_size


class GraphModule(nn.Module):
    """Called with a `Graph`, gives one row of outputs for each wanted item."""

    hops: int | None = None  # how far an output can see, if that is known
    loops = False  # whether the graph it is shown must have a loop at every node
    needs_lambda_max = takes_edge_features = False
    batch_statistics = False  # whether, in training, every node shown affects every output
