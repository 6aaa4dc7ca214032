"""What a model predicts, and what its raw scores mean."""

import math

import numpy as np
from pydantic import BaseModel
from scipy import special

from ..data import Dataset
from ..data.arrays import Array
from ..data.labels import Task
from ..data.thresholds import answers

COVERAGE = 0.9  # of an interval
_MOST_DOUBLES = 10_000_000


class Target(BaseModel):
    """What is predicted. Regression targets are learned standardised. Saved with a model."""

    task: Task
    names: list[str | int]
    centres: list[float] = []
    spreads: list[float] = []
    positive: int = 1  # of two classes
    thresholds: list[float] = []  # above which the answer is yes; without any, the likeliest wins
    margins: list[float] = []  # for each target, half the width of its interval

    @classmethod
    def of(cls, dataset: Dataset) -> "Target":
        labels = dataset.labels
        target = cls(
            task=labels.task, names=list(dataset.output_names), positive=dataset.scorer.positive
        )
        if labels.task == "regression":
            trained = np.ma.masked_invalid(labels.values[dataset.split.train].astype(np.float64))
            spreads = trained.std(axis=0).filled(0)
            target.centres = trained.mean(axis=0).filled(0).tolist()
            target.spreads = np.where(spreads > 0, spreads, 1).tolist()
        return target

    def settled(self, dataset: Dataset, items: Array, outputs: Array) -> "Target":
        """With thresholds or margins from a model's outputs for items that it did not train on."""
        truth = dataset.labels.values[items]
        if self.task == "regression":
            return self.model_copy(
                update={"margins": list(map(_margin, np.abs(outputs - truth).T))}
            )
        scorer = dataset.scorer
        chosen = {"positive": scorer.positive, "thresholds": scorer.thresholds(truth, outputs)}
        return self.model_copy(update=chosen)

    def outputs(self, scores: Array) -> Array:
        """Probabilities, or numbers in the labels' own units."""
        if self.task == "regression":
            return np.asarray(scores * self.spreads + self.centres)
        return probabilities(scores, self.task)

    def predictions(self, outputs: Array) -> Array:
        """Rows of NaN, which could not be read, give None, or stay NaN in a regression."""
        values = outputs
        if self.task == "classification":
            values = np.take(self.names, answers(outputs, self.thresholds, self.positive))[:, None]
        elif self.task == "multitask":
            values = answers(outputs, self.thresholds, None)
        if self.task != "regression" and (blank := np.isnan(outputs[:, 0])).any():
            values = values.astype(object)
            values[blank] = None
        return values[:, 0] if values.shape[1] == 1 else values


def _margin(errors: Array) -> float:
    """Split conformal prediction: a new error is as likely to take any rank among these."""
    ranked = np.append([0.0], np.sort(errors[~np.isnan(errors)]))
    return float(ranked[min(math.ceil(COVERAGE * len(ranked)), len(ranked) - 1)])


def widened(scores: Array) -> Array:
    """In double precision, unless they are so many that memory matters more."""
    return scores.astype(np.float64 if scores.size <= _MOST_DOUBLES else np.float32, copy=False)


def probabilities(logits: Array, task: Task) -> Array:
    logits = widened(logits)
    if task != "classification":
        return np.asarray(special.expit(logits))
    shares: Array = logits - logits.max(axis=1, keepdims=True)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares
