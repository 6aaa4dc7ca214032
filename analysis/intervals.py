"""Intervals on the difference between two models, over test items as well as seeds.

Resampling seeds alone would call most pairs of equally good models different.
"""

import numpy as np

from ..data import METRICS
from ..data.arrays import Array
from .results import Comparison, Model

_ITEM_SAMPLES = 400
_SEED_SAMPLES = 10


def difference_interval(comparison: Comparison, first: Model, second: Model) -> tuple[float, float]:
    """A 95% bootstrap interval on the first model's mean test score less the second's."""
    random = np.random.default_rng(0)
    count = len(comparison.labels)
    # Ranking metrics are sorted afresh for every sample and seed, so they get fewer samples.
    samples = _ITEM_SAMPLES // 4 if METRICS[comparison.metric].by_column else _ITEM_SAMPLES
    scorers = [_Scorer(comparison, model) for model in (first, second)]
    differences = []
    for _ in range(samples):
        items = random.integers(count, size=count)  # shared, since both met the same items
        means = [
            random.choice(scores, (_SEED_SAMPLES, len(scores))).mean(axis=1)
            for scores in (scorer(items) for scorer in scorers)
        ]
        differences.append(means[0] - means[1])
    low, high = np.nanquantile(differences, [0.025, 0.975])
    return float(low), float(high)


class _Scorer:
    """Each seed's score on a sample of the test items."""

    def __init__(self, comparison: Comparison, model: Model) -> None:
        self.metric, self.labels, self.model = comparison.metric, comparison.labels, model
        self.correct = None
        if comparison.classified and not METRICS[self.metric].by_column:
            self.correct = (model.predicted == self.labels).astype(np.float32)

    def __call__(self, items: Array) -> Array:
        if self.correct is None:
            score, labels = METRICS[self.metric], self.labels[items]
            return np.array([score(labels, outputs[items]) for outputs in self.model.outputs])
        weights = np.bincount(items, minlength=len(items)).astype(np.float32)
        if self.metric == "balanced-accuracy":
            weights /= np.maximum(np.bincount(self.labels, weights), 1)[self.labels]
        return np.asarray(self.correct @ weights / weights.sum(), np.float64)
