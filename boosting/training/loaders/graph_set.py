"""Many graphs. They go to the device once, and each batch is gathered there."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from ....data.arrays import Array, offsets_of
from ....models import Graph, GraphModule
from ....models.links import EdgeTables, Links
from ....models.ops import indexing
from ....models.ops.indexing import repeat, take_runs
from ....models.ops.sparse import Pattern, SparseMatrix, to_device, to_indices, to_tensor
from ..edge_dropout import Pairs
from .base import Batch, Loader

_LONG_RUN = 100


@dataclass(frozen=True, eq=False)
class _Graphs:
    """Some graphs' numbers. The host's copy gives sizes without asking the device."""

    host: Array
    device: Tensor


class _Runs:
    """Elements of which each graph owns a consecutive run."""

    def __init__(self, offsets: Array, device: torch.device) -> None:
        self.counts, self.offsets = np.diff(offsets), to_indices(offsets, device)
        self.lengths, self._host_offsets = self.offsets.diff(), offsets

    def total(self, graphs: _Graphs) -> int:
        return int(self.counts[graphs.host].sum())

    def take(self, graphs: _Graphs) -> tuple[Tensor, Tensor]:
        return take_runs(self.offsets, graphs.device, self.total(graphs))

    def gatherer(self, graphs: _Graphs) -> Callable[[Tensor], Tensor]:
        """Gives these graphs' part of any vector. On CPU, long runs are copied whole."""
        if not self.offsets.is_cpu or self.total(graphs) < _LONG_RUN * len(graphs.host):
            return partial(torch.index_select, dim=0, index=self.take(graphs)[1])
        ends = (self._host_offsets[graphs.host + each].tolist() for each in (0, 1))
        runs = list(map(slice, *ends))

        def gathered(values: Tensor) -> Tensor:
            array = values.numpy()
            return torch.from_numpy(np.concatenate([array[run] for run in runs]))

        return gathered


@dataclass(frozen=True, eq=False)
class _Wanted:
    """The nodes that are asked for, in ascending order."""

    runs: _Runs
    places: Tensor  # in their graphs
    rows: Tensor  # among the items asked for


class GraphSetLoader(Loader):
    @classmethod
    def needs(cls, shape: GraphModule, size: int) -> Hashable:
        return shape.hops == 0, shape.loops, shape.needs_lambda_max, size

    def training(self, edge_dropout: float, random: np.random.Generator) -> Iterator[Batch]:
        graphs, wanted = self._training
        # Batches of even size: a last one of a few graphs would upset batch norm.
        steps = -(-len(graphs) // self.size)
        for some in self._split(random.permutation(graphs), steps):
            yield self._batch(some, wanted, edge_dropout if self.shape.hops != 0 else 0)

    def evaluation(self, items: Array) -> Iterator[Batch]:
        graphs, wanted = self._holding(items)
        for some in self._split(graphs, list(range(self.size, len(graphs), self.size))):
            yield self._batch(some, wanted, 0)

    def _split(self, graphs: Array, parts: int | list[int]) -> Iterator[_Graphs]:
        on_device = to_indices(graphs, self.device).tensor_split(parts)
        return map(_Graphs, np.array_split(graphs, parts), on_device)

    @cached_property
    def _training(self) -> tuple[Array, Tensor | _Wanted]:
        return self._holding(self.trained)

    def _holding(self, items: Array) -> tuple[Array, Tensor | _Wanted]:
        """The graphs that hold these items, and either each graph's row or the wanted nodes."""
        edges, graphs = self.edges, self.dataset.graphs_of(items)
        if self.dataset.level == "graph":
            rows = np.full(edges.graphs, -1)
            rows[items] = np.arange(len(items))
            return graphs, to_tensor(rows, self.device)
        rows = np.argsort(items)
        owners = edges.graph_of_node[items[rows]]
        runs = _Runs(offsets_of(np.bincount(owners, minlength=edges.graphs)), self.device)
        places = to_indices(items[rows] - edges.graph_offsets[owners], self.device)
        return graphs, _Wanted(runs, places, to_tensor(rows, self.device))

    @cached_property
    def _store(self) -> "_Store":
        return _Store(self)

    def _batch(self, graphs: _Graphs, wanted: Tensor | _Wanted, edge_dropout: float) -> Batch:
        graph = self._store.packed(graphs, edge_dropout, self._lambda_max)
        if isinstance(wanted, Tensor):
            return Batch(graph, wanted.index_select(0, graphs.device))
        offsets, chosen = wanted.runs.take(graphs)
        if len(chosen) < graph.nodes:
            starts = repeat(graph.members.offsets[:-1], offsets.diff(), len(chosen))
            graph.wanted = starts.add_(wanted.places.index_select(0, chosen))
        return Batch(graph, wanted.rows.index_select(0, chosen))


class _Store:
    """All the graphs on the device, with each one's nodes numbered from 0."""

    def __init__(self, loader: Loader) -> None:
        edges, device, matrix = loader.edges, loader.device, loader.inputs.matrix
        self.edges, self.device, self.unit = edges, device, loader.carried.unit
        self.nodes = _Runs(edges.graph_offsets, device)
        self.entries = _Runs(edges.offsets[edges.graph_offsets], device)
        self.degrees = to_indices(edges.degrees, device)
        starts = np.repeat(edges.graph_offsets[:-1].astype(np.int32), self.entries.counts)
        self.neighbours = to_indices(edges.neighbours - starts, device)
        self.tables = EdgeTables.of(loader.carried, device)
        self.ids = (
            None if edges.ids is None or not self.tables.used else to_tensor(edges.ids, device)
        )
        self.inputs = to_device(matrix, device)
        if isinstance(self.inputs, SparseMatrix):
            self.values = _Runs(matrix.indptr[edges.graph_offsets], device)

    @cached_property
    def _pairs(self) -> tuple[Tensor, _Runs]:
        numbers, counts = self.edges.pairs
        return to_indices(numbers, self.device), _Runs(offsets_of(counts + 1), self.device)

    def packed(self, graphs: _Graphs, edge_dropout: float, lambda_max: Tensor | None) -> Graph:
        (starts, nodes), of_entries = self.nodes.take(graphs), self.entries.gatherer(graphs)
        each, columns = (
            self.entries.lengths.index_select(0, graphs.device),
            of_entries(self.neighbours),
        )
        columns += repeat(starts[:-1], each, len(columns))
        offsets = indexing.offsets_of(self.degrees.index_select(0, nodes))
        links = Links(Pattern(offsets, columns, len(nodes)))
        if lambda_max is not None:
            links.lambda_max = lambda_max.index_select(0, nodes)
        if edge_dropout:
            numbers, slots = self._pairs
            counts = slots.lengths.index_select(0, graphs.device)
            pairs = Pairs.packed(of_entries(numbers), counts, each, slots.total(graphs))
            links.shares = pairs.drop(edge_dropout)
        ways = self.tables.ways(links, None if self.ids is None else of_entries(self.ids))
        inputs: Tensor | SparseMatrix
        if isinstance(self.inputs, SparseMatrix):
            inputs = self.inputs.take(nodes, self.values.total(graphs))
        else:
            inputs = self.inputs.index_select(0, nodes)
        return Graph(ways, inputs, len(nodes), starts, weight_unit=self.unit)
