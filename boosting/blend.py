"""Chooses the weights of a blend from its candidates' validation outputs."""

import numpy as np

from ..data import Dataset
from ..data.arrays import Array

_MOST_LABELS = 20_000
_LEAST_PROBABILITY = 1e-4
_PICKS, _SAMPLES = 12, 20
_TRIED_SHARE = 0.3


class Blender:
    """Judges a weighted mean of outputs on these items by a smooth loss."""

    def __init__(self, dataset: Dataset, items: Array) -> None:
        labels, self.task = dataset.labels.values[items], dataset.labels.task
        self.absolute = dataset.metric == "mae"
        if self.task == "classification":
            rows, columns = np.arange(len(items)), labels
        else:
            rows, columns = np.nonzero(~np.isnan(labels))
        random = np.random.default_rng(0)
        sample = np.sort(random.permutation(len(rows))[:_MOST_LABELS])
        self.places = rows, columns = rows[sample], columns[sample]
        self.truth = np.ones(len(rows)) if labels.ndim == 1 else labels[self.places]
        # As in the metric, each target counts alike, and so does each class if it is balanced.
        alike = labels.ndim > 1 or dataset.metric == "balanced-accuracy"
        weights = 1 / np.bincount(columns)[columns] if alike else np.ones(len(rows))
        if self.task == "regression" and not self.absolute:
            spreads = np.ma.masked_invalid(labels).std(axis=0).filled(0)
            weights /= np.where(spreads > 0, spreads, 1)[columns]
        self.weights, self.items = weights / weights.sum(), len(items)

    def errors(self, outputs: Array) -> Array:
        """What a candidate is judged by. A blend's errors are the weighted mean of its members'."""
        errors: Array = np.subtract(outputs[self.places], self.truth, dtype=np.float64)
        # Single precision takes logarithms several times as fast, but large squares overflow it.
        return errors if self.task == "regression" else np.abs(errors, dtype=np.float32)

    def loss(self, errors: Array, weights: Array | None = None) -> Array:
        """The log loss, or the squared or absolute error, of each row of `errors`."""
        if self.task == "regression":
            losses = np.abs(errors) if self.absolute else errors**2
        else:
            losses = -np.log(np.maximum(1 - errors, 0) + _LEAST_PROBABILITY)
        return np.asarray(losses @ (self.weights if weights is None else weights))

    def choose(self, errors: Array, most: int) -> Array:
        """A weight for each row of `errors`, of which at most `most` are above 0."""
        weights = self._bagged(errors)
        kept = np.argsort(-weights, kind="stable")[:most]
        if np.count_nonzero(weights) > most:
            weights[:] = 0
            weights[kept] = self._bagged(errors[kept])
        return weights

    def gains(self, errors: Array, weights: Array) -> Array:
        """By how much each row lowers the loss of the blend of the others, given a share in it."""
        shares = weights + 1e-9
        apart = 1 - np.eye(len(shares))
        rest = np.maximum(shares * apart, 1e-30)
        others = rest / rest.sum(axis=1, keepdims=True) @ errors
        return self.loss(others) - self.loss(others + _TRIED_SHARE * (errors - others))

    def _bagged(self, errors: Array) -> Array:
        """The mean choice over bootstrap samples, which no few items can sway."""
        random, picks = np.random.default_rng(0), np.zeros(len(errors))
        for _ in range(_SAMPLES):
            weights = self.weights * random.exponential(size=self.items)[self.places[0]]
            weights, total = weights.astype(errors.dtype), np.zeros_like(errors[0])
            for count in range(1, _PICKS + 1):
                best = self.loss((total + errors) / count, weights).argmin()
                picks[best] += 1
                total += errors[best]
        return np.asarray(picks / picks.sum())
