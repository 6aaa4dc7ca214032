"""Labels that a model guesses for the nodes outside the training set, for a learner to learn."""

from dataclasses import replace

import numpy as np

from ..data.arrays import Array
from ..data.groups import rank_in_class
from .objective import Targets, WeightedItems
from .target import probabilities

_SHARE = 0.5


def confident_guesses(logits: Array, train: Array) -> tuple[Array, Array]:
    """Nodes and their classes: the surer half of each class, so that none crowds out another."""
    others = np.delete(np.arange(len(logits)), train)
    confidence = probabilities(logits[others], "classification").max(axis=1)
    ranked = others[np.argsort(-confidence, kind="stable")]
    classes = logits[ranked].argmax(axis=1)
    kept = rank_in_class(classes) < _SHARE * np.bincount(classes)[classes]
    return ranked[kept], classes[kept]


def with_guesses(targets: Targets, teacher: Array | None, weight: float) -> Targets:
    """Targets whose mean loss is the true labels' plus `weight` times that of the guesses.

    `teacher` holds the logits to guess from, if any.
    """
    if teacher is None:
        return targets
    true = targets.training
    nodes, classes = confident_guesses(teacher, true.items)
    items, shares = np.append(true.items, nodes), targets.class_weights[classes]
    shares = (shares * weight * len(items) / shares.sum()).astype(np.float32)
    weights = np.append(true.weights * (len(items) / len(true.items)), shares)
    taught = WeightedItems(items, np.append(true.labels, classes), weights)
    return replace(targets, training=taught)
