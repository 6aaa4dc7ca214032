import numpy as np

from ...data.arrays import Array
from .base import Booster


class SammeR(Booster):
    """Zhu et al.'s SAMME.R, written on logits `z` so that no probability is ever clipped.

    The vote `(K - 1)(log p - mean log p)` is `(K - 1)(z - mean z)`, and the weight update is
    `log w -= shrinkage * (z_true - mean z)`. A perfect learner does not end boosting.
    """

    tasks = ("classification",)
    usual_shrinkage = 0.1

    def judge(self, scores: Array) -> float:
        margins = self.vote(scores.astype(np.float64))
        self.reweight(-self.shrinkage * margins[np.arange(len(margins)), self.labels])
        return 1.0

    def vote(self, scores: Array) -> Array:
        return np.asarray(scores - scores.mean(axis=1, keepdims=True))


class Mixed(SammeR):
    """SAMME.R whose learner is, with equal chance, the GNN, feature-only or edge-only."""

    other_architectures = ("features", "edges-gcn")
