"""What a model predicts, and what its raw scores mean."""

import numpy as np
from pydantic import BaseModel
from scipy import special

from ..data import Dataset
from ..data.arrays import Array
from ..data.labels import Task


class Target(BaseModel):
    """What is predicted. Regression targets are learned standardised. Saved with a model."""

    task: Task
    names: list[str | int]
    centres: list[float] = []
    spreads: list[float] = []

    @classmethod
    def of(cls, dataset: Dataset) -> "Target":
        labels = dataset.labels
        target = cls(task=labels.task, names=list(dataset.output_names))
        if labels.task == "regression":
            trained = np.ma.masked_invalid(labels.values[dataset.split.train].astype(np.float64))
            spreads = trained.std(axis=0).filled(0)
            target.centres = trained.mean(axis=0).filled(0).tolist()
            target.spreads = np.where(spreads > 0, spreads, 1).tolist()
        return target

    def outputs(self, scores: Array) -> Array:
        """Probabilities, or numbers in the labels' own units."""
        if self.task == "regression":
            return np.asarray(scores * self.spreads + self.centres)
        return probabilities(scores, self.task)

    def predictions(self, outputs: Array) -> Array:
        """Rows of NaN, which could not be read, give None, or stay NaN in a regression."""
        values = outputs
        if self.task == "classification":
            values = np.take(self.names, outputs.argmax(axis=1))[:, None]
        elif self.task == "multitask":
            values = (outputs > 0.5).astype(np.int64)
        if self.task != "regression" and (blank := np.isnan(outputs[:, 0])).any():
            values = values.astype(object)
            values[blank] = None
        return values[:, 0] if values.shape[1] == 1 else values


def probabilities(logits: Array, task: Task) -> Array:
    logits = logits.astype(np.float64, copy=False)
    return np.asarray(
        special.softmax(logits, axis=1) if task == "classification" else special.expit(logits)
    )
