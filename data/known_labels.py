"""Training labels as inputs, for node tasks whose graph says more than their features."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from pydantic import BaseModel

from .arrays import Matrix
from .dataset import Dataset
from .encoding import Inputs, join_columns, one_hot
from .errors import InputError
from .spelling import find_spellings

_SAMPLED_EDGES = 200


class KnownLabels(BaseModel):
    """The training nodes' labels by id, and some edges by which to recognise their graph."""

    ids: list[str]
    classes: list[int]
    numbers: list[list[float | None]] = []  # in place of classes, for other kinds of label
    class_count: int
    sampled_edges: list[tuple[str, str]]

    @classmethod
    def of(cls, dataset: Dataset) -> "KnownLabels":
        ids, train, edges = dataset.item_ids, dataset.split.train, dataset.edges
        sample = slice(None, None, max(len(edges.neighbours) // _SAMPLED_EDGES, 1))
        ends = ids[edges.rows[sample]], ids[edges.neighbours[sample]]
        labels = dataset.labels.values[train]
        return cls(
            ids=ids[train].tolist(),
            classes=labels.tolist() if labels.ndim == 1 else [],
            numbers=[] if labels.ndim == 1 else np.ma.masked_invalid(labels).tolist(),
            class_count=len(dataset.output_names),
            sampled_edges=list(zip(*ends, strict=True)),
        )

    def appended_to(
        self, matrix: Matrix, dataset: Dataset, centres: Sequence[float], spreads: Sequence[float]
    ) -> Inputs:
        """Classes are shown one-hot. Numbers are standardised, beside flags for the known ones."""
        ids = dataset.item_ids.tolist()
        nodes = find_spellings(self.ids, ids)
        labels = np.array(self.numbers, np.float32) if self.numbers else np.array(self.classes)
        nodes, labels = nodes[nodes >= 0], labels[nodes >= 0]
        # A graph whose own labels agree is the same one, however many edges it has lost.
        if not (
            len(nodes) and np.array_equal(labels, dataset.labels.values[nodes], equal_nan=True)
        ):
            self._check_same_graph(dataset, ids)
        placed = np.full((dataset.items, *labels.shape[1:]), np.nan if self.numbers else -1)
        placed[nodes] = labels
        if self.numbers:
            scaled = (placed - (centres or 0.5)) / (spreads or 0.5)  # yes and no become 1 and -1
            shown = np.hstack([np.nan_to_num(scaled), ~np.isnan(placed)])
        else:
            shown = one_hot([placed], [self.class_count])
        return Inputs(join_columns([matrix, shown]), label_columns=shown.shape[1])

    def _check_same_graph(self, dataset: Dataset, ids: list[str]) -> None:
        """Another graph may reuse the ids, and would then be handed labels that are not its own."""
        ends = find_spellings(chain.from_iterable(self.sampled_edges), ids).reshape(-1, 2)
        pairs, adjacency = ends[(ends >= 0).all(axis=1)], dataset.edges.matrix()
        if self.sampled_edges and 2 * sum(bool(adjacency[a, b]) for a, b in pairs) <= len(pairs):
            raise InputError(
                "This model predicts from the known labels of the graph it was trained on, and "
                f"{dataset.name} is another graph. Train on it, or with label_inputs=false."
            )
