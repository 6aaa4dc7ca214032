"""The contract between the boosting loop and a learner of any kind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias, TypeVar, cast

import torch
from numpy.random import Generator
from pydantic import BaseModel

from ...data import Dataset
from ...data.arrays import Array
from ..objective import Targets
from ..saving import Description

# Gives the share of the learner's time that one more epoch would have used. At 1 it should stop.
Tick: TypeAlias = Callable[[], float]
Derived = TypeVar("Derived")


class Prepared:
    """A dataset, and what an ensemble's learners derive from it and share between rounds."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._derived: dict[str, Any] = {}

    def once(self, key: str, make: Callable[[], Derived]) -> Derived:
        if key not in self._derived:
            self._derived[key] = make()
        return cast(Derived, self._derived[key])


@dataclass(eq=False)
class Learner:
    """One round's model. A kind of learner is a subclass, and a row in `LEARNERS`.

    Its settings, with nothing left open, are in `description.settings`.
    """

    name: ClassVar[str] = "network"  # of the kind
    Settings: ClassVar[type[BaseModel]]  # this kind's own. One with no default follows the data

    architecture: str
    description: Description
    device: torch.device
    inputs: int = 0  # the number of input columns, which `fit` sets and a saved model keeps

    @staticmethod
    def takes(name: str, architecture: str) -> bool:
        """Whether a setting makes a difference to this architecture."""
        raise NotImplementedError

    @staticmethod
    def resolve(given: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
        """`given`, with this kind's open settings filled in. Refuses what the data cannot take."""
        raise NotImplementedError

    @staticmethod
    def require_room(settings: Mapping[str, Any], dataset: Dataset) -> None:
        """Refuse settings that need more memory than this machine has."""

    def fit(self, data: Prepared, targets: Targets, random: Generator, tick: Tick) -> Array:
        """Fit, calling `tick` before each epoch. Return every item's scores, without the offset.

        No item's score may have had its own label as an input. A second fit starts afresh.
        """
        raise NotImplementedError

    def scores(self, data: Prepared, items: Array | None) -> Array:
        """Logits, or standardised numbers, for these items in ascending order or for all."""
        raise NotImplementedError

    def state(self) -> dict[str, torch.Tensor]:
        """What was learned, as contiguous CPU tensors that share no memory. Text goes as bytes."""
        raise NotImplementedError

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        """Become the learner that gave this `state`, or raise `RuntimeError`."""
        raise NotImplementedError
