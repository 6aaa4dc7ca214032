"""What each round's learner is asked to fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..data import Dataset
from ..data.arrays import Array
from .target import Target


@dataclass(frozen=True, eq=False)
class WeightedItems:
    """Items whose weighted mean loss counts. Every array has a row for each of `items`."""

    items: Array
    labels: Array  # classes, or else 0 and 1 or standardised numbers, with NaN where unknown
    weights: Array


@dataclass(frozen=True, eq=False)
class Targets:
    """A learner fits `training`, and may stop early by `validation`."""

    training: WeightedItems
    validation: WeightedItems
    offset: Array | None  # for every item, added to the learner's scores before the loss is taken
    class_weights: Array  # which the items' weights already include
    loss: str  # "classification", "multitask", or a regression's "mae" or "rmse"
    gain: Callable[[Array], float]  # the metric, higher being better, of the validation scores
    checkpoint: Callable[[int, float], None] | None = None  # is told some epochs, with their gain


class Objective:
    """Holds the training and validation labels. The test labels never enter it."""

    def __init__(self, dataset: Dataset, target: Target) -> None:
        self.target, self.metric, split = target, dataset.scorer, dataset.split
        self.loss = dataset.metric if target.task == "regression" else target.task
        self._true_labels = dataset.labels.values[split.validation]
        self.class_weights = np.ones(len(target.names))
        if dataset.metric == "balanced-accuracy":
            counts = np.bincount(dataset.labels.values[split.train], minlength=len(target.names))
            self.class_weights = len(split.train) / len(counts) / np.maximum(counts, 1)
        self.training = self._weighted(split.train, dataset.labels.values[split.train])
        self.validation = self._weighted(split.validation, self._true_labels)

    def _weighted(self, items: Array, labels: Array) -> WeightedItems:
        target = self.target
        if target.task == "regression":
            labels = ((labels - target.centres) / target.spreads).astype(np.float32)
        weights = self.class_weights[labels] if labels.ndim == 1 else np.ones(len(items))
        return WeightedItems(items, labels, weights.astype(np.float32))

    def targets(self, sample_weights: Array, offset: Array | None) -> Targets:
        """The weights average 1, to keep weight decay in scale."""
        boosted = self.training.weights * sample_weights
        training = replace(self.training, weights=(boosted / boosted.mean()).astype(np.float32))
        return Targets(training, self.validation, offset, self.class_weights, self.loss, self._gain)

    def _gain(self, scores: Array) -> float:
        return self.metric.gain(self.metric(self._true_labels, self.target.outputs(scores)))
