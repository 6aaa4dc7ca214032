"""Structural edge dropout: each graph loses its own share of edges, both directions together."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, offsets_of
from .edges import Edges


@dataclass(frozen=True, eq=False)
class EdgePairs:
    """Numbers the undirected edges of packed graphs, so that one draw decides both directions."""

    pair_of_entry: Array  # -1 for a loop, which is never cut
    counts: Array  # undirected edges in each graph

    @classmethod
    def of(cls, edges: Edges) -> "EdgePairs":
        upper = edges.rows < edges.neighbours
        first = np.flatnonzero(upper)
        pair_of_entry = np.full(len(upper), -1)
        pair_of_entry[first] = pair_of_entry[edges.reverse[first]] = np.arange(len(first))
        counts = np.diff(np.searchsorted(first, edges.offsets[edges.graph_offsets]))
        return cls(pair_of_entry, counts)

    def drop(self, highest_rate: float, random: np.random.Generator) -> Array:
        """Which entries stay when each graph draws its rate uniformly up to `highest_rate`."""
        return self.cut(random.uniform(0, highest_rate, len(self.counts)), random)

    def cut(self, rates: Array | float, random: np.random.Generator) -> Array:
        """Which entries stay when each graph loses that share of its edges, chosen uniformly."""
        # Rounding at random keeps the mean share exact on graphs with few edges.
        losses = (rates * self.counts + random.random(len(self.counts))).astype(np.int64)
        keys = random.random(int(self.counts.sum()))
        kept = np.ones(len(keys) + 1, bool)  # the last slot is the one that loops index
        bounds = offsets_of(self.counts).tolist()
        for start, end, loss in zip(bounds, bounds[1:], losses.tolist(), strict=False):
            if loss:
                own = keys[start:end]
                np.greater(own, np.partition(own, loss - 1)[loss - 1], out=kept[start:end])
        return kept.take(self.pair_of_entry)
