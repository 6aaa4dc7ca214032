"""Training labels as inputs, for node tasks whose graph says more than their features."""

import numpy as np
import scipy.sparse as sp
from pydantic import BaseModel

from .arrays import Array, Matrix
from .dataset import Dataset
from .encoding import Inputs, one_hot
from .errors import InputError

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
        position = {name: node for node, name in enumerate(dataset.item_ids)}
        self._check_same_graph(dataset, position)
        codes: Array = np.full(dataset.items, -1)
        for name, label in zip(self.ids, self.classes, strict=True):
            if name in position:
                codes[position[name]] = label
        blocks = [sp.csr_array(matrix), one_hot([codes], [self.class_count])]
        return Inputs(sp.hstack(blocks, format="csr", dtype=np.float32), shows_labels=True)

    def _check_same_graph(self, dataset: Dataset, position: dict[str, int]) -> None:
        """Another graph may reuse the ids, and would then be handed labels that are not its own."""
        adjacency = dataset.edges.matrix()
        pairs = [(a, b) for a, b in self.sampled_edges if a in position and b in position]
        found = sum(bool(adjacency[position[a], position[b]]) for a, b in pairs)
        if self.sampled_edges and 2 * found <= len(pairs):
            raise InputError(
                "This model predicts from the known labels of the graph it was trained on, and "
                f"{dataset.name} is another graph. Train on it, or with label_inputs=false."
            )
