"""Makes any learner give out-of-fold scores, by fitting one for each fold."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.random import Generator

from ...data.arrays import Array
from ..objective import Targets
from ..saving import numbered, part_of
from .base import FOLDS, Learner, Prepared, Tick, turn_of


@dataclass(eq=False)
class CrossFitted(Learner):
    """A training item is scored by the learner that held it out, and any other by their mean."""

    out_of_fold = True
    make: Callable[[], Learner] = field(kw_only=True)

    def fit(self, data: Prepared, targets: Targets, random: Generator, tick: Tick) -> Array:
        training, folds = targets.training, self.folds(data)
        self.members, each_scores = [self.make() for _ in folds], []
        for number, (member, fold) in enumerate(zip(self.members, folds, strict=True)):
            weights = training.weights.copy()
            weights[fold] = 0
            others = replace(training, weights=weights / (weights.mean() or 1))
            turn = turn_of(tick, number, len(folds))
            each_scores.append(member.fit(data, replace(targets, training=others), random, turn))
        self.inputs, scores = self.members[0].inputs, np.mean(each_scores, axis=0)
        for own, fold in zip(each_scores, folds, strict=True):
            scores[training.items[fold]] = own[training.items[fold]]
        return np.asarray(scores)

    def scores(self, data: Prepared, items: Array | None) -> Array:
        return np.asarray(np.mean([each.scores(data, items) for each in self.members], axis=0))

    def embeddings(self, data: Prepared) -> Array | None:
        return self.members[0].embeddings(data)

    def state(self) -> dict[str, torch.Tensor]:
        return numbered({number: each.state() for number, each in enumerate(self.members)})

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        parts = [part for number in range(FOLDS) if (part := part_of(state, number))] or [{}]
        self.members = [self.make() for _ in parts]
        for member, part in zip(self.members, parts, strict=True):
            member.restore(part)
