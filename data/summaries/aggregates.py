"""Statistics of node columns over neighbours, and over whole graphs."""

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Matrix
from ..edges import Edges

_GATHERED_VALUES = 2**22


def adjacencies(edges: Edges, *, directed: bool) -> list[Matrix]:
    """Each node's neighbours and, if `directed`, those that point to it and that it points to."""
    both = edges.matrix(np.ones(len(edges.neighbours), np.float32))
    if not directed:
        return [both]
    if edges.ids is None or edges.values is None or not edges.directed:
        return [both] * 3
    listed = edges.values.counts > 0
    ways = (edges.only(listed[ids]) for ids in (edges.ids, edges.ids ^ 1))
    return [both, *(way.matrix(np.ones(len(way.neighbours), np.float32)) for way in ways)]


def row_means(members: Matrix, columns: Array) -> Array:
    """The mean of `columns` over each row's members, and 0 for a row without any."""
    counts = np.maximum(np.diff(members.indptr), 1).astype(np.float32)
    return np.asarray(members @ columns / counts[:, None])


def row_extremes(members: Matrix, columns: Array) -> list[Array]:
    """The minimum and the maximum over each row's members, and 0 for a row without any."""
    filled = np.flatnonzero(np.diff(members.indptr))
    starts = members.indptr[filled]
    least, most = np.zeros((2, columns.shape[1], members.shape[0]), np.float32)
    step = max(_GATHERED_VALUES // max(members.nnz, 1), 1)
    for first in range(0, columns.shape[1] if len(filled) else 0, step):
        some = slice(first, first + step)
        block = columns[:, some].T
        gathered = np.ascontiguousarray(block).take(members.indices, axis=1)
        least[some, filled] = np.minimum.reduceat(gathered, starts, axis=1)
        most[some, filled] = np.maximum.reduceat(gathered, starts, axis=1)
    return [least.T, most.T]


def graph_members(edges: Edges) -> Matrix:
    """A row for each graph, marking its nodes."""
    ones, nodes = np.ones(edges.nodes, np.float32), np.arange(edges.nodes)
    return sp.csr_array((ones, nodes, edges.graph_offsets), shape=(edges.graphs, edges.nodes))


def pooled(edges: Edges, columns: Array) -> list[Array]:
    """Each graph's sum, mean, standard deviation, minimum and maximum of its nodes' columns."""
    members = graph_members(edges)
    means = row_means(members, columns.astype(np.float64))
    deviations = np.sqrt(row_means(members, (columns - means[edges.graph_of_node]) ** 2))
    return [means * edges.sizes[:, None], means, deviations, *row_extremes(members, columns)]
