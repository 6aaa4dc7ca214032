from collections.abc import Callable

import numpy as np

from ...data.arrays import Array
from ..target import probabilities
from .base import Booster

_LEAST_PROBABILITY = 1e-15


class Independent(Booster):
    """The control: the same data and a new seed each round, and the mean of the learners."""

    shrinks = False

    def teacher(self, fit_alone: Callable[[], Array]) -> Array:
        """Each learner teaches itself, and so is trained twice."""
        return fit_alone()

    def vote(self, scores: Array) -> Array:
        return scores if self.task == "regression" else probabilities(scores, self.task)

    def verdict(self) -> Array:
        if self.task == "regression":
            return self.votes / self.weight
        mean = self.votes / self.weight
        mean.clip(_LEAST_PROBABILITY, 1 - max(_LEAST_PROBABILITY, np.finfo(mean.dtype).eps), mean)
        odds = mean if self.task == "classification" else mean / (1 - mean)
        logs: Array = np.log(odds, mean)
        return logs


class Bagging(Independent):
    """Each learner sees a bootstrap sample of the training items, as weights."""

    def sample_weights(self) -> Array:
        count = len(self.labels)
        return np.bincount(self.random.integers(count, size=count), minlength=count) / count
