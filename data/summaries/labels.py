"""The training labels near each node, without its own."""

import numpy as np
from pydantic import BaseModel

from ..arrays import Array, Matrix
from ..dataset import Dataset
from ..known_nodes import KnownNodes
from .aggregates import adjacencies
from .patterns import mixed

_PARTS = 10
_HOPS = 3


class NearbyLabels(BaseModel):
    """The training nodes' labels, which a saved model keeps.

    A walk of two hops can return to where it began. So the training nodes are dealt into ten
    parts, and a node's columns are computed with its own part hidden.
    """

    nodes: KnownNodes
    values: list[list[float | None]]  # a row for each of the nodes
    parts: list[int]
    grouped: bool  # whether a neighbour may be of the node's own group, and so must be hidden too
    directed: bool

    @classmethod
    def of(cls, dataset: Dataset, values: Array) -> "NearbyLabels":
        """`values` has a row of labels, or of residuals, for each training node."""
        values = values.astype(np.float64)
        return cls.model_construct(
            nodes=KnownNodes.of(dataset),
            values=np.where(np.isnan(values), None, values).tolist(),  # type: ignore[call-overload]
            parts=_parts(dataset, values).tolist(),
            grouped=dataset.groups is not None,
            directed=dataset.edges.directed,
        )

    def columns(self, dataset: Dataset) -> Array:
        """Mean labels at one hop, in each direction, and at two and three. NaN where none is.

        A node that is out of reach of all labels, as in another graph, has only NaN.
        """
        nodes = self.nodes.positions_in(dataset)
        nodes = np.full(len(self.parts), -1) if nodes is None else nodes
        present, values = nodes >= 0, np.array(self.values, np.float32)
        nodes, values, parts = nodes[present], values[present], np.array(self.parts)[present]
        known = ~np.isnan(values)
        seeds = np.zeros((dataset.items, values.shape[1] + (1 if known.all() else known.shape[1])))
        seeds = seeds.astype(np.float32)
        seeds[nodes] = np.hstack([np.nan_to_num(values), known[:, :1] if known.all() else known])
        ways, width = adjacencies(dataset.edges, directed=self.directed), values.shape[1]
        columns = _walked(ways, seeds, width)
        first = 0 if self.grouped else len(ways) * width
        for part in np.unique(parts):
            hidden, others = nodes[parts == part], seeds.copy()
            others[hidden] = 0
            columns[hidden, first:] = _walked(ways, others, width, hidden)[:, first:]
        return columns


def _parts(dataset: Dataset, values: Array) -> Array:
    """Labels are spread evenly, or the mean of the other parts would give away a part's own."""
    train, groups = dataset.split.train, dataset.groups
    if groups is not None:
        return mixed(groups[train]) % _PARTS
    parts: Array = np.argsort(np.lexsort([mixed(train), *values.T])) % _PARTS
    return parts


def _walked(ways: list[Matrix], seeds: Array, width: int, rows: Array | None = None) -> Array:
    """`seeds` holds `width` labels a node, and then whether they are known."""
    wanted = slice(None) if rows is None else rows
    totals = [way[wanted] @ seeds for way in ways]
    shares = 1 / np.maximum(np.diff(ways[0].indptr), 1).astype(np.float32)[:, None]
    for _ in range(_HOPS - 1):
        seeds = ways[0] @ seeds * shares
        totals.append(ways[0][wanted] @ seeds)
    with np.errstate(invalid="ignore"):
        return np.hstack([total[:, :width] / total[:, width:] for total in totals])
