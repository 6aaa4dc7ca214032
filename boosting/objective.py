"""The loss that a learner minimises, and what its raw scores mean."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from pydantic import BaseModel
from scipy import special
from torch import Tensor
from torch.nn import functional

from ..data import Dataset
from ..data.arrays import Array
from ..data.labels import Task
from ..models.sparse import to_tensor


class Target(BaseModel):
    """What is predicted. Regression targets are learned standardised. Saved with a model."""

    task: Task
    names: list[str | int]
    centres: list[float] = []
    spreads: list[float] = []

    @classmethod
    def of(cls, dataset: Dataset) -> "Target":
        labels = dataset.labels
        target = cls(task=labels.task, names=list(dataset.output_names))
        if labels.task == "regression":
            trained = np.ma.masked_invalid(labels.values[dataset.split.train].astype(np.float64))
            spreads = trained.std(axis=0).filled(0)
            target.centres = trained.mean(axis=0).filled(0).tolist()
            target.spreads = np.where(spreads > 0, spreads, 1).tolist()
        return target

    def outputs(self, scores: Array) -> Array:
        """Probabilities, or numbers in the labels' own units."""
        if self.task == "regression":
            return np.asarray(scores * self.spreads + self.centres)
        return probabilities(scores, self.task)

    def predictions(self, outputs: Array) -> Array:
        if self.task == "classification":
            return np.asarray(np.take(self.names, outputs.argmax(axis=1)))
        values = (outputs > 0.5).astype(np.int64) if self.task == "multitask" else outputs
        return values[:, 0] if len(self.names) == 1 else values


def probabilities(logits: Array, task: Task) -> Array:
    logits = logits.astype(np.float64, copy=False)
    return np.asarray(
        special.softmax(logits, axis=1) if task == "classification" else special.expit(logits)
    )


@dataclass(frozen=True, eq=False)
class Lesson:
    """What one learner is to fit. Each tensor has a row for every item."""

    labels: Tensor
    weights: Tensor
    offset: Tensor | None  # added to the learner's scores


class Objective:
    """Holds the training and validation labels. The test labels never enter it."""

    def __init__(self, dataset: Dataset, target: Target, device: torch.device) -> None:
        split, self.target, self.device = dataset.split, target, device
        self.metric, self.absolute = dataset.scorer, dataset.metric == "mae"
        self.train, self.items = split.train, dataset.items
        self.validation_labels = dataset.labels.values[split.validation]
        seen = np.concatenate([split.train, split.validation])
        labels = np.zeros_like(dataset.labels.values)
        labels[seen] = dataset.labels.values[seen]
        self.training_labels = labels[split.train]

        self.importance = np.ones(dataset.items, np.float32)
        self._class_weights = np.ones(len(target.names))
        if dataset.metric == "balanced-accuracy":
            counts = np.bincount(self.training_labels, minlength=len(target.names))
            self._class_weights = len(split.train) / len(counts) / np.maximum(counts, 1)
            self.importance[:] = self._class_weights[labels]
        if target.task == "regression":
            labels = ((labels - target.centres) / target.spreads).astype(np.float32)
        self.training_targets = labels[split.train]
        self._known = to_tensor((~np.isnan(labels)).astype(np.float32), device)
        self._labels = to_tensor(np.nan_to_num(labels), device)

    def lesson(self, sample_weights: Array, offset: Tensor | None) -> Lesson:
        """The true labels. Training weights average 1, to keep weight decay in scale."""
        weights = self.importance.copy()
        boosted = weights[self.train] * sample_weights
        weights[self.train] = boosted / boosted.mean()
        return Lesson(self._labels, to_tensor(weights, self.device), offset)

    def with_guesses(self, lesson: Lesson, nodes: Array, classes: Array, weight: float) -> Lesson:
        """The lesson whose mean loss is the training items' plus `weight` times these nodes'."""
        count, shares = len(self.train) + len(nodes), self._class_weights[classes]
        shares = (shares * weight * count / shares.sum()).astype(np.float32)
        at = (to_tensor(nodes, self.device),)
        labels = lesson.labels.index_put(at, to_tensor(classes, self.device))
        weights = lesson.weights * (count / len(self.train))
        weights.index_put_(at, to_tensor(shares, self.device))
        return replace(lesson, labels=labels, weights=weights)

    def loss(self, scores: Tensor, items: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        if self.target.task == "classification":
            # Cross-entropy with the classes down the rows, where a CPU can vectorise over items.
            true = scores.t().contiguous().log_softmax(0).gather(0, labels[None])[0]
            return true @ weights / -len(items)
        if self.target.task == "multitask":
            losses = functional.binary_cross_entropy_with_logits(scores, labels, reduction="none")
        else:
            losses = (scores - labels).abs() if self.absolute else (scores - labels).square()
        return (losses * self._known.index_select(0, items)).mean(1) @ weights / len(items)

    def validation_score(self, scores: Array) -> float:
        return self.metric(self.validation_labels, self.target.outputs(scores))
