"""Structural edge dropout: each graph loses its own share of edges, both directions together."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...data import Edges
from ...models.ops.indexing import in_sorted_order, offsets_of, random_keys, repeat
from ...models.ops.sparse import to_indices
from ..runtime import seeded

_KEY_BITS = 36


@dataclass(frozen=True, eq=False)
class Pairs:
    """A slot for each pair of linked nodes. Each graph's first slot is one that its loops use."""

    slots: Tensor  # for each entry
    offsets: Tensor  # where each graph's slots start
    total: int

    @classmethod
    def of(cls, edges: Edges, device: torch.device) -> "Pairs":
        numbers, counts = (to_indices(each, device) for each in edges.pairs)
        entries = to_indices(edges.offsets[edges.graph_offsets], device).diff()
        return cls.packed(numbers, counts + 1, entries, int(edges.pairs[1].sum()) + edges.graphs)

    @classmethod
    def packed(cls, numbers: Tensor, slots: Tensor, entries: Tensor, total: int) -> "Pairs":
        """From each entry's number in its graph, and each graph's counts of slots and entries."""
        offsets = offsets_of(slots)
        return cls(repeat(offsets[:-1], entries, len(numbers)).add_(numbers), offsets, total)

    def drop(self, highest_rate: float) -> Tensor:
        """`cut`, with each graph at its own rate, drawn uniformly up to `highest_rate`."""
        return self.cut(self._uniform() * highest_rate)

    def cut(self, rates: Tensor | float) -> Tensor:
        """For each entry, 0 if it is in that share of its graph's edges, chosen uniformly, or 1."""
        starts, slots, device = self.offsets[:-1], self.offsets.diff(), self.slots.device
        # Rounding at random keeps the mean share exact on graphs with few edges.
        losses = self._uniform().add_((slots - 1).double() * rates).int()
        keys = random_keys(self.total, _KEY_BITS, device).index_fill_(
            0, starts.long(), 2**_KEY_BITS
        )
        if len(starts) == 1:
            return (keys >= in_sorted_order(keys, losses)).float().index_select(0, self.slots)
        # With its number in the high bits, each graph's keys sort among themselves.
        keys += repeat(torch.arange(len(starts), device=device) << _KEY_BITS + 1, slots, self.total)
        limits = repeat(in_sorted_order(keys, starts + losses), slots, self.total)
        return (keys >= limits).float().index_select(0, self.slots)

    def _uniform(self) -> Tensor:
        return torch.rand(len(self.offsets) - 1, dtype=torch.float64, device=self.slots.device)


def cut_edges(edges: Edges, share: float, seed: int) -> Edges:
    """The graphs without that share of their edges."""
    with seeded(seed, host := torch.device("cpu")):
        return edges.only(Pairs.of(edges, host).cut(share).numpy() > 0)
