"""What learners on summaries share: their table, known labels, and saved form."""

from functools import partial
from typing import ClassVar, Protocol, Self

import numpy as np
import torch
from numpy.random import Generator
from pydantic import BaseModel

from ...data.arrays import Array
from ...data.summaries import NearbyLabels, Recipe, Summaries, summaries_of
from ..objective import Targets
from ..saving import Description, numbered, part_of
from .base import FOLDS, Learner, Prepared, Tick, turn_of
from .text_state import damaged, packed_text, unpacked_text

_MOST_LABEL_COLUMNS = 48


class SummarySettings(BaseModel):
    label_summaries: bool = True


class TableModel(Protocol):
    """A fitted model of rows of summaries."""

    def scores(self, rows: Array) -> Array: ...

    def state(self) -> dict[str, torch.Tensor]: ...

    @classmethod
    def restored(cls, state: dict[str, torch.Tensor], description: Description) -> Self: ...


class _Saved(BaseModel):
    recipe: Recipe
    labels: NearbyLabels | None


class SummaryLearner(Learner):
    """On a single graph it also sees the training labels near each node.

    A second model, which never sees labels, then scores the nodes that no known label reaches,
    such as those of another graph.
    """

    out_of_fold = True
    Model: ClassVar[type[TableModel]]

    def fit_table(
        self, table: Summaries, targets: Targets, folds: list[Array], random: Generator, tick: Tick
    ) -> tuple[TableModel, Array]:
        """A model, and its scores for the items of each fold, from the other training items."""
        raise NotImplementedError

    def fit(self, data: Prepared, targets: Targets, random: Generator, tick: Tick) -> Array:
        dataset, blind = data.dataset, summaries_of(data.dataset)
        shown = dataset.labels_one_graph and self.description.settings["label_summaries"]
        known = partial(NearbyLabels.of, dataset, self._label_rows(targets.training.labels))
        labels = data.once("nearby labels", known) if shown else None
        self.saved = _Saved.model_construct(recipe=blind.recipe, labels=labels)
        table, train = self._table(data), targets.training.items
        self.inputs = table.matrix.shape[1]
        turn = turn_of(tick, 0, 1 + shown / FOLDS)
        model, held_out = self.fit_table(table, targets, self.folds(data), random, turn)
        self.models = [model]
        if shown:
            self.models.append(
                self.fit_table(blind, targets, self.folds(data)[:1], random, tick)[0]
            )
        scores = np.empty((dataset.items, held_out.shape[1]), np.float32)
        others = np.delete(np.arange(dataset.items), train)
        scores[train], scores[others] = held_out, self.scores(data, others)
        return scores

    def scores(self, data: Prepared, items: Array | None) -> Array:
        table = self._table(data)
        rows = table.matrix if items is None else table.matrix[items]
        if "labels" not in table.blocks:
            return self.models[0].scores(rows)
        reached = ~np.isnan(rows[:, table.blocks["labels"]]).all(axis=1)
        scores = np.empty((len(rows), len(self.description.target.names)), np.float32)
        scores[reached] = self.models[0].scores(rows[reached])
        scores[~reached] = self.models[1].scores(rows[~reached, : table.blocks["labels"].start])
        return scores

    def state(self) -> dict[str, torch.Tensor]:
        text = torch.tensor(packed_text(self.saved.model_dump_json()))
        return numbered({n: model.state() for n, model in enumerate(self.models)}) | {
            "summaries": text
        }

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        with damaged(self.name):
            self.saved = _Saved.model_validate_json(unpacked_text(state["summaries"].numpy()))
            parts = [part_of(state, number) for number in range(2 if self.saved.labels else 1)]
            self.models = [self.Model.restored(each, self.description) for each in parts]

    def _label_rows(self, labels: Array) -> Array:
        """A column for each class or target, or for the commonest. Two classes need only one."""
        if labels.ndim == 1:
            classes = len(self.description.target.names)
            labels = labels[:, None] == np.arange(int(classes == 2), classes)
        filled = np.count_nonzero(np.nan_to_num(labels), axis=0)
        return labels[:, np.sort(np.argsort(-filled, kind="stable")[:_MOST_LABEL_COLUMNS])]

    def _table(self, data: Prepared) -> Summaries:
        blind, labels = summaries_of(data.dataset, self.saved.recipe), self.saved.labels
        if labels is None:
            return blind

        def with_labels() -> Summaries:
            matrix = np.hstack([blind.matrix, labels.columns(data.dataset)])
            place = slice(blind.matrix.shape[1], matrix.shape[1])
            return Summaries(blind.recipe, matrix, blind.blocks | {"labels": place})

        return data.once(f"summaries with the labels of {self.description.split}", with_labels)
