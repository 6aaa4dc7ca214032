"""One large graph. It stays on the host, which samples each batch's neighbourhood from it.

Predictions are exact: each layer is computed for all nodes, a block of edges at a time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ....data.arrays import Array
from ....data.sampling import Sample, Sampler, fan_outs
from ....models import Graph
from ....models.links import EdgeTables, Links, RowWise
from ....models.ops.dense import RowBlocks
from ....models.ops.sparse import Pattern, SparseMatrix, to_device, to_indices, to_tensor
from ....models.ops.stacking import stacked
from .base import Batch, Loader

BATCH_NODES = 1024
EPOCH_STEPS = 16  # so that stopping and the time limit act as often as on a small graph
_VALIDATED_NODES = 4096
_BLOCK_ENTRIES, _BLOCK_NODES = 2**20, 2**13


@dataclass(frozen=True, eq=False)
class _Blocks:
    """One way of a whole graph's links, made anew and in blocks whenever it is needed."""

    bounds: list[int]
    make: Callable[[int, int], tuple[Links, ...]]
    way: int
    total: int

    def over(
        self, compute: RowWise, height: int, width: int, spare: Tensor | None = None
    ) -> Tensor:
        blocks = (self.make(*ends)[self.way] for ends in pairwise(self.bounds))
        return stacked((compute(links, links.pattern) for links in blocks), height, spare)

    def entries(self, height: int, width: int) -> int:
        return self.total


class SampledLoader(Loader):
    def training(self, edge_dropout: float, random: np.random.Generator) -> Iterator[Batch]:
        count = len(self.trained)
        size = min(BATCH_NODES, -(-count // 2))  # some labels must be left to show
        chosen = random.choice(count, min(count, EPOCH_STEPS * size), replace=False)
        for rows in np.array_split(chosen, -(-len(chosen) // size)):
            graph = self._sampled(self.trained[rows], random, random.uniform(0, edge_dropout))
            if self.inputs.label_columns:
                assert isinstance(graph.inputs, Tensor | SparseMatrix)
                factors = torch.full(
                    (graph.nodes,), count / (count - len(rows)), device=self.device
                )
                factors[: len(rows)] = 0
                graph.inputs = self._with_labels_scaled(graph.inputs, factors)
            yield Batch(graph, to_tensor(rows, self.device))

    @cached_property
    def validation(self) -> list[Batch]:
        """Stopping watches one fixed sample, of the validation nodes and of their neighbours."""
        items, random = self.dataset.split.validation, np.random.default_rng(0)
        rows = np.sort(random.choice(len(items), min(len(items), _VALIDATED_NODES), replace=False))
        parts = np.array_split(rows, -(-len(rows) // BATCH_NODES))
        return [
            Batch(self._sampled(items[some], random), to_tensor(some, self.device))
            for some in parts
        ]

    def evaluation(self, items: Array) -> Iterator[Batch]:
        yield Batch(self._whole(None if len(items) == self.loopless.nodes else items))

    def _hiding(self, chosen: Array) -> Batch:
        train, factors = self.dataset.split.train, np.full(self.loopless.nodes, 2, np.float32)
        factors[train[chosen]] = 0
        return Batch(self._whole(train, factors))

    def _whole(self, items: Array | None, factors: Array | None = None) -> Graph:
        def blocks() -> Iterator[Tensor | SparseMatrix]:
            for first in range(0, self.loopless.nodes, _BLOCK_NODES):
                some = slice(first, first + _BLOCK_NODES)
                rows = to_device(self.inputs.matrix[some], self.device)
                if factors is not None:
                    rows = self._with_labels_scaled(rows, to_tensor(factors[some], self.device))
                yield rows

        wanted = None if items is None else to_tensor(items, self.device)
        inputs = RowBlocks(self.inputs.matrix.shape, blocks)
        return Graph(self._in_blocks(self._degrees), inputs, self.loopless.nodes, wanted=wanted)

    def _in_blocks(self, degrees: tuple[Tensor, Tensor] | None) -> tuple[_Blocks, ...]:
        edges = self.loopless
        starts = np.searchsorted(edges.offsets, range(0, len(edges.neighbours), _BLOCK_ENTRIES))
        bounds = np.unique([0, *starts, edges.nodes]).tolist()
        ways, make = range(1 + (self.carried.listed is not None)), partial(self._block, degrees)
        return tuple(_Blocks(bounds, make, way, len(edges.neighbours)) for way in ways)

    def _block(
        self, degrees: tuple[Tensor, Tensor] | None, first: int, end: int
    ) -> tuple[Links, ...]:
        edges = self.loopless
        entries = slice(edges.offsets[first], edges.offsets[end])
        rows = edges.offsets[first : end + 1] - entries.start, edges.neighbours[entries]
        return self._links(*rows, edges.nodes, entries, None, degrees, first)

    @cached_property
    def _degrees(self) -> tuple[Tensor, Tensor]:
        """What each node receives and sends in the whole graph."""
        nodes = self.loopless.nodes
        if not self._tables.used:
            degrees = to_tensor(self.loopless.degrees, self.device).float() + self.shape.loops
            return degrees, degrees
        totals = [
            way.over(lambda links, _: links.row_totals, nodes, nodes)
            for way in self._in_blocks(None)
        ]
        return totals[0], totals[-1]

    @cached_property
    def _tables(self) -> EdgeTables:
        return EdgeTables.of(self.carried, self.device)

    @cached_property
    def _sample(self) -> Sampler:
        return Sampler(self.loopless)

    def _sampled(self, items: Array, random: np.random.Generator, cut_rate: float = 0) -> Graph:
        sample = self._sample(items, fan_outs(self.size, self.shape.hops or 0), random)
        nodes, shares, loop = (
            to_indices(sample.nodes, self.device),
            sample.shares,
            float(self.shape.loops),
        )
        received, sent = (each.index_select(0, nodes) for each in self._degrees)
        if cut_rate:
            shares = shares * (_pair_draws(sample, random) >= cut_rate)
            received, sent = ((each - loop) * (1 - cut_rate) + loop for each in (received, sent))
        rows = sample.offsets, sample.columns, len(nodes)
        links = self._links(*rows, sample.entries, shares, (received, sent))
        inputs = to_device(self.inputs.matrix[sample.nodes], self.device)
        return Graph(links, inputs, len(nodes), wanted=len(items), within=sample.within)

    def _links(
        self,
        offsets: Array,
        columns: Array,
        width: int,
        entries: Array | slice,
        shares: Array | None,
        degrees: tuple[Tensor, Tensor] | None,
        first: int = 0,
    ) -> tuple[Links, ...]:
        """Loops are added here, since a copy of the whole graph with loops would be large."""
        ids = (
            self.loopless.ids[entries]
            if self._tables.used and self.loopless.ids is not None
            else None
        )
        height = len(offsets) - 1
        if self.shape.loops:
            columns = np.insert(columns, offsets[:-1], np.arange(first, first + height))
            ids, shares = (x if x is None else np.insert(x, offsets[:-1], 1) for x in (ids, shares))
            offsets = offsets + np.arange(height + 1)
        placed = [x if x is None else to_tensor(x, self.device) for x in (ids, shares)]
        pattern = Pattern.of(offsets, columns, width, self.device)
        links = Links(pattern, shares=placed[1], symmetric=False, first=first, degrees=degrees)
        if self._lambda_max is not None:
            links = replace(links, lambda_max=self._lambda_max[:height])
        return self._tables.ways(links, placed[0])


def _pair_draws(sample: Sample, random: np.random.Generator) -> Array:
    """A uniform number for each entry, which is the same for both directions of an edge."""
    keys = random.integers(2**32, size=len(sample.nodes), dtype=np.uint32)
    own = np.repeat(keys[: len(sample.offsets) - 1], np.diff(sample.offsets))
    draws: Array = (own + keys.take(sample.columns)) * np.uint32(0x9E3779B1) / 2**32
    return draws
