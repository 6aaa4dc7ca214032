"""The edges of one graph, or of many packed side by side."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .arrays import Array, Matrix, offsets_of, ranges
from .direction import shows_direction
from .edge_values import EdgeValues
from .errors import InputError, listing
from .features import Features, dense
from .limits import MOST_INDICES, require_memory

_DENSE_EIGENVALUE_NODES = 300


@dataclass(frozen=True, eq=False)
class Edges:
    """A symmetric CSR pattern with sorted rows. Each stored entry is one direction of an edge.

    Graph `g` owns the nodes `graph_offsets[g]:graph_offsets[g + 1]`, and no edge leaves it.

    Where edges carry `values`, `ids` gives each entry's id among them: that of the direction from
    its column to its row. Every method that takes, reorders or thins the entries keeps their ids.
    """

    offsets: Array
    neighbours: Array
    graph_offsets: Array
    ids: Array | None = None
    values: EdgeValues | None = None

    @classmethod
    def from_matrix(cls, matrix: Matrix, graph_offsets: Array) -> "Edges":
        matrix.sort_indices()
        offsets, neighbours = matrix.indptr, matrix.indices.astype(np.int32, copy=False)
        return cls(offsets.astype(np.int32, copy=False), neighbours, graph_offsets)

    @property
    def nodes(self) -> int:
        return len(self.offsets) - 1

    @property
    def graphs(self) -> int:
        return len(self.graph_offsets) - 1

    @property
    def directed(self) -> bool:
        return bool(self.values and self.values.directed)

    @cached_property
    def degrees(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.graph_offsets)

    @cached_property
    def graph_of_node(self) -> Array:
        return np.repeat(np.arange(self.graphs), self.sizes)

    @cached_property
    def rows(self) -> Array:
        """The node whose row holds each entry."""
        return np.repeat(np.arange(self.nodes, dtype=np.int32), self.degrees)

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """Each entry's number among its graph's undirected edges, and each graph's count of them.

        Both directions share a number, counted from 1. A loop has 0.
        """
        upper = self.rows < self.neighbours
        running = np.cumsum(np.append(False, upper), dtype=np.int32)
        bounds = self.offsets[self.graph_offsets]
        numbers = (running[1:] - np.repeat(running[bounds[:-1]], np.diff(bounds))) * upper
        return numbers + self.matrix(numbers).tocsc().data, np.diff(running[bounds])

    @cached_property
    def with_loops(self) -> "Edges":
        identity = sp.eye_array(self.nodes, dtype=bool, format="csr")
        return self._of_ids(self.matrix(self.ids) + identity)

    @cached_property
    def lambda_max(self) -> Array:
        """The largest eigenvalue of each graph's normalised Laplacian."""
        scale = np.maximum(self.degrees, 1) ** -0.5
        adjacency = self.matrix(scale[self.rows] * scale[self.neighbours])
        bounds = zip(self.graph_offsets[:-1], self.graph_offsets[1:], strict=True)
        return np.array([1 - _least_eigenvalue(adjacency[a:b, a:b]) for a, b in bounds], np.float32)

    def require_size(self, nodes: int) -> None:
        if (other := np.flatnonzero(self.sizes != nodes)).size:
            raise InputError(
                f"readout flatten needs {nodes:,} nodes in every graph, "
                f"and graph {other[0]:,} has {self.sizes[other[0]]:,}."
            )

    def matrix(self, values: Array | None = None) -> Matrix:
        values = np.ones(len(self.neighbours), bool) if values is None else values
        return sp.csr_array((values, self.neighbours, self.offsets), shape=(self.nodes,) * 2)

    def nodes_of(self, graphs: Array) -> Array:
        return ranges(self.graph_offsets[graphs], self.sizes[graphs])

    def entries_of(self, graphs: Array, values: Array) -> Array:
        """The part of `values`, one for each entry, that belongs to these graphs."""
        starts = self.offsets[self.graph_offsets[graphs]].tolist()
        ends = self.offsets[self.graph_offsets[graphs + 1]].tolist()
        return np.concatenate([values[a:b] for a, b in zip(starts, ends, strict=True)])

    def take(self, graphs: Array) -> "Edges":
        """These graphs alone, packed in the given order."""
        graph_offsets = offsets_of(self.sizes[graphs])
        offsets = offsets_of(self.degrees[self.nodes_of(graphs)]).astype(np.int32)
        shifts = (graph_offsets[:-1] - self.graph_offsets[graphs]).astype(np.int32)
        neighbours = self.entries_of(graphs, self.neighbours)
        neighbours += np.repeat(shifts, np.diff(offsets[graph_offsets]))
        ids = None if self.ids is None else self.entries_of(graphs, self.ids)
        return Edges(offsets, neighbours, graph_offsets, ids, self.values)

    def reordered(self, order: Array) -> "Edges":
        """The one graph with node `order[i]` renumbered `i`."""
        position = np.empty(self.nodes, np.int32)
        position[order] = np.arange(self.nodes)
        moved = self.matrix(None if self.ids is None else self.ids ^ 1)[order]
        moved.indices = position[moved.indices]
        # Transposing sorts the rows in linear time, and turns each edge, and so its id, back.
        return self._of_ids(moved.tocsc())

    def _of_ids(self, matrix: Matrix) -> "Edges":
        edges = Edges.from_matrix(matrix, self.graph_offsets)
        return edges if self.ids is None else replace(edges, ids=matrix.data, values=self.values)

    def numbered(self) -> "Edges":
        """These edges with new ids, each pair listed once and carrying nothing."""
        upper = self.rows < self.neighbours
        ids = 2 * np.cumsum(upper, dtype=np.int32) * upper
        listed = ids[upper]
        ids += self.matrix(ids).tocsc().data + upper
        values = EdgeValues(listed, Features.of(len(listed)), weight=None, directed=False)
        return replace(self, ids=ids, values=values)

    def only(self, kept: Array) -> "Edges":
        """The same nodes with the entries that a mask keeps. If it is symmetric, so are they."""
        positions = np.flatnonzero(kept)
        offsets = np.searchsorted(positions, self.offsets).astype(np.int32)
        ids = None if self.ids is None else self.ids.take(positions)
        return Edges(offsets, self.neighbours.take(positions), self.graph_offsets, ids, self.values)

    def by_distance(self, start: Array, hops: int) -> tuple[Array, list[int]]:
        """All nodes, nearest to `start` first, and how many lie within 0, 1 ... `hops` of it."""
        adjacency, rings = self.matrix(), [start]
        seen = np.zeros(self.nodes, bool)
        seen[start] = True
        for _ in range(hops):
            touched = np.zeros(self.nodes, bool)
            touched[adjacency[rings[-1]].indices] = True
            rings.append(np.flatnonzero(touched & ~seen))
            seen |= touched
        within = np.cumsum([len(ring) for ring in rings]).tolist()
        return np.concatenate([*rings, np.flatnonzero(~seen)]), within


@dataclass(frozen=True, eq=False)
class Carried:
    """What a reader knows about an edge list, beside its ends."""

    features: Features | None = None  # a row for each listed edge
    weight: str | None = None  # the numeric column that is the weight
    directed: bool | None = None  # None leaves it to `shows_direction`


def clean_edges(
    sources: Array, targets: Array, sizes: Array, carried: Carried | None = None
) -> tuple[Edges, list[str]]:
    """Graphs from any edge list, with a note of each thing that was kept or changed.

    `sizes` counts each graph's nodes, which are numbered on from one graph to the next. Without
    `carried`, the graphs are simple and undirected.
    """
    graph_offsets = offsets_of(sizes)
    nodes = int(graph_offsets[-1])
    _check_bounds(sources, targets, sizes, nodes)
    proper = sources != targets
    ends = (sources[proper].astype(np.int32), targets[proper].astype(np.int32))
    directed = sp.coo_array((np.ones(len(ends[0]), bool), ends), shape=(nodes, nodes)).tocsr()
    edges = Edges.from_matrix(directed + directed.T, graph_offsets)
    if edges.graphs > 1 and (edges.graph_of_node[ends[0]] != edges.graph_of_node[ends[1]]).any():
        raise InputError("an edge joins nodes of two different graphs.")
    merged = {
        "repeated edges merged": len(ends[0]) - directed.nnz,
        "one-way edges made two-way (direction dropped)": len(edges.neighbours) - directed.nnz,
    }
    del directed
    notes: list[str] = []
    if carried:
        edges = _with_values(edges, *ends, proper, carried)
        notes = _kept(edges.values, carried) if edges.values else []
    edgeless = np.diff(edges.offsets[graph_offsets]) == 0
    changes = {
        "self-loops dropped": len(sources) - len(ends[0]),
        **({} if notes else merged),
        "isolated nodes kept": int((edges.degrees == 0).sum()),
        "graphs without edges kept": int(edgeless.sum()),
    }
    return edges, notes + [f"{what}: {count:,}" for what, count in changes.items() if count]


def _with_values(
    edges: Edges, sources: Array, targets: Array, proper: Array, carried: Carried
) -> Edges:
    """`sources` and `targets` are those of the listed edges that `proper` marks as no loops."""
    features = carried.features or Features.of(len(proper))
    if (rows := features.numeric.shape[0]) != len(proper):
        raise InputError(f"there are {len(proper):,} edges but {rows:,} rows of edge features.")
    weight = carried.weight
    if weight and (dense(features.numeric)[:, features.names.index(weight)] < 0).any():
        weight = None
    numbered, ids = edges.numbered(), np.zeros(len(proper), np.int32)
    if len(sources):
        ids[proper] = numbered.matrix(numbered.ids)[targets, sources]
    values = EdgeValues(ids, features, weight, directed=True).only(proper)
    if not (shows_direction(values) if carried.directed is None else carried.directed):
        values = values.undirected()
    if values.directed or features.count or values.repeated:
        return replace(numbered, values=replace(values))  # without what was cached on the way
    return edges


def _kept(values: EdgeValues, carried: Carried) -> list[str]:
    features = values.features
    notes = [f"edges are {'directed' if values.directed else 'undirected'}"]
    if repeats := len(values.ids) - np.count_nonzero(values.totals()):
        notes.append(f"repeated edges kept: {repeats:,}")
    if features.count:
        names = [*features.names, *(column.name for column in features.categorical)]
        notes.append(f"edge features: {listing(names) or features.count}")
    if carried.weight:
        refused = f"{carried.weight} is not used as the edges' weight, since some are negative"
        notes.append(f"edge weight: {values.weight}" if values.weight else refused)
    return notes


def _check_bounds(sources: Array, targets: Array, sizes: Array, nodes: int) -> None:
    if len(sizes) == 0 or np.min(sizes) < 1:
        raise InputError("there is a graph without nodes.")
    if nodes + 2 * len(sources) > MOST_INDICES:
        raise InputError(f"nodes and edge directions together may number {MOST_INDICES:,}.")
    require_memory(32 * nodes + 40 * len(sources), f"a graph of {nodes:,} nodes")
    for ends in (sources, targets):
        wrong = (ends < 0) | (ends >= nodes)
        if ends.dtype.kind == "f":
            wrong |= ends != np.floor(ends)
        if wrong.any():
            place = int(wrong.argmax())
            raise InputError(
                f"edge {place + 1:,} names node {ends[place]}, "
                f"but the nodes are numbered 0 to {nodes - 1:,}."
            )


def _least_eigenvalue(symmetric: Matrix) -> float:
    if symmetric.nnz == 0:
        return 0.0
    if symmetric.shape[0] <= _DENSE_EIGENVALUE_NODES:
        return float(np.linalg.eigvalsh(symmetric.toarray())[0])
    from scipy.sparse.linalg import eigsh

    start = np.random.default_rng(0).normal(size=symmetric.shape[0])
    return float(eigsh(symmetric, k=1, which="SA", v0=start, tol=1e-7)[0][0])
