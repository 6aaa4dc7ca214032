"""Intervals on the difference between two models, over test items as well as seeds.

Resampling seeds alone would call most pairs of equally good models different.
"""

from collections.abc import Sequence

import numpy as np

from ..data.arrays import Array
from .results import Comparison, Model

_ITEM_SAMPLES, _SAMPLES_AT_ONCE = 400, 20
_SEED_SAMPLES = 10


def resampled_scores(comparison: Comparison, models: Sequence[Model]) -> list[Array]:
    """For each model, each seed's score on each bootstrap sample of the test items.

    The samples are shared, since the models met the same items.
    """
    random, labels, metric = np.random.default_rng(0), comparison.labels, comparison.items.scorer
    if not comparison.classified or metric.by_column:
        # These metrics are worked out afresh for every sample and seed, so they get fewer samples.
        samples = random.integers(len(labels), size=(_ITEM_SAMPLES // 4, len(labels)))
        return [
            np.array(
                [[metric(labels[s], outputs[s]) for outputs in model.outputs] for s in samples]
            )
            for model in models
        ]
    correct = [(model.predicted == labels).T.astype(np.float32) for model in models]
    scores = []
    for _ in range(_ITEM_SAMPLES // _SAMPLES_AT_ONCE):
        samples = random.integers(len(labels), size=(_SAMPLES_AT_ONCE, len(labels)))
        weights = np.array([_weights(sample, comparison) for sample in samples], np.float32)
        scores.append([weights @ each / weights.sum(axis=1, keepdims=True) for each in correct])
    return [np.concatenate(each, dtype=np.float64) for each in zip(*scores, strict=True)]


def _weights(sample: Array, comparison: Comparison) -> Array:
    counts, labels = np.bincount(sample, minlength=len(sample)), comparison.labels
    if comparison.metric != "balanced-accuracy":
        return counts
    return np.asarray(counts / np.maximum(np.bincount(labels, counts), 1)[labels])


def difference_interval(first: Array, second: Array) -> tuple[float, float]:
    """A 95% interval on the first model's mean score less the second's, from resampled scores."""
    random, means = np.random.default_rng(0), []
    for scores in (first, second):
        samples, seeds = scores.shape
        drawn = random.integers(seeds, size=(samples, _SEED_SAMPLES, seeds))
        means.append(scores[np.arange(samples)[:, None, None], drawn].mean(axis=2))
    low, high = np.nanquantile(means[0] - means[1], [0.025, 0.975])
    return float(low), float(high)
