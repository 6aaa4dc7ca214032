"""Training labels as inputs, for node tasks whose graph says more than their features."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from .arrays import Matrix
from .dataset import Dataset
from .encoding import one_hot
from .errors import InputError
from .known_nodes import KnownNodes


class KnownLabels(KnownNodes):
    """The training nodes' labels, in the order of their ids."""

    classes: list[int]
    numbers: list[list[float | None]] = Field(default=[])  # for other kinds of label
    class_count: int

    @classmethod
    def of(cls, dataset: Dataset) -> "KnownLabels":
        labels = dataset.labels.values[dataset.split.train]
        return cls(
            **dict(KnownNodes.of(dataset)),
            classes=labels.tolist() if labels.ndim == 1 else [],
            numbers=[] if labels.ndim == 1 else np.ma.masked_invalid(labels).tolist(),
            class_count=len(dataset.output_names),
        )

    def as_inputs(
        self, dataset: Dataset, centres: Sequence[float], spreads: Sequence[float]
    ) -> Matrix:
        """Classes are shown one-hot. Numbers are standardised, beside flags for the known ones."""
        if (nodes := self.positions_in(dataset)) is None:
            raise InputError(
                "This model predicts from the known labels of the graph it was trained on, and "
                f"{dataset.name} is another graph. Train on it, or with label_inputs=false."
            )
        labels = np.array(self.numbers, np.float32) if self.numbers else np.array(self.classes)
        nodes, labels = nodes[nodes >= 0], labels[nodes >= 0]
        placed = np.full((dataset.items, *labels.shape[1:]), np.nan if self.numbers else -1)
        placed[nodes] = labels
        if self.numbers:
            scaled = (placed - (centres or 0.5)) / (spreads or 0.5)  # yes and no become 1 and -1
            return np.hstack([np.nan_to_num(scaled), ~np.isnan(placed)], dtype=np.float32)
        return one_hot([placed], [self.class_count])
