import numpy as np

from ...data.arrays import Array
from ...data.labels import Task
from ..objective import probabilities
from .base import Booster

_LEAST_PROBABILITY = 1e-15


class Independent(Booster):
    """The control: the same data and a new seed each round, and the mean of the learners."""

    shrinks = sequential = False

    @staticmethod
    def vote(scores: Array, task: Task) -> Array:
        return scores if task == "regression" else probabilities(scores, task)

    @staticmethod
    def verdict(votes: Array, weight: float, task: Task) -> Array:
        if task == "regression":
            return votes / weight
        mean = np.clip(votes / weight, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return np.asarray(np.log(mean if task == "classification" else mean / (1 - mean)))


class Bagging(Independent):
    """Each learner sees a bootstrap sample of the training items, as weights."""

    def sample_weights(self) -> Array:
        count = len(self.labels)
        return np.bincount(self.random.integers(count, size=count), minlength=count) / count
