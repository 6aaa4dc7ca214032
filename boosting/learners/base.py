"""The contract between the boosting loop and a learner of any kind."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np
import torch
from numpy.random import Generator, default_rng
from pydantic import BaseModel

from ...data import Dataset
from ...data.arrays import Array
from ...data.groups import deal
from ..objective import Targets
from ..saving import Description
from .network_settings import is_large
from .shelf import Shelf

FOLDS = 5
# Gives the share of the learner's time that one more epoch would have used. At 1 it should stop.
type Tick = Callable[[], float]


class Prepared:
    """A dataset, and what an ensemble's learners derive from it and share between rounds.

    Ensembles that are given the same `shelf` for this dataset also share with each other.
    """

    _between_trials: ClassVar[Shelf | None] = None

    def __init__(self, dataset: Dataset, shelf: Shelf | None = None) -> None:
        self.dataset, self.shelf = dataset, shelf or Shelf(0)
        self._scope: tuple[str, ...] = ()
        # A large graph stays on the host, and leaves no memory to spare there.
        if not shelf and self._between_trials and dataset.splits and not is_large(dataset.edges):
            self.shelf = self._between_trials
            self._scope = dataset.fingerprint, dataset.split.fingerprint
        self._derived: dict[str, Any] = {}

    def once[Derived](self, key: str, make: Callable[[], Derived]) -> Derived:
        if key not in self._derived:
            self._derived[key] = make()
        return cast(Derived, self._derived[key])

    def shared[Derived](
        self, key: str, needs: Callable[[], Hashable], make: Callable[[], Derived]
    ) -> Derived:
        """As `once`, and from the shelf if another ensemble has made it with the same `needs`."""
        if not self.shelf.most_bytes:
            return self.once(key, make)
        return self.once(key, lambda: self.shelf.get((self._scope, needs()), make))

    @classmethod
    def share_between_trials(cls) -> None:
        """For a search's workers: all later fits in this process share one shelf."""
        cls._between_trials = cls._between_trials or Shelf()


@dataclass(eq=False)
class Learner:
    """One round's model. A kind of learner is a subclass, and a row in `LEARNERS`.

    Its settings, with nothing left open, are in `description.settings`.
    """

    name: ClassVar[str] = "network"  # of the kind
    Settings: ClassVar[type[BaseModel]]  # this kind's own. One with no default follows the data
    out_of_fold: ClassVar[bool] = False  # whether `fit` scores training items as if they were new
    corrects: ClassVar[bool] = False  # whether it is of use only on top of others' whole scores
    needs_one_graph: ClassVar[bool] = False

    architecture: str
    description: Description
    device: torch.device
    inputs: int = 0  # the number of input columns, which `fit` sets and a saved model keeps

    @classmethod
    def takes(cls, name: str, architecture: str) -> bool:
        """Whether a setting makes a difference to this architecture."""
        return name in cls.Settings.model_fields

    @staticmethod
    def resolve(given: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
        """`given`, with this kind's open settings filled in. Refuses what the data cannot take."""
        return dict(given)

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

    def embeddings(self, data: Prepared) -> Array | None:
        """Every item's learned representation, if this learner has one."""
        return None

    def state(self) -> dict[str, torch.Tensor]:
        """What was learned, as contiguous CPU tensors that share no memory. Text goes as bytes."""
        raise NotImplementedError

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        """Become the learner that gave this `state`, or raise `RuntimeError`."""
        raise NotImplementedError

    def folds(self, data: Prepared) -> list[Array]:
        """Places among the training items. All rounds of an ensemble have the same folds."""
        return data.once("folds", partial(_folds, data.dataset, self.description.seed))


def turn_of(tick: Tick, number: int, turns: float) -> Tick:
    """The tick of one of several equal turns, counted from 0. Time left over passes to the next."""
    return lambda: max(tick() * turns - number, 0.0)


def _folds(dataset: Dataset, seed: int) -> list[Array]:
    """Groups stay together, as do the nodes of each of many graphs, if there are enough of them."""
    train, groups = dataset.split.train, dataset.groups
    if groups is None and dataset.level == "node":
        groups = dataset.edges.graph_of_node
    if groups is not None and len(np.unique(groups[train])) < FOLDS:
        groups = None
    dealt = deal(
        train, dataset.labels, groups, np.full(FOLDS, 1 / FOLDS), default_rng([seed, 0, 1])
    )
    return [np.flatnonzero(np.isin(train, fold)) for fold in dealt if len(fold)]
