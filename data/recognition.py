"""Recognises a model's training items, so that it is not scored on them by mistake."""

import numpy as np

from .arrays import Array
from .dataset import Dataset

_SAMPLED_ITEMS = 200


def training_marks(dataset: Dataset) -> list[int]:
    """The marks of a sample of the training items."""
    train = dataset.split.train
    return list(_marks(dataset, train[:: -(-len(train) // _SAMPLED_ITEMS)]).tolist())


def holds_marked(dataset: Dataset, items: Array, marks: list[int]) -> bool:
    """Whether these items include marked ones. A few chance matches in other data do not count."""
    own = _marks(dataset, np.arange(dataset.items))
    return bool(np.isin(marks, own).mean() > 0.5 and np.isin(marks, own[items]).any())


def _marks(dataset: Dataset, items: Array) -> Array:
    """A hash of each item's id, label and number of edges, which a reordered table keeps."""
    import pandas as pd

    edges, labels = dataset.edges, dataset.labels
    links = (
        edges.degrees if dataset.level == "node" else np.diff(edges.offsets[edges.graph_offsets])
    )
    if labels.task == "classification":
        values = np.array([*map(str, labels.names), ""], object)[labels.values[items]]
    else:
        values = np.asarray(np.nansum(labels.values[items], axis=1), np.float32)
    ids = items.astype(str) if dataset.ids is None else dataset.ids[items]
    frame = pd.DataFrame({"id": ids, "label": values, "links": links[items].astype(np.int64)})
    return np.asarray(pd.util.hash_pandas_object(frame, index=False).to_numpy() >> 11, np.int64)
