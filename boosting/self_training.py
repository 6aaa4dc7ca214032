"""Labels that a model guesses for the nodes outside the training set, for a learner to learn."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Array
from ..data.splits import rank_in_class
from .objective import probabilities

_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Guesses:
    nodes: Array
    classes: Array


def confident_guesses(logits: Array, train: Array) -> Guesses:
    """The surer half of each predicted class, so that no class crowds out another."""
    others = np.delete(np.arange(len(logits)), train)
    confidence = probabilities(logits[others], "classification").max(axis=1)
    ranked = others[np.argsort(-confidence, kind="stable")]
    classes = logits[ranked].argmax(axis=1)
    kept = rank_in_class(classes) < _SHARE * np.bincount(classes)[classes]
    return Guesses(ranked[kept], classes[kept])
