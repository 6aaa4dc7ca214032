"""Turns probabilities into answers of yes or no, and scores those by F1."""

import numpy as np

from .arrays import Array


def hits_by_threshold(truth: Array, outputs: Array) -> tuple[Array, Array, Array]:
    """The distinct outputs from the highest down, and the true and false positives at each."""
    order = np.argsort(-outputs)
    ends = np.append(np.flatnonzero(np.diff(outputs[order])), len(order) - 1)
    hits = np.cumsum(truth[order], dtype=np.float64)[ends]
    return outputs[order[ends]], hits, ends + 1 - hits


def best_threshold(truth: Array, outputs: Array, *, both_classes: bool = False) -> float:
    """The threshold with the best F1, halfway between two outputs. Without both labels, 0.5."""
    truth, outputs = truth[known := ~np.isnan(truth)], outputs[known]
    if len(np.unique(truth)) < 2:
        return 0.5
    levels, hits, false = hits_by_threshold(truth, outputs)
    positives, negatives = hits[-1], false[-1]
    scores = hits / (hits + false + positives)
    if both_classes:
        scores += (negatives - false) / (len(truth) - hits - false + negatives)
    best = int(scores.argmax())
    return float(np.append(levels, [0.0])[best : best + 2].mean())


def answers(outputs: Array, thresholds: list[float], positive: int | None) -> Array:
    """Each item's class, where `positive` is given, and else its 0 or 1 for each task.

    Without thresholds, that is the likeliest answer.
    """
    if positive is None:
        return np.asarray(outputs > (thresholds or 0.5), np.int64)
    if not thresholds:
        return np.asarray(outputs.argmax(axis=1))
    return np.where(outputs[:, positive] > thresholds[0], positive, 1 - positive)


def f1(truth: Array, said: Array) -> float:
    """NaN where nothing is true and nothing is said to be."""
    total = truth.sum() + said.sum()
    return float(2 * (truth * said).sum() / total) if total else float("nan")
