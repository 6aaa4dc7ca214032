"""One factor on an ensemble's scores, so that its outputs mean what they say."""

import numpy as np
from scipy.special import log_softmax

from ..data.arrays import Array
from ..data.labels import Task
from .objective import Objective
from .target import probabilities

_LOG_FACTORS = (-25.0, 7.0)
_LEAST_MEAN_LOGIT = 0.05
_MOST_ITEMS = 10_000
_STEPS = 18
_MOST_FACTOR = 100


def calibrate(scores: Array, objective: Objective, *, shrunk: bool) -> float:
    """The factor on every item's `scores`. They are `shrunk` if they are a sum of short steps."""
    task, training, validation = objective.target.task, objective.training, objective.validation
    if task != "regression":
        return calibration_factor(scores[validation.items], validation.labels, task)
    return _unshrinking_factor(scores[training.items], training.labels) if shrunk else 1.0


def calibration_factor(logits: Array, labels: Array, task: Task) -> float:
    """The inverse temperature with the least log loss on these items. It changes no ranking."""
    sample = slice(None, None, -(-len(labels) // _MOST_ITEMS))
    logits, labels = logits[sample], labels[sample]
    classes = logits.shape[1] if task == "classification" else 2
    truth = np.eye(classes)[labels] if task == "classification" else labels
    # Platt's smoothing: without it, a perfect validation score would ask for certainty.
    truth = (truth * len(labels) + 1) / (len(labels) + classes)

    # The loss is convex in the factor, so bisect on the sign of its slope.
    low, high = _LOG_FACTORS
    for _ in range(_STEPS):
        middle = (low + high) / 2
        slope = np.nansum((probabilities(logits * np.exp(middle), task) - truth) * logits)
        low, high = (low, middle) if slope > 0 else (middle, high)

    # Where these items' class shares are unlike the training items', the least loss can lie at
    # zero. Every probability would then round to one value, and ranks and classes would be lost.
    centred = logits - logits.mean(axis=1, keepdims=True) if task == "classification" else logits
    least = _LEAST_MEAN_LOGIT / (np.abs(centred).mean() or 1.0)
    return float(max(np.exp((low + high) / 2), least))


def residuals(scores: Array, labels: Array, task: Task) -> Array:
    """The negative gradient of the log loss or half the squared error, and NaN in gaps."""
    truth = np.eye(scores.shape[1])[labels] if task == "classification" else labels
    return np.asarray(truth - (scores if task == "regression" else probabilities(scores, task)))


def best_factors(
    parts: list[Array],
    labels: Array,
    task: Task,
    offset: Array | float = 0.0,
    weights: Array | float = 1.0,
) -> Array:
    """Factors of at least 0 on each of `parts`, whose sum on `offset` has the least loss."""
    from scipy.optimize import minimize

    stacked, counted = (
        np.stack(parts).astype(np.float64),
        np.reshape(weights, (-1, 1)) / len(labels),
    )
    truth = np.eye(stacked.shape[2])[labels] if task == "classification" else labels
    if task != "regression":  # or labels that can be told apart perfectly would ask for certainty
        truth = (truth * len(labels) + 1) / (
            len(labels) + (2 if labels.ndim == 2 else truth.shape[1])
        )

    def loss_and_slope(factors: Array) -> tuple[float, Array]:
        scores = offset + np.tensordot(factors, stacked, 1)
        if task == "regression":
            losses, slopes = (scores - truth) ** 2 / 2, scores - truth
        else:
            slopes = probabilities(scores, task) - truth
            by_class = task == "classification"
            losses = (
                -truth * log_softmax(scores, axis=1)
                if by_class
                else np.logaddexp(0, scores) - truth * scores
            )
        return np.nansum(counted * losses), np.tensordot(
            stacked, np.nan_to_num(counted * slopes), 2
        )

    start, bounds = np.full(len(parts), 1 / len(parts)), [(0, _MOST_FACTOR)] * len(parts)
    return np.asarray(minimize(loss_and_slope, start, jac=True, bounds=bounds, tol=1e-10).x)


def _unshrinking_factor(scores: Array, targets: Array) -> float:
    """The least-squares factor. A few shrunk steps leave a regression short of its targets."""
    known = ~np.isnan(targets)
    scores, targets = scores[known], targets[known]
    return float(scores @ targets / (scores @ scores)) if scores.any() else 1.0
