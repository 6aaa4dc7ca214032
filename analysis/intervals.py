"""Intervals on the difference between two models, over test items as well as seeds.

Resampling seeds alone would call most pairs of equally good models different. A bootstrap sample
is a count for each test item, so outputs are ranked once and every sample is a matrix product.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..data.arrays import Array
from ..data.thresholds import f1
from .results import Comparison, Model

_ITEM_SAMPLES, _SEED_SAMPLES = 1000, 10
_COUNTS_AT_ONCE = 2**21
_ROUNDING = 1e-12

# From counts [items, samples] to scores [runs, samples], which are NaN where undefined.
type _Scorer = Callable[[Array], Array]


def resampled_scores(comparison: Comparison, models: Sequence[Model]) -> list[Array]:
    """For each model, its scores as [bootstrap samples of the test items, seeds].

    The samples are shared, since the models met the same items.
    """
    if not models:
        return []
    # An item that several splits test is drawn for all of them or for none.
    distinct, places = np.unique(models[0].tested, return_inverse=True)
    score, items = weighted_scorer(comparison, models), len(distinct)
    random, step, scores = np.random.default_rng(0), max(_COUNTS_AT_ONCE // len(places), 8), []
    for done in range(0, _ITEM_SAMPLES, step):
        samples = random.integers(items, size=(min(step, _ITEM_SAMPLES - done), items))
        counts = np.array([np.bincount(sample, minlength=items) for sample in samples], np.float32)
        scores.append(score(counts.T[places]).T)
    return np.split(np.concatenate(scores), np.cumsum([len(m.runs) for m in models])[:-1], axis=1)


def weighted_scorer(comparison: Comparison, models: Sequence[Model]) -> _Scorer:
    """The dataset's metric for each run of the models, with each test item counted so often."""
    columns = list(_columns(comparison, models))

    def score(counts: Array) -> Array:
        with np.errstate(invalid="ignore"):
            scores = np.array([column(counts[known]) for known, column in columns])
            return np.asarray(np.nansum(scores, axis=0) / (~np.isnan(scores)).sum(axis=0))

    return score


def _columns(comparison: Comparison, models: Sequence[Model]) -> Iterator[tuple[Any, _Scorer]]:
    """The items and the scorer of each class or target that the metric averages over."""
    labels, metric, scorer = comparison.labels, comparison.metric, comparison.items.scorer
    if scorer.function is f1:
        yield from _f1_columns(comparison, models)
        return
    if comparison.classified and not scorer.by_column:
        correct = np.concatenate([model.predicted == labels for model in models])
        by_class = (labels == each for each in np.unique(labels))
        for known in by_class if metric == "balanced-accuracy" else [slice(None)]:
            yield known, _mean(correct[:, known].astype(np.float32))
        return
    width = models[0].outputs.shape[2]
    for column in [scorer.positive] if comparison.classified and width == 2 else range(width):
        truth = (labels == column if comparison.classified else labels[:, column]).astype(float)
        known = ~np.isnan(truth) if np.isnan(truth).any() else slice(None)
        outputs = np.concatenate([model.outputs[:, known, column] for model in models])
        yield known, _COLUMN_SCORERS[metric](truth[known], outputs)


def _f1_columns(comparison: Comparison, models: Sequence[Model]) -> Iterator[tuple[Any, _Scorer]]:
    items, labels = comparison.items, comparison.labels
    pairs = [
        items.scorer.indicators(labels, outputs, model.thresholds(run, items))
        for model in models
        for run, outputs in zip(model.runs, model.outputs, strict=True)
    ]
    for column, truth in enumerate(pairs[0][0].T):
        known = ~np.isnan(truth)
        said = np.array([each[known, column] for _, each in pairs], np.float32)
        yield known, partial(_f1, truth[known], said)


def _f1(truth: Array, said: Array, counts: Array) -> Array:
    return np.asarray(2 * (said * truth) @ counts / ((said + truth) @ counts))


def _mean(values: Array, power: float = 1) -> _Scorer:
    return lambda counts: (values @ counts / counts.sum(axis=0).astype(float)) ** power


def _ranked(area: Callable[..., Array], truth: Array, outputs: Array) -> _Scorer:
    """The mean over positives of `area`, which rates each distinct output that a positive has."""
    runs = [_levels(truth == 1, each) for each in outputs]

    def score(counts: Array) -> Array:
        counts = np.ascontiguousarray(counts)
        positives = truth @ counts
        negatives = counts.sum(axis=0) - positives
        sums = []
        for levels in runs:
            hits, above, tied = np.split((levels @ counts).astype(float), 3)
            false = np.cumsum(above + tied, axis=0)
            sums.append((hits * area(hits, false, tied, negatives)).sum(axis=0))
        areas: Array = np.where(negatives > 0, np.array(sums) / positives, np.nan)
        return areas

    return score


def _levels(positive: Array, outputs: Array) -> Any:
    """A matrix that adds up counts at each of the positives' distinct outputs, from the highest.

    Its three blocks are the positives there, the negatives just above, and those that tie.
    """
    levels = np.unique(-outputs[positive])
    level = np.searchsorted(levels, -outputs)
    items = np.flatnonzero(level < len(levels))
    tied = levels[level[items]] == -outputs[items]
    block = np.where(positive[items], 0, 1 + tied)
    places = block * len(levels) + level[items], items
    return sp.csr_array((np.ones(len(items), np.float32), places), (3 * len(levels), len(outputs)))


def _negatives_below(hits: Array, false: Array, tied: Array, negatives: Array) -> Array:
    return np.asarray(1 - (false - tied / 2) / negatives)


def _precision(hits: Array, false: Array, tied: Array, negatives: Array) -> Array:
    found = np.cumsum(hits, axis=0)
    return np.asarray(found / np.maximum(found + false, 1))


_COLUMN_SCORERS: dict[str, Callable[[Array, Array], _Scorer]] = {
    "accuracy": lambda truth, outputs: _mean(((outputs > 0.5) == truth).astype(np.float32)),
    "mae": lambda truth, outputs: _mean(np.abs(outputs - truth)),
    "rmse": lambda truth, outputs: _mean((outputs - truth) ** 2, power=0.5),
    "roc-auc": partial(_ranked, _negatives_below),
    "average-precision": partial(_ranked, _precision),
}


def score_interval(comparison: Comparison, model: Model) -> tuple[float, float]:
    """A 95% interval on the model's mean test score."""
    (scores,) = resampled_scores(comparison, [model])
    return difference_interval(scores, np.zeros_like(scores))


def difference_interval(first: Array, second: Array) -> tuple[float, float]:
    """A 95% interval on the first model's mean score less the second's, from resampled scores."""
    random, means = np.random.default_rng(0), []
    for scores in (first, second):
        samples, seeds = scores.shape
        drawn = random.integers(seeds, size=(samples, _SEED_SAMPLES, seeds))
        means.append(scores[np.arange(samples)[:, None, None], drawn].mean(axis=2))
    low, high = np.nanquantile(difference(*means), [0.025, 0.975])
    return float(low), float(high)


def difference(first: Any, second: Any) -> Array:
    """One score less another, and 0 where only rounding sets them apart."""
    gap: Array = np.where(np.isclose(first, second, rtol=_ROUNDING, atol=0), 0.0, first - second)
    return gap
