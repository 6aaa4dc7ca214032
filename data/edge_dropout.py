"""Structural edge dropout: each graph loses its own share of edges, both directions together."""

import numpy as np

from .arrays import Array, offsets_of
from .edges import Edges


def drop_edges(
    edges: Edges, highest_rate: float, random: np.random.Generator, graphs: Array | None = None
) -> Edges:
    """These graphs, or all, each cut at its own rate drawn uniformly up to `highest_rate`."""
    rates = random.uniform(0, highest_rate, edges.graphs if graphs is None else len(graphs))
    return cut_edges(edges, rates, random, graphs)


def cut_edges(
    edges: Edges, rates: Array | float, random: np.random.Generator, graphs: Array | None = None
) -> Edges:
    """These graphs, or all, without that share of their edges, chosen uniformly. Loops stay."""
    numbers, counts = edges.pairs
    if graphs is not None:
        numbers, counts = edges.entries_of(graphs, numbers), counts[graphs]
        edges = edges.take(graphs)
    # Rounding at random keeps the mean share exact on graphs with few edges.
    losses = (rates * counts + random.random(len(counts))).astype(np.int64)
    starts = offsets_of(counts + 1)  # each graph's first slot is the one that its loops use
    keys = random.random(starts[-1])
    keys[starts[:-1]] = 2
    limits = [
        np.partition(keys[start:end], loss)[loss]
        for start, end, loss in zip(starts.tolist(), starts[1:].tolist(), losses, strict=False)
    ]
    kept = keys >= np.repeat(limits, counts + 1)
    if edges.graphs > 1:
        numbers = numbers + np.repeat(starts[:-1], np.diff(edges.offsets[edges.graph_offsets]))
    return edges.only(kept.take(numbers))
