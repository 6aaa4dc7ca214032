"""Edges on a device: one pattern, with direction, weights and edge dropout as values on it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol

import torch
from torch import Tensor

from ..data.edge_encoding import EdgeInputs
from .ops.sparse import Pattern, SparseMatrix, to_tensor

type Weighting = Callable[["Links"], Tensor]  # gives each entry's value
# Gives a row of results for each row of the pattern, which is the top of those links' own.
type RowWise = Callable[["Links", Pattern], Tensor]


class Way(Protocol):
    """What nodes hear their neighbours through: `Links`, or a large graph's blocks of them."""

    def over(
        self, compute: RowWise, height: int, width: int, spare: Tensor | None = None
    ) -> Tensor:
        """`compute` for the first `height` nodes, whose neighbours are among the first `width`.

        The result may be written over `spare`, each block of rows once it has been computed.
        """

    def entries(self, height: int, width: int) -> int: ...


@dataclass(eq=False)
class Links:
    """Row `i` lists whom node `first + i` hears. Each optional vector has a value an entry."""

    pattern: Pattern
    weights: Tensor | None = None  # a loop and an average pair have 1
    features: Tensor | None = None
    shares: Tensor | None = None  # how many edges an entry stands for: 0 if cut, more if sampled
    symmetric: bool = True
    first: int = 0
    # For a part of a graph, each node's total strength received and sent in the whole of it.
    degrees: tuple[Tensor, Tensor] | None = None
    lambda_max: Tensor | None = None  # for each row, where a layer needs it
    positions: Tensor | None = None  # in the symmetric pattern, if these are only some of it
    _operators: dict[Weighting, SparseMatrix] = field(default_factory=dict, init=False)

    def over(
        self, compute: RowWise, height: int, width: int, spare: Tensor | None = None
    ) -> Tensor:
        return compute(self, self.pattern.top(height, width))

    def entries(self, height: int, width: int) -> int:
        return self.pattern.top(height, width).entries

    def thinned(self, kept: Tensor) -> "Links":
        """`kept` has a 1 or a 0 for each entry of the symmetric pattern."""
        kept = kept if self.positions is None else kept.index_select(0, self.positions)
        return replace(self, shares=_product(self.shares, kept))

    @cached_property
    def strengths(self) -> Tensor | None:
        """The entries of the adjacency matrix, unless all are 1."""
        return _product(self.weights, self.shares)

    @cached_property
    def row_totals(self) -> Tensor:
        pattern, strengths = self.pattern, self.strengths
        return pattern.counts.float() if strengths is None else pattern.row_sums(strengths)

    def own(self, by_node: Tensor, height: int) -> Tensor:
        """The part of `by_node` that belongs to the first `height` rows."""
        return by_node[self.first : self.first + height]

    def operator(self, weighting: Weighting, pattern: Pattern) -> SparseMatrix:
        if weighting not in self._operators:
            values = weighting(self)
            mirrored: Callable[[], Tensor] | None = None
            if self.symmetric and weighting is averaged:
                mirrored = partial(_by_sender, self.pattern, self.strengths, self.row_totals)
            elif self.symmetric:
                mirrored = values.detach
            self._operators[weighting] = SparseMatrix(self.pattern, values, mirrored)
        return self._operators[weighting].top(pattern.height, pattern.width)


@dataclass(frozen=True, eq=False)
class EdgeTables:
    """`EdgeInputs` on a device, with the weights in units of an average pair's."""

    listed: Tensor | None
    weights: Tensor | None
    features: Tensor | None

    @classmethod
    def of(cls, carried: EdgeInputs, device: torch.device) -> "EdgeTables":
        weights = None if carried.weights is None else carried.weights / carried.unit
        tables = carried.listed, weights, carried.features
        return cls(*(None if each is None else to_tensor(each, device) for each in tables))

    @property
    def used(self) -> bool:
        return any(table is not None for table in vars(self).values())

    def ways(self, links: Links, ids: Tensor | None) -> tuple[Links, ...]:
        """Plain links with their values: as they are, or along the edges and then against them."""
        if ids is None:
            return (links,)
        if self.listed is None:
            return (self._valued(links, ids),)
        turned = links.degrees and (links.degrees[1], links.degrees[0])
        sides = (links, ids), (replace(links, degrees=turned), ids ^ 1)
        return tuple(self._one_way(*side, self.listed) for side in sides)

    def _one_way(self, links: Links, ids: Tensor, listed: Tensor) -> Links:
        there, links = listed.index_select(0, ids), replace(links, symmetric=False)
        if not ids.is_cpu:  # leaving the others out would make the host wait for their count
            return self._valued(links.thinned(there.float()), ids)
        pattern, positions = links.pattern.only(there)
        shares = None if links.shares is None else links.shares.index_select(0, positions)
        links = replace(links, pattern=pattern, shares=shares, positions=positions)
        return self._valued(links, ids.index_select(0, positions))

    def _valued(self, links: Links, ids: Tensor) -> Links:
        tables = self.weights, self.features
        weights, features = (None if each is None else each.index_select(0, ids) for each in tables)
        return replace(links, weights=weights, features=features)


def summed(links: Links) -> Tensor:
    pattern, strengths = links.pattern, links.strengths
    return torch.ones(pattern.entries, device=pattern.device) if strengths is None else strengths


def averaged(links: Links) -> Tensor:
    values = links.pattern.by_row(_or_one(links.row_totals).reciprocal_())
    return values if links.strengths is None else values.mul_(links.strengths)


def _by_sender(pattern: Pattern, strengths: Tensor | None, totals: Tensor) -> Tensor:
    """The transpose of `averaged`, for symmetric links."""
    values = _or_one(totals).reciprocal_().index_select(0, pattern.columns)
    return values if strengths is None else values.mul_(strengths)


def normalised(links: Links, uncounted: int = 0) -> Tensor:
    """`D^-1/2 A D^-1/2`, by what a row's node receives and by what a column's node sends.

    `uncounted` is 1 to leave the loops out of the degrees.
    """
    pattern = links.pattern
    if links.degrees:
        received, sent = links.own(links.degrees[0], pattern.height), links.degrees[1]
    elif links.symmetric:
        received = sent = links.row_totals
    else:
        received, sent = links.row_totals, torch.zeros(pattern.width, device=pattern.device)
        sent.index_add_(0, pattern.columns, summed(links))
    of_rows = _or_one(received - uncounted).rsqrt_()
    if sent is received:
        values = of_rows.index_select(0, pattern.columns)
    else:  # a block has fewer entries than its graph has nodes
        values = _or_one(sent.index_select(0, pattern.columns).sub_(uncounted)).rsqrt_()
    values.mul_(pattern.by_row(of_rows))
    return values if links.strengths is None else values.mul_(links.strengths)


def _or_one(degrees: Tensor) -> Tensor:
    return torch.threshold(degrees, 1e-30, 1)


def _product(one: Tensor | None, other: Tensor | None) -> Tensor | None:
    return other if one is None else one if other is None else one * other
