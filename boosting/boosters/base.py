from typing import ClassVar

import numpy as np
from scipy.special import logsumexp

from ...data.arrays import Array
from ...data.labels import Task


class Booster:
    """Sets each round's lesson, and judges the learner that comes back.

    Sample weights are kept as normalised float64 logarithms, so they cannot overflow.
    """

    tasks: ClassVar[tuple[Task, ...]] = ("classification", "multitask", "regression")
    shrinks: ClassVar[bool] = True
    usual_shrinkage: ClassVar[float] = 1.0
    sequential: ClassVar[bool] = True  # whether a learner depends on those before it
    fits_on_running_score: ClassVar[bool] = False

    def __init__(self, labels: Array, shrinkage: float, random: np.random.Generator) -> None:
        self.labels, self.shrinkage, self.random = labels, shrinkage, random
        self.log_weights = np.full(len(labels), -np.log(len(labels)))

    def sample_weights(self) -> Array:
        """The training items' weights for the next learner. They add up to 1."""
        return np.asarray(np.exp(self.log_weights))

    def architecture(self, chosen: str) -> str:
        """The next learner's architecture, given the one in the settings."""
        return chosen

    def judge(self, scores: Array) -> float:
        """Take a learner's scores on the training items, and return the weight of its vote."""
        return 1.0

    def reweight(self, log_factors: Array) -> None:
        moved = self.log_weights + log_factors
        self.log_weights = moved - logsumexp(moved)

    @staticmethod
    def vote(scores: Array, task: Task) -> Array:
        """What a learner with these raw scores adds to the tally."""
        return scores

    @staticmethod
    def verdict(votes: Array, weight: float, task: Task) -> Array:
        """The ensemble's logits, or standardised numbers, from its summed weighted votes."""
        return votes / weight


class Tally:
    """An ensemble's running score. It needs no labels, so fitting and predicting share it."""

    def __init__(self, booster: type[Booster], task: Task) -> None:
        self.booster, self.task = booster, task
        self.votes: Array = np.zeros(())
        self.weight = 0.0

    def add(self, scores: Array, weight: float) -> Array:
        """Count one more learner, and return the ensemble's scores so far."""
        self.votes = self.votes + weight * self.booster.vote(scores.astype(np.float64), self.task)
        self.weight += weight
        return self.booster.verdict(self.votes, self.weight, self.task)
