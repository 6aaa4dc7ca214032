"""Finds a model's training nodes again in the data that it is asked to predict."""

from itertools import chain

from pydantic import BaseModel

from .arrays import Array, digest
from .dataset import Dataset
from .spelling import find_spellings

_SAMPLED_EDGES = 200


class KnownNodes(BaseModel):
    """The training nodes' ids, and some edges by which to recognise their graph."""

    ids: list[str]
    sampled_edges: list[tuple[str, str]]
    labels: str = ""  # a hash of theirs

    @classmethod
    def of(cls, dataset: Dataset) -> "KnownNodes":
        ids, edges = dataset.item_ids, dataset.edges
        sample = slice(None, None, max(len(edges.neighbours) // _SAMPLED_EDGES, 1))
        ends = ids[edges.rows[sample]], ids[edges.neighbours[sample]]
        pairs = list(zip(*ends, strict=True))
        train = dataset.split.train
        labels = digest(dataset.labels.values[train])
        return cls(ids=ids[train].tolist(), sampled_edges=pairs, labels=labels)

    def positions_in(self, dataset: Dataset) -> Array | None:
        """Each training node's place in this data, or -1. None if the data is another graph.

        Another graph may reuse the ids, and would then be handed labels that are not its own.
        """
        ids = dataset.item_ids.tolist()
        nodes = find_spellings(self.ids, ids)
        # A graph whose own labels agree is the same one, however many edges it has lost.
        if digest(dataset.labels.values[nodes]) == self.labels or not self.sampled_edges:
            return nodes
        ends = find_spellings(chain.from_iterable(self.sampled_edges), ids).reshape(-1, 2)
        pairs, adjacency = ends[(ends >= 0).all(axis=1)], dataset.edges.matrix()
        return nodes if 2 * sum(bool(adjacency[a, b]) for a, b in pairs) > len(pairs) else None
