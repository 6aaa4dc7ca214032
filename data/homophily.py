"""How far neighbours share a label."""

import numpy as np

from .dataset import Dataset

_FEWEST_ENTRIES, _MOST_ENTRIES = 40, 10_000_000


def homophily(dataset: Dataset) -> float | None:
    """Newman's assortativity of the classes: 0 by chance, and 1 if every edge stays in a class.

    Only edges among training and validation nodes count. None where they are too few to say.
    """
    if not dataset.classifies_one_graph:
        return None
    seen = np.append(dataset.split.train, dataset.split.validation)
    classes = dataset.labels.values[seen]
    stride = 1 + len(dataset.edges.neighbours) // _MOST_ENTRIES
    rows, columns = dataset.edges.matrix()[seen[::stride]][:, seen].nonzero()
    ends = rows * stride, columns
    if len(ends[0]) < _FEWEST_ENTRIES:
        return None
    alike = np.mean(classes[ends[0]] == classes[ends[1]])
    chance = np.square(np.bincount(classes[ends[0]]) / len(ends[0])).sum()
    return float((alike - chance) / (1 - chance)) if chance < 1 else None
