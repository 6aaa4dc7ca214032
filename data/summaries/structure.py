"""What the edges alone say about each node."""

import numpy as np

from ..arrays import Array, Matrix, ranges
from ..edges import Edges
from .aggregates import row_means

_MOST_WEDGES = 3e8
_BITS = 1 << np.arange(64, dtype=np.uint64)
_PAGERANK_STEPS, _PAGERANK_DAMPING = 8, 0.85


def structure_columns(edges: Edges, ways: list[Matrix], *, triangles: bool) -> Array:
    """Log degree and PageRank along each of `ways`, and perhaps triangles and clustering."""
    columns = [np.log1p(np.diff(way.indptr)) for way in ways]
    columns += [np.log(_pagerank(way)) for way in ways]
    if triangles:
        counts, degrees = count_triangles(edges), edges.degrees.astype(np.float64)
        pairs = np.maximum(degrees * (degrees - 1), 1)
        columns += [np.log1p(counts), 2 * counts / pairs]
    leaves = row_means(ways[0], (edges.degrees == 1)[:, None].astype(np.float32))
    return np.column_stack([*columns, leaves]).astype(np.float32)


def triangles_are_affordable(edges: Edges) -> bool:
    upward = _upward(edges)
    return bool(edges.degrees @ np.diff(upward.indptr).astype(np.float64) < _MOST_WEDGES)


def count_triangles(edges: Edges) -> Array:
    """How many triangles each node is a corner of.

    A triangle is an upward path of two edges whose ends are linked too. The paths from 64 nodes
    are checked at once, in a word for each node whose bits say which of the 64 it is linked to.
    """
    upward = _upward(edges)
    starts, above, degrees = upward.indptr, upward.indices, np.diff(upward.indptr)
    counts, linked = np.zeros(edges.nodes), np.zeros(edges.nodes, np.uint64)
    candidates = np.flatnonzero(degrees > 1)
    for first in range(0, len(candidates), len(_BITS)):
        lowest = candidates[first : first + len(_BITS)]
        middle = above.take(ranges(starts[lowest], fans := degrees[lowest]))
        highest = above.take(ranges(starts.take(middle), paths := degrees.take(middle)))
        bits = _BITS[: len(lowest)].repeat(fans)
        np.add.at(linked, middle, bits)
        closed = (linked.take(highest) & bits.repeat(paths)) > 0
        linked[middle] = 0
        by_edge = np.zeros(len(middle))
        by_edge[paths > 0] = np.add.reduceat(closed, (paths.cumsum() - paths)[paths > 0])
        np.add.at(counts, lowest.repeat(fans), by_edge)
        np.add.at(counts, middle, by_edge)
        np.add.at(counts, highest.compress(closed), 1.0)
    return counts


def _upward(edges: Edges) -> Matrix:
    """Each edge once, towards its end of higher degree, so that no row is a hub's."""
    ranks = np.argsort(np.argsort(edges.degrees, kind="stable"))
    kept = edges.only(ranks[edges.rows] < ranks[edges.neighbours])
    return kept.matrix(np.ones(len(kept.neighbours), np.int32))


def _pagerank(way: Matrix) -> Array:
    """Scaled to about 1 a node, so that it does not depend on how many others there are."""
    shares = 1 / np.maximum(way.sum(axis=0), 1)
    ranks = np.ones(way.shape[0], np.float32)
    for _ in range(_PAGERANK_STEPS):
        ranks = 1 - _PAGERANK_DAMPING + _PAGERANK_DAMPING * (way @ (ranks * shares))
    return ranks
