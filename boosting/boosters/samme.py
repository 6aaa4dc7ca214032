import numpy as np

from ...data.arrays import Array
from .base import Booster

_TIE_BREAKING_WEIGHT = 1e-9


class Samme(Booster):
    """Zhu et al.'s SAMME: `alpha = log((1 - err) / err) + log(K - 1)`, and a weighted hard vote.

    A perfect learner is rated as if it had got half an item wrong. One that is no better than
    chance only breaks ties, and the sample weights start again from uniform.
    """

    tasks = ("classification",)

    def class_term(self, classes: int) -> float:
        return float(np.log(classes - 1))

    def judge(self, scores: Array) -> float:
        wrong = scores.argmax(axis=1) != self.labels
        error = float(self.sample_weights()[wrong].sum()) or 0.5 / len(wrong)
        alpha = np.log(max(1 - error, 1e-300) / error) + self.class_term(scores.shape[1])
        if alpha <= _TIE_BREAKING_WEIGHT:
            self.reweight(-self.log_weights)
            return _TIE_BREAKING_WEIGHT
        self.reweight(self.shrinkage * alpha * wrong)
        return float(self.shrinkage * alpha)

    def vote(self, scores: Array) -> Array:
        return np.asarray(np.eye(scores.shape[1])[scores.argmax(axis=1)])


class AdaBoostM1(Samme):
    """SAMME without the `log(K - 1)`, so a learner must be right more than half the time."""

    def class_term(self, classes: int) -> float:
        return 0.0
