"""The one rule, for tables and arrays, that says what labels made of numbers are."""

import numpy as np

from .arrays import Array
from .errors import InputError
from .labels import Labels, Task, only_zeros_and_ones
from .options import DataOptions
from .spelling import find_spellings

SURELY_CLASSES = 20
_ITEMS_IN_A_PLAUSIBLE_CLASS = 5


def task_of(values: Array, name: str, options: DataOptions) -> Task:
    """The task of labels with a row an item and NaN where unknown. Asks where it is open."""
    if options.task:
        return options.task
    if values.shape[1] > 1:
        return "multitask" if only_zeros_and_ones(values) else "regression"
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    if (distinct != np.round(distinct)).any():
        return "regression"
    if len(distinct) > max(SURELY_CLASSES, len(known) / _ITEMS_IN_A_PLAUSIBLE_CLASS):
        return "regression"
    if len(distinct) > 2 and distinct[0] < 0 <= distinct[1] and options.rules > 1:
        raise InputError(class_or_gap(name, f"{distinct[0]:g}"))
    # An array of integers that run from 0 is how PyG, DGL and OGB hold any number of classes.
    coded = values.dtype.kind != "f" and np.array_equal(distinct, np.arange(len(distinct)))
    if len(distinct) > SURELY_CLASSES and not coded:
        raise InputError(
            f"{name} holds {len(distinct):,} different whole numbers, which may be classes or "
            "amounts. Pass --task classification or --task regression."
        )
    return "classification"


def class_or_gap(name: str, value: str) -> str:
    return (
        f"{name} holds '{value}', which may be a class or may mean that the label is unknown. "
        f"Pass --unlabelled={value} to predict those items, or --task classification to keep it."
    )


def labels_from_array(
    values: Array, options: DataOptions, in_split: Array | None = None
) -> tuple[Labels, list[str]]:
    """Labels and notes on them. `in_split` marks the items that the source's split uses."""
    if values.dtype.kind not in "biuf":
        raise InputError("the labels must be numbers.")
    values, notes = values.reshape(len(values), -1), list[str]()
    if options.rules == 1:
        return _by_first_rules(values, options.task), notes
    known = ~np.isnan(values)
    if options.unlabelled:
        distinct, codes = np.unique(values, return_inverse=True)
        marked = find_spellings(map(str, distinct.tolist()), options.unlabelled) >= 0
        known &= ~marked[codes].reshape(values.shape)
    elif _negatives_mark_gaps(values, in_split):
        known &= values >= 0
        notes.append("negative labels are in no part of the split, so are read as unknown")
    single = values.shape[1] == 1
    task = task_of(values[known][:, None] if single else _gapped(values, known), "y", options)
    if task != "classification":
        return Labels.columns(task, _gapped(values, known)), notes
    if not single:
        raise InputError("classification needs one label an item, and these have several.")
    labels = Labels.classes(values[:, 0].astype(np.float64), known[:, 0])
    return labels, notes + notes_on_whole_floats(labels, values.dtype.kind == "f", options)


def notes_on_whole_floats(labels: Labels, floats: bool, options: DataOptions) -> list[str]:
    if not floats or options.task or len(labels.names) < 3:
        return []
    return [
        f"the labels are {len(labels.names)} whole numbers, so are read as classes "
        "(--task regression reads them as amounts)"
    ]


def _negatives_mark_gaps(values: Array, in_split: Array | None) -> bool:
    if in_split is None or len(in_split) != len(values) or values.dtype.kind != "i":
        return False
    return bool((values < 0).any() and not (values[in_split] < 0).any())


def _gapped(values: Array, known: Array) -> Array:
    return np.where(known, values.astype(np.float64), np.nan)


def _by_first_rules(values: Array, task: Task | None) -> Labels:
    binary, single = only_zeros_and_ones(values), values.shape[1] == 1
    classes = single and (binary or values.dtype.kind != "f")
    if task == "classification" or (task is None and classes):
        return Labels.classes(values[:, 0].astype(np.float64), values[:, 0] >= 0)
    return Labels.columns(task or ("multitask" if binary else "regression"), values.astype("f4"))
