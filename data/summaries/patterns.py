"""Counts of small substructures. Each is known by a hash, which no other graph affects."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Matrix
from ..edges import Edges
from ..encoding import Encoding
from ..features import Features

_DEPTH = 3
_FEWEST_GRAPHS = 2


@dataclass(frozen=True, eq=False)
class Occurrences:
    """Graph `graphs[i]` holds the pattern `hashes[i]`, once for each time that this is listed."""

    graphs: Array
    hashes: Array

    def commonest(self, most: int) -> Array:
        """The sorted hashes of the patterns that the most graphs hold."""
        hashes, codes = np.unique(self.hashes, return_inverse=True)
        holders = np.diff(_counted(codes, self.graphs, None).indptr)
        ranked = np.argsort(-holders, kind="stable")[:most]
        common = ranked[holders[ranked] >= _FEWEST_GRAPHS]
        kept: Array = np.sort(hashes[common])
        return kept

    def counts(self, patterns: Array, graphs: int) -> Array:
        """A row for each graph, and a column for each of the sorted `patterns`."""
        kept = np.isin(self.hashes, patterns)
        columns = np.searchsorted(patterns, self.hashes[kept])
        return np.asarray(_counted(self.graphs[kept], columns, (graphs, len(patterns))).toarray())


def subtrees(edges: Edges, colours: Array) -> Occurrences:
    """Weisfeiler-Lehman subtrees of every depth up to three, from a whole number for each node."""
    adjacency = edges.matrix(np.ones(len(edges.neighbours), np.uint64))
    levels = [mixed(colours)]
    for _ in range(_DEPTH):
        levels.append(mixed(levels[-1] + adjacency @ mixed(levels[-1])))
    return Occurrences(np.tile(edges.graph_of_node, len(levels)), np.concatenate(levels).view("i8"))


def node_colours(features: Features, encoding: Encoding, degrees: Array) -> Array:
    """A hash of each node's categories, or else its degree."""
    if not encoding.vocabularies:
        return degrees
    indicators = encoding.categories(features).astype(np.uint64)
    return np.asarray(indicators @ mixed(np.arange(indicators.shape[1])))


def mixed(numbers: Array) -> Array:
    """SplitMix64's scrambling, which is the same on every machine."""
    state = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(state ^ (state >> np.uint64(31)))


def _counted(rows: Array, columns: Array, shape: tuple[int, int] | None) -> Matrix:
    return sp.coo_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape).tocsr()
