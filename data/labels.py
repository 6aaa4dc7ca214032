"""What is to be predicted: one class, several yes-or-no tasks, or numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from .arrays import Array
from .errors import InputError, listing
from .spelling import find_spellings, loosely

type Task = Literal["classification", "multitask", "regression"]

_AFFIRMATIVE = {"1", "yes", "y", "t", "positive", "pos", "active"}  # as `loosely` spells them
_LOST_SHARE_OF_SPREAD = 1e-4


@dataclass(frozen=True, eq=False)
class Labels:
    """Classes are indices into `names`, -1 where unknown.

    Other labels are floats with one column for each of `names`, NaN where unknown.
    """

    task: Task
    values: Array
    names: tuple[str | int, ...]
    positive: str | int | None = None  # of two classes, the one that is looked for
    only_tested: int = 0  # how many of the last classes occur in the test part alone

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
        """Stored as float32, unless that would blur values that are large and close together."""
        exact = values.astype(np.float64).reshape(len(values), -1)
        with np.errstate(over="ignore"):
            values = exact.astype(np.float32)
        if np.isinf(values).any():
            raise InputError(f"the label of item {np.isinf(values).any(1).argmax()} is infinite.")
        if task == "multitask" and not only_zeros_and_ones(values):
            raise InputError("multi-task labels must be 0, 1 or missing.")
        values = exact if any(map(blurred_by_float32, exact.T)) else values
        return cls(task, values, tuple(names or (f"target_{i}" for i in range(values.shape[1]))))

    @classmethod
    def unknown(cls, items: int) -> "Labels":
        return cls("classification", np.full(items, -1), ())

    @cached_property
    def known(self) -> Array:
        """Which items have a label, for at least one of their columns."""
        if self.task == "classification":
            return self.values >= 0
        return np.asarray(~np.isnan(self.values).all(axis=1))

    @property
    def learned(self) -> tuple[str | int, ...]:
        """The classes or targets that a model has an output for."""
        return self.names[: len(self.names) - self.only_tested]

    def take(self, rows: Array) -> "Labels":
        """The labels of these rows. Row -1 has none."""
        unknown = -1 if self.task == "classification" else np.nan
        last = np.full((1, *self.values.shape[1:]), unknown, self.values.dtype)
        return replace(self, values=np.concatenate([self.values, last])[rows])

    def in_order(self, names: Sequence[str | int]) -> "Labels":
        """The same labels with `names` as the first classes, and any others after them."""
        found = find_spellings(map(str, self.names), [str(name) for name in names])
        others = [name for name, place in zip(self.names, found, strict=True) if place < 0]
        found[found < 0] = len(names) + np.arange(len(others))
        values = np.append(found, [-1]).astype(self.values.dtype)[self.values]
        return Labels(self.task, values, (*names, *others), self.positive, len(others))

    def with_positive(self, chosen: str | None, train: Array) -> "Labels":
        """Of two classes, the positive is the one chosen, or true or 1, or rarer in training."""
        names = [str(name) for name in self.learned]
        if self.task != "classification" or len(names) != 2:
            if chosen is not None:
                raise InputError("--positive chooses one of two classes, and these are not two.")
            return replace(self, positive=None)
        if chosen is None and self.positive in self.learned:
            return self
        if chosen is not None:
            if (index := find_spellings([chosen], names)[0]) < 0:
                raise InputError(f"--positive '{chosen}' is not a class: {listing(names)}.")
        elif sum(affirming := [loosely(name) in _AFFIRMATIVE for name in names]) == 1:
            index = affirming.index(True)
        else:
            counts = np.bincount(self.values[train], minlength=2)
            index = int(counts[1] <= counts[0])
        return replace(self, positive=self.names[index])


def only_zeros_and_ones(values: Array) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def blurred_by_float32(values: Array) -> bool:
    known = values[~np.isnan(values)]
    if len(known) == 0 or np.ptp(known) == 0:
        return False
    return bool(
        np.abs(known.astype(np.float32) - known).max() > _LOST_SHARE_OF_SPREAD * known.std()
    )
