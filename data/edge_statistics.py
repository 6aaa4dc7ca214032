"""What each node's edges add up to: inputs for networks, and summaries for trees."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import scipy.sparse as sp

from .arrays import Array, Matrix
from .edge_values import EdgeValues
from .edges import Edges
from .features import Features, dense

STATISTICS = ("sum", "mean", "sd", "min", "max")
_MOST_COLUMNS = 64  # more are an embedding, which would give each node thousands of inputs


def edge_statistics(edges: Edges, names: Sequence[str] = ()) -> Features:
    """Each node's count of edges, repeats included, and `STATISTICS` of each numeric edge column.

    Directed edges give these twice, as in `in amount mean` and `out amount mean`. `names` chooses
    and orders the columns. Gaps are left out, and with no values all but the sum are gaps.
    """
    edges = edges if edges.values else edges.numbered()
    values = edges.values
    assert values is not None
    numeric, found = dense(values.features.numeric), values.features.names
    found = found or tuple(f"column {number}" for number in range(numeric.shape[1]))
    columns = {}
    for way, ids in _ways(edges):
        columns[f"{way}count"] = _by_node(np.add, edges, values.counts[ids], 0)
        for name in (names or found)[:_MOST_COLUMNS]:
            each = _statistics(edges, ids, values, numeric[:, found.index(name)])
            columns |= {f"{way}{name} {what}": x for what, x in zip(STATISTICS, each, strict=True)}
    most = np.finfo(np.float32).max
    table = np.stack([x.clip(-most, most).astype(np.float32) for x in columns.values()], axis=1)
    return Features(table, tuple(columns))


def edge_sums(edges: Edges, listed: Matrix) -> Mapping[str, Matrix]:
    """For `in `, `out ` or, without direction, ``: each node's sum of its edges' rows of `listed`.

    With one-hot categories as the rows, that counts a node's edges of each kind.
    """
    assert edges.values is not None
    by_id, ones = edges.values.summed(listed), np.ones(len(edges.neighbours), np.float32)
    shape = edges.nodes, by_id.shape[0]
    return {
        way: sp.csr_array((ones, ids, edges.offsets), shape) @ by_id for way, ids in _ways(edges)
    }


def _ways(edges: Edges) -> Iterator[tuple[str, Array]]:
    """Each way's name, and for each entry the id under which its edges that way are listed."""
    assert edges.ids is not None
    if edges.directed:
        yield "in ", edges.ids
        yield "out ", edges.ids ^ 1
    else:
        yield "", edges.ids & ~1


def _statistics(edges: Edges, ids: Array, values: EdgeValues, column: Array) -> list[Array]:
    known = ~np.isnan(column)
    listed, column = values.ids[known], column[known].astype(np.float64)

    def over_edges(reduce: np.ufunc, numbers: Array | float, empty: float) -> Array:
        by_id = np.full(len(values.counts), empty, np.float64)
        reduce.at(by_id, listed, numbers)
        return _by_node(reduce, edges, by_id[ids], empty)

    count, total = over_edges(np.add, 1.0, 0), over_edges(np.add, column, 0)
    least, most = over_edges(np.minimum, column, np.inf), over_edges(np.maximum, column, -np.inf)
    count[count == 0] = least[least == np.inf] = most[most == -np.inf] = np.nan
    mean = total / count
    variance = (over_edges(np.add, column**2, 0) / count - mean**2).clip(0) * (least < most)
    return [total, mean, np.sqrt(variance), least, most]


def _by_node(reduce: np.ufunc, edges: Edges, by_entry: Array, empty: float) -> Array:
    out, linked = np.full(edges.nodes, empty, np.float64), edges.degrees > 0
    out[linked] = reduce.reduceat(by_entry, edges.offsets[:-1][linked])
    return out
