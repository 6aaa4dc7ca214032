"""What is to be predicted: one class, several yes-or-no tasks, or numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from .arrays import Array
from .errors import InputError

Task: TypeAlias = Literal["classification", "multitask", "regression"]


@dataclass(frozen=True, eq=False)
class Labels:
    """Classes are indices into `names`, -1 where unknown.

    Other labels are float32 with one column for each of `names`, NaN where unknown.
    """

    task: Task
    values: Array
    names: tuple[str | int, ...]
    positive: str | int | None = None  # of two classes, the one that is looked for

    @classmethod
    def classes(cls, values: Array, known: Array | None = None) -> "Labels":
        """Classes from whole numbers, which become their names."""
        known = np.ones(len(values), bool) if known is None else known
        names, codes = np.unique(values[known], return_inverse=True)
        if (names != np.round(names)).any():
            raise InputError("class labels must be whole numbers. Is this --task regression?")
        indices = np.full(len(values), -1)
        indices[known] = codes
        return cls("classification", indices, tuple(int(name) for name in names))

    @classmethod
    def columns(cls, task: Task, values: Array, names: Sequence[str] = ()) -> "Labels":
        values = values.astype(np.float32).reshape(len(values), -1)
        if np.isinf(values).any():
            raise InputError(f"the label of item {np.isinf(values).any(1).argmax()} is infinite.")
        if task == "multitask" and not _only_zeros_and_ones(values):
            raise InputError("multi-task labels must be 0, 1 or missing.")
        return cls(task, values, tuple(names or (f"target_{i}" for i in range(values.shape[1]))))

    @classmethod
    def infer(cls, values: Array, task: Task | None = None) -> "Labels":
        """One column of integers, or of 0 and 1, is classes; several of 0 and 1 are tasks.

        Anything else is a regression. NaN and negative classes mean unknown.
        """
        if values.dtype.kind not in "biuf":
            raise InputError("the labels must be numbers.")
        values = values.reshape(len(values), -1)
        single = values.shape[1] == 1
        if task is None:
            binary = _only_zeros_and_ones(values)
            if single and (binary or values.dtype.kind != "f"):
                task = "classification"
            else:
                task = "multitask" if binary else "regression"
        if task != "classification":
            return cls.columns(task, values)
        if not single:
            raise InputError("classification needs one label an item, and these have several.")
        return cls.classes(values[:, 0].astype(np.float64), values[:, 0] >= 0)

    @classmethod
    def unknown(cls, items: int) -> "Labels":
        return cls("classification", np.full(items, -1), ())

    @cached_property
    def known(self) -> Array:
        """Which items have a label, for at least one of their columns."""
        if self.task == "classification":
            return self.values >= 0
        return np.asarray(~np.isnan(self.values).all(axis=1))


def _only_zeros_and_ones(values: Array) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())
