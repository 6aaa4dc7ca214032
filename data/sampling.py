"""Neighbour sampling, for graphs too large to train on whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import Array, offsets_of, ranges
from .edges import Edges


@dataclass(frozen=True, eq=False)
class Sample:
    """Some nodes and, for all but the outermost, a row that lists some of their neighbours."""

    nodes: Array  # nearest first
    within: list[int]  # how many lie within 0, 1, 2 ... hops
    offsets: Array
    columns: Array  # places among `nodes`
    entries: Array  # places in the whole graph's pattern
    shares: Array  # how many of its row's edges each entry stands for


def fan_outs(first: int, hops: int) -> list[int]:
    """Halved at each hop, down to 1, so that the sample of a deep network stays small."""
    return [max(first >> hop, 1) for hop in range(hops)]


class Sampler:
    def __init__(self, edges: Edges) -> None:
        self.edges, self._places = edges, np.full(edges.nodes, -1, np.int32)

    def __call__(self, start: Array, fans: Sequence[int], random: np.random.Generator) -> Sample:
        """Each node draws its neighbours once, at the hop where it is first reached."""
        edges, places = self.edges, self._places
        rings, within, none = [start], [len(start)], np.empty(0, np.int32)
        hops: list[tuple[Array, ...]] = [(none,) * 4]
        places[start] = np.arange(len(start))
        for fan in fans:
            degrees = edges.degrees.take(rings[-1])
            taken = np.minimum(degrees, fan)
            # One draw from each of equal stretches of the row: unbiased, and whole if it is short.
            stretch = np.repeat(degrees / np.maximum(taken, 1), taken)
            along = ranges(np.zeros_like(taken), taken) + random.random(len(stretch), np.float32)
            drawn = np.repeat(edges.offsets.take(rings[-1]), taken) + (along * stretch).astype(
                np.int32
            )
            heard = edges.neighbours.take(drawn)
            new = heard[places.take(heard) < 0]
            places[new] = order = np.arange(len(new))
            new = new[places.take(new) == order]  # each once
            places[new] = np.arange(within[-1], within[-1] + len(new))
            rings.append(new)
            within.append(within[-1] + len(new))
            hops.append((taken, places.take(heard), drawn, stretch))
        places[nodes := np.concatenate(rings)] = -1
        counts, columns, entries, shares = map(np.concatenate, zip(*hops, strict=True))
        return Sample(
            nodes, within, offsets_of(counts), columns, entries, shares.astype(np.float32)
        )
