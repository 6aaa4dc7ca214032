"""Features that give the label away. Only training and validation labels are looked at."""

from collections.abc import Iterator

import numpy as np

from .arrays import Array
from .dataset import Dataset
from .errors import InputError
from .features import dense
from .spelling import find_spellings, plain

_MOST_COLUMNS = 200  # wider features are words or embeddings, which nobody derived from a label
_MOST_ITEMS = 50_000
_FEWEST_ITEMS = 20
_LEAST_SHARE_OF_CLASS = 0.25
_LUCK = 1e-9
_NEARLY_THE_LABEL = 0.995


def leak_notes(dataset: Dataset) -> list[str]:
    """A note on each feature that looks like a leak. Refuses one that is the label again."""
    split, labels, notes = dataset.split, dataset.labels, []
    items = np.append(split.train, split.validation)
    items = items[:: -(-len(items) // _MOST_ITEMS)]
    if len(items) < _FEWEST_ITEMS:
        return []
    truths, options = labels.values[items].reshape(len(items), -1), dataset.options
    for name, values, spellings in _item_columns(dataset, items):
        renamed = any(plain(label) in name for label in options.label if len(label) > 2)
        for truth in truths.T:
            known = ~np.isnan(truth)
            if labels.task == "regression":
                finding, copied = _against_numbers(values[known], truth[known])
            else:
                finding, copied = _against_classes(values[known], truth[known].astype(np.int64))
                if spellings:  # a category of its own may well decide the label
                    classes = [str(each) for each in labels.names]
                    same = (find_spellings(classes, spellings) >= 0).all()
                    copied = copied and bool(same or renamed)
            if copied or (renamed and finding == "follows the label exactly"):
                raise InputError(
                    f"{name} is the label again, so a model would only learn to copy it. Pass "
                    f"--ignore {name}, or --{'categorical' if spellings else 'numeric'} {name} "
                    "if it is known when you predict."
                )
            if finding:
                notes.append(
                    f"{name} may be a leak: it {finding}. "
                    f"Pass --ignore {name} unless it is known when you predict"
                )
                break
    return notes


def _item_columns(dataset: Dataset, items: Array) -> Iterator[tuple[str, Array, tuple[str, ...]]]:
    """Each column that has one value an item, and that the user has not vouched for."""
    features = dataset.features
    count = len(features.names) or features.numeric.shape[1]
    names = (features.names or [f"x_{index}" for index in range(count)]) * (count <= _MOST_COLUMNS)
    suspects = {
        column.name for column in dataset.options.columns if not (column.named or column.of_edges)
    }
    for index, name in enumerate(names):
        if name in suspects or (not features.names and "x" in suspects):
            values = dataset.of_items(dense(features.numeric[:, [index]])[:, 0])
            if values is not None:
                yield name, values[items], ()
    for column in features.categorical:
        if column.name in suspects and (codes := dataset.of_items(column.codes)) is not None:
            yield column.name, np.where(codes < 0, np.nan, codes)[items], column.values


def _against_classes(values: Array, classes: Array) -> tuple[str | None, bool]:
    """What is suspect about a column, and whether its values stand for the classes one to one."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    sizes = np.bincount(classes)
    pairs = len(np.unique(codes * len(sizes) + classes))
    if pairs == len(distinct) and 1 < pairs <= len(values) / 5:
        filled = np.count_nonzero(~np.isnan(distinct))
        return "decides the label by itself", filled == np.count_nonzero(sizes)
    for unusual in (codes != counts.argmax(), np.isnan(values), ~np.isnan(values)):
        if len(marked := classes[unusual]) and (marked == marked[0]).all():
            size = sizes[marked[0]]
            common = len(marked) >= _LEAST_SHARE_OF_CLASS * size
            if common and (size / len(classes)) ** len(marked) < _LUCK:
                return (
                    f"singles out {len(marked) / size:.0%} of one class, and no other item",
                    False,
                )
    return None, False


def _against_numbers(values: Array, truth: Array) -> tuple[str | None, bool]:
    """What is suspect about a column, and whether it equals the target."""
    values, truth = values[~np.isnan(values)], truth[~np.isnan(values)]
    if len(values) < _FEWEST_ITEMS or np.ptp(values) == 0 or np.ptp(truth) == 0:
        return None, False
    order = np.lexsort((values, truth))
    steps = np.diff(values[order])
    if ((steps >= 0).all() or (steps <= 0).all()) and np.count_nonzero(steps) >= _FEWEST_ITEMS / 2:
        return "follows the label exactly", bool(np.abs(values - truth).max() < 0.01 * truth.std())
    if abs(np.corrcoef(values, truth)[0, 1]) > _NEARLY_THE_LABEL:
        return "follows the label closely", bool(np.abs(values - truth).max() < 0.01 * truth.std())
    return None, False
