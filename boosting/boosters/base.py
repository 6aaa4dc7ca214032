from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp

from ...data.arrays import Array
from ...data.labels import Task
from ..calibration import calibrate
from ..objective import Objective
from ..target import widened


class Booster:
    """Sets each round's weights, offset and architecture, judges its learner, and counts votes.

    Counting needs no labels, so predicting uses `add` without `start`. Sample weights are kept as
    normalised float64 logarithms, so they cannot overflow.
    """

    tasks: ClassVar[tuple[Task, ...]] = ("classification", "multitask", "regression")
    shrinks: ClassVar[bool] = True
    usual_shrinkage: ClassVar[float] = 1.0
    shrunk_sum: ClassVar[bool] = False  # whether the ensemble's scores fall short of the labels
    other_architectures: ClassVar[tuple[str, ...]] = ()  # that it uses beside the chosen one
    out_of_fold: ClassVar[bool] = False  # whether its learners must give out-of-fold scores

    @classmethod
    def architectures(cls, settings: Mapping[str, Any]) -> tuple[str, ...]:
        """All that its rounds may have, under these settings."""
        return settings["architecture"], *cls.other_architectures

    def __init__(self, task: Task) -> None:
        self.task, self.votes, self.weight = task, np.zeros(()), 0.0

    def start(self, labels: Array, shrinkage: float, random: np.random.Generator) -> None:
        """Begin fitting, on training items with these labels."""
        self.labels, self.shrinkage, self.random = labels, shrinkage, random
        self.log_weights = np.full(len(labels), -np.log(len(labels)))

    def sample_weights(self) -> Array:
        """The training items' weights for the next learner. They add up to 1."""
        return np.asarray(np.exp(self.log_weights))

    def architecture(self, architectures: tuple[str, ...], number: int) -> str:
        """That of round `number`, drawn evenly from `architectures`."""
        return architectures[self.random.integers(len(architectures)) if architectures[1:] else 0]

    def offset(self, *, corrects: bool = False) -> Array | None:
        """What the next learner's scores are added to. One that only `corrects` needs it whole."""
        return None

    def teacher(self, fit_alone: Callable[[], Array]) -> Array | None:
        """The scores that self-training guesses from. `fit_alone` gives a further learner's."""
        return self.verdict() if self.weight else None

    def weigh(self, scores: Array, objective: Objective) -> float:
        """Take a learner's scores for every item, and return the weight of its vote."""
        return self.judge(scores[objective.training.items])

    def judge(self, scores: Array) -> float:
        """`weigh`, by the scores on the training items alone."""
        return 1.0

    def reweight(self, log_factors: Array) -> None:
        moved = self.log_weights + log_factors
        self.log_weights = moved - logsumexp(moved)

    def add(self, scores: Array, weight: float) -> Array:
        """Count one more learner, and return the ensemble's scores so far."""
        votes = float(weight) * self.vote(widened(scores))
        votes += self.votes
        self.votes = votes
        self.weight += float(weight)
        return self.verdict()

    def vote(self, scores: Array) -> Array:
        """What a learner with these raw scores adds to `votes`."""
        return scores

    def factor(self, scores: Array, objective: Objective) -> float:
        """What the ensemble's `scores` are multiplied by if it ends here."""
        return calibrate(scores, objective, shrunk=self.shrunk_sum)

    def verdict(self) -> Array:
        """The ensemble's logits, or standardised numbers."""
        return self.votes / self.weight
