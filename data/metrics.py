"""Scores. Each takes the true labels and the model's outputs: probabilities, or numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array
from .errors import InputError, suggestion
from .labels import Labels, Task
from .thresholds import answers, best_threshold, f1, hits_by_threshold

_RARE_CLASS_SHARE = 0.2


def _accuracy(truth: Array, outputs: Array) -> float:
    if truth.ndim == 1:
        return float(np.mean(outputs.argmax(axis=1) == truth))
    return _over_columns(lambda y, p: float(np.mean((p > 0.5) == y)), truth, outputs)


def _balanced_accuracy(truth: Array, outputs: Array) -> float:
    totals = np.bincount(truth)
    correct = np.bincount(truth, weights=outputs.argmax(axis=1) == truth)
    return float(np.mean(correct[totals > 0] / totals[totals > 0]))


def _over_columns(score: Callable[[Array, Array], float], truth: Array, outputs: Array) -> float:
    """The mean score of the columns that have one, as OGB averages its tasks."""
    if truth.ndim == 1:  # each class against the rest
        truth = (truth[:, None] == np.arange(outputs.shape[1])).astype(float)
    columns = zip(truth.T, outputs.T, ~np.isnan(truth.T), strict=True)
    scores = np.array([score(y[known], p[known]) for y, p, known in columns if known.any()])
    defined = scores[~np.isnan(scores)]
    return float(defined.mean()) if len(defined) else float("nan")


def _roc_auc(truth: Array, outputs: Array) -> float:
    if truth.min() == truth.max():
        return float("nan")
    _, hits, false = hits_by_threshold(truth, outputs)
    return float(np.trapezoid(np.append([0], hits), np.append([0], false)) / (hits[-1] * false[-1]))


def _average_precision(truth: Array, outputs: Array) -> float:
    if truth.min() == truth.max():
        return float("nan")
    _, hits, false = hits_by_threshold(truth, outputs)
    return float(np.sum(np.diff(hits, prepend=0) * hits / (hits + false)) / hits[-1])


def _mae(truth: Array, outputs: Array) -> float:
    return float(np.mean(np.abs(truth - outputs)))


def _rmse(truth: Array, outputs: Array) -> float:
    return float(np.sqrt(np.mean((truth - outputs) ** 2)))


@dataclass(frozen=True)
class Metric:
    function: Callable[[Array, Array], float]
    tasks: tuple[Task, ...]
    by_column: bool = True
    maximise: bool = True
    positive: int = 1  # of two classes, the one that is looked for
    one_sided: bool = False  # whether the score depends on which class that is
    macro: bool = False  # whether an F1 is the mean over all classes

    def __call__(
        self, truth: Array, outputs: Array, thresholds: list[float] | None = None
    ) -> float:
        """The score, or NaN where the labels leave it undefined.

        An F1 needs the validation items' `thresholds`. Without them, these items are taken for
        the validation items.
        """
        if self.function is f1:
            chosen = self.thresholds(truth, outputs) if thresholds is None else thresholds
            return _over_columns(f1, *self.indicators(truth, outputs, chosen))
        if self.by_column and truth.ndim == 1 and outputs.shape[1] == 2:
            return self.function(truth == self.positive, outputs[:, self.positive])
        if self.by_column:
            return _over_columns(self.function, truth, outputs)
        return self.function(truth, outputs)

    def thresholds(self, truth: Array, outputs: Array) -> list[float]:
        """One for each yes-or-no question, from validation items. An accuracy has none."""
        if not (self.by_column and self.maximise) or (truth.ndim == 1 and outputs.shape[1] != 2):
            return []
        if truth.ndim == 2:
            return [best_threshold(*pair) for pair in zip(truth.T, outputs.T, strict=True)]
        wanted = (truth == self.positive).astype(float)
        return [best_threshold(wanted, outputs[:, self.positive], both_classes=self.macro)]

    def answers(self, truth: Array, outputs: Array, thresholds: list[float]) -> Array:
        """What a model with these thresholds says, in the form of `truth`."""
        return answers(outputs, thresholds, self.positive if truth.ndim == 1 else None)

    def indicators(
        self, truth: Array, outputs: Array, thresholds: list[float]
    ) -> tuple[Array, Array]:
        """What is true and what is said, as 0 and 1 in a column for each F1 that is averaged."""
        said = self.answers(truth, outputs, thresholds)
        if truth.ndim == 2:
            return truth, said
        every = np.arange(max(outputs.shape[1], truth.max() + 1))
        classes = every if self.macro or outputs.shape[1] > 2 else [self.positive]
        return (truth[:, None] == classes).astype(float), said[:, None] == classes

    def gain(self, score: float) -> float:
        """The score with the sign that makes more better."""
        return score if self.maximise else -score


METRICS = {
    "accuracy": Metric(_accuracy, ("classification", "multitask"), by_column=False),
    "balanced-accuracy": Metric(_balanced_accuracy, ("classification",), by_column=False),
    "roc-auc": Metric(_roc_auc, ("classification", "multitask")),
    "average-precision": Metric(
        _average_precision, ("classification", "multitask"), one_sided=True
    ),
    "f1": Metric(f1, ("classification", "multitask"), one_sided=True),
    "macro-f1": Metric(f1, ("classification", "multitask"), macro=True),
    "mae": Metric(_mae, ("regression",), maximise=False),
    "rmse": Metric(_rmse, ("regression",), maximise=False),
}


def metric_for(name: str, names: Sequence[str | int], positive: str | int | None) -> Metric:
    """The metric that looks for the class `positive` among `names`, or else for the second."""
    return replace(METRICS[name], positive=names.index(positive) if positive in names else 1)


def check_metric(name: str, labels: Labels) -> None:
    task = labels.task
    if name == "f1" and task == "classification" and len(labels.learned) > 2:
        raise InputError("f1 is a metric for two classes. For more, use macro-f1.")
    fitting = [known for known, metric in METRICS.items() if task in metric.tasks]
    if name not in fitting:
        raise InputError(f"'{name}' is not a metric for {task}. {suggestion(name, fitting)}")


def default_metric(labels: Labels, train: Array) -> str:
    """The metric for data that names none. Accuracy says little if one of two classes is rare."""
    if labels.task != "classification":
        return "rmse" if labels.task == "regression" else "roc-auc"
    shares = np.bincount(labels.values[train]) / len(train)
    return "roc-auc" if len(shares) == 2 and shares.min() < _RARE_CLASS_SHARE else "accuracy"
