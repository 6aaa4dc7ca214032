"""Training labels as inputs, for node tasks whose graph says more than their features."""

from itertools import chain

import numpy as np
import scipy.sparse as sp
from pydantic import BaseModel

from .arrays import Matrix
from .dataset import Dataset
from .encoding import Inputs, one_hot
from .errors import InputError
from .spelling import find_spellings

_SAMPLED_EDGES = 200


class KnownLabels(BaseModel):
    """The training nodes' classes by id, and some edges by which to recognise their graph."""

    ids: list[str]
    classes: list[int]
    class_count: int
    sampled_edges: list[tuple[str, str]]

    @classmethod
    def of(cls, dataset: Dataset) -> "KnownLabels":
        ids, train, edges = dataset.item_ids, dataset.split.train, dataset.edges
        sample = slice(None, None, max(len(edges.neighbours) // _SAMPLED_EDGES, 1))
        ends = ids[edges.rows[sample]], ids[edges.neighbours[sample]]
        return cls(
            ids=ids[train].tolist(),
            classes=dataset.labels.values[train].tolist(),
            class_count=len(dataset.output_names),
            sampled_edges=list(zip(*ends, strict=True)),
        )

    def appended_to(self, matrix: Matrix, dataset: Dataset) -> Inputs:
        ids = dataset.item_ids.tolist()
        nodes, codes = find_spellings(self.ids, ids), np.full(dataset.items, -1)
        codes[nodes[nodes >= 0]] = np.array(self.classes)[nodes >= 0]
        # A graph whose own labels agree is the same one, however many edges it has lost.
        if not np.array_equal(codes[codes >= 0], dataset.labels.values[codes >= 0]):
            self._check_same_graph(dataset, ids)
        blocks = [sp.csr_array(matrix), one_hot([codes], [self.class_count])]
        return Inputs(sp.hstack(blocks, format="csr", dtype=np.float32), shows_labels=True)

    def _check_same_graph(self, dataset: Dataset, ids: list[str]) -> None:
        """Another graph may reuse the ids, and would then be handed labels that are not its own."""
        ends = find_spellings(chain.from_iterable(self.sampled_edges), ids).reshape(-1, 2)
        pairs, adjacency = ends[(ends >= 0).all(axis=1)], dataset.edges.matrix()
        if self.sampled_edges and 2 * sum(bool(adjacency[a, b]) for a, b in pairs) <= len(pairs):
            raise InputError(
                "This model predicts from the known labels of the graph it was trained on, and "
                f"{dataset.name} is another graph. Train on it, or with label_inputs=false."
            )
