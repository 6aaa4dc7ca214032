"""The control that looks at nothing."""

import numpy as np

from ..data import Dataset
from ..data.arrays import Array


def constant_outputs(dataset: Dataset, train: Array) -> Array:
    """The one row of outputs that fits the training labels best: shares, a mean or a median."""
    labels = dataset.labels.values[train]
    if dataset.labels.task == "classification":
        return np.bincount(labels, minlength=len(dataset.output_names)) / len(labels)
    average = np.ma.median if dataset.metric == "mae" else np.ma.mean
    return np.asarray(average(np.ma.masked_invalid(labels), axis=0).filled(0))
