"""A fitted ensemble: reading data to predict, predicting, saving and loading."""

import os
import warnings
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from ..data import DataOptions, Dataset, DataWarning, InputError, Labels
from ..data.arrays import Array
from ..data.errors import validated
from ..data.loading import Source, read
from ..data.options import OF_ONE_FILE, Reading
from ..data.recognition import holds_marked
from ..models.custom import usable_device
from .boosters import BOOSTERS
from .learners import Learner, Prepared, new_learner
from .learners.shelf import Shelf
from .runtime import choose_device
from .saving import Description, Saved, numbered, read_model, write_model
from .settings import Settings


class Predictor:
    """All that an `Ensemble` does but fit."""

    def __init__(
        self, settings: Settings | None = None, *, seed: int = 0, device: str = "auto", **named: Any
    ) -> None:
        self.settings = Settings.of((settings.model_dump() if settings else {}) | named)
        self.seed = seed
        self.device = usable_device(self.settings.architecture, choose_device(device))
        self.learners: list[Learner] = []
        self._description: Description | None = None
        self._members: list[tuple[float, Self]] = []

    @property
    def description(self) -> Description:
        if self._description is None:
            raise InputError("This ensemble has not been fitted yet.")
        return self._description

    @property
    def members(self) -> list[tuple[float, Self]]:
        """A blend's weights and ensembles, heaviest first. Any other model has none."""
        return self._members if self.description.members else []

    @property
    def label_names(self) -> list[str | int]:
        """The classes or targets, in the order of the output columns."""
        return self.description.target.names

    def read(self, data: Source, **layout: Unpack[Reading]) -> Dataset:
        """Data to predict, read as the training data was. It needs no labels.

        Args:
            data: Anything that `load` reads.
            **layout: Where things are, if not where training found them: `nodes`, `edges`, `id`,
                `source`, `target`, `smiles`, `decimal` and `dates`.
        """
        description = self.description
        level = description.level
        saved = description.reading.model_dump(exclude={"split", "metric", *OF_ONE_FILE})
        options = validated(DataOptions, {**saved, **layout, "predicting": True, "level": level})
        dataset = data if isinstance(data, Dataset) else read(data, options)
        if dataset.level == level:
            return dataset
        if dataset.labels.known.any() or dataset.ids is not None:
            raise InputError(
                f"The model predicts {level}s, and {dataset.name} is a {dataset.level} task."
            )
        items = dataset.edges.nodes if level == "node" else dataset.edges.graphs
        return replace(dataset, level=level, labels=Labels.unknown(items), splits=())

    def doubts(self, dataset: Dataset) -> list[str]:
        """What in data to predict could not be read, or is unlike the training data."""
        description = self.description
        if dataset.splits and dataset.fingerprint == description.data:
            return []
        dates = {each.name for each in description.reading.columns if each.kind == "date"}
        unlike = description.encoding.notes(dataset.features, dates)
        if (of_edges := description.edge_encoding) and (values := dataset.edges.values):
            unlike += of_edges.columns.notes(values.features, dates)
        return [*(dataset.rows.notes if dataset.rows else ()), *unlike]

    def staged_outputs(self, data: Source, items: Array | None = None) -> Iterator[Array]:
        """`outputs` after each round, or after each member of a blend."""
        dataset = self.read(data)
        for doubt in self.doubts(dataset):
            warnings.warn(doubt, DataWarning, stacklevel=2)
        if dataset.rows is None or isinstance(data, Dataset):
            yield from self._staged(dataset, items)
        else:
            for outputs in map(dataset.rows.spread, self._staged(dataset, None)):
                yield outputs if items is None else outputs[items]

    def _staged(
        self, dataset: Dataset, items: Array | None, shelf: Shelf | None = None
    ) -> Iterator[Array]:
        shelf = shelf or (Shelf() if self.members else Shelf(0))
        description, prepared = self.description, Prepared(dataset, shelf)
        total, share = np.zeros(()), 0.0
        for weight, member in self.members:
            total = total + weight * deque(member._staged(dataset, items, shelf), maxlen=1)[0]
            yield total / (share := share + weight)
        booster = BOOSTERS[description.settings["booster"]](description.target.task)
        for learner, entry in zip(self.learners, description.rounds, strict=not self.members):
            running = booster.add(learner.scores(prepared, items), entry.vote_weight)
            yield description.target.outputs(running * entry.calibration)

    def outputs(self, data: Source, items: Array | None = None) -> Array:
        """Probabilities, or a regression's numbers, with a column for each of `label_names`.

        There is a row for each row of a table, in its order, and otherwise for each item. A row
        that cannot be read holds NaN.

        Args:
            data: Anything that `load` reads. It needs no labels.
            items: The positions of the rows wanted, in ascending order. By default, all.

        Warns:
            DataWarning: For each of `doubts`.
        """
        return deque(self.staged_outputs(data, items), maxlen=1)[0]

    def staged_predict_proba(self, data: Source) -> Iterator[Array]:
        """Probabilities after each round: one column a class, or one a yes-or-no task."""
        if self.description.target.task == "regression":
            raise InputError("A regression has no probabilities. Use predict.")
        return self.staged_outputs(data)

    def predict_proba(self, data: Source) -> Array:
        """Each row's probabilities, in the order of `label_names`. A regression has none."""
        return deque(self.staged_predict_proba(data), maxlen=1)[0]

    def predict(self, data: Source) -> Array:
        """Each row's class as the data names it, its 0 or 1 for each task, or its numbers.

        A row that cannot be read gets None, or NaN in a regression.
        """
        return self.description.target.predictions(self.outputs(data))

    def embeddings(self, data: Source) -> Array:
        """What the first built-in GNN has learned of each node or graph, in the rows of `outputs`.

        In a blend, that GNN is from the heaviest member that has one.

        Raises:
            InputError: The model has no built-in GNN.
        """
        dataset = self.read(data)
        prepared = Prepared(dataset, Shelf(0))
        found = (learner.embeddings(prepared) for learner in self.learners)
        if (vectors := next((each for each in found if each is not None), None)) is None:
            raise InputError("This model has no built-in GNN, so it has no embeddings.")
        return (
            vectors
            if dataset.rows is None or isinstance(data, Dataset)
            else dataset.rows.spread(vectors)
        )

    def predict_interval(self, data: Source) -> tuple[Array, Array]:
        """A regression's lower and upper bounds, which hold about 90% of true values.

        That is so for items like the validation items. All intervals of one target are as wide.
        """
        target = self.description.target
        if not target.margins:
            raise InputError("Only a regression has intervals, and none that 0.2 trained.")
        outputs, margins = self.outputs(data), target.margins
        return target.predictions(outputs - margins), target.predictions(outputs + margins)

    def score(self, dataset: Dataset, part: str = "test") -> float:
        """The dataset's metric on one part of its split: `train`, `validation` or `test`.

        Raises:
            InputError: The labels are not the model's, or the validation or test part holds
                items that the model was trained on.
        """
        dataset, items = self._with_own_classes(dataset), dataset.split.parts[part]
        if part != "train" and self._trained_on(dataset, items):
            if self.description.refitted:
                raise InputError(
                    f"After it was scored, the model also learned from these {part} items. Score "
                    "the folder model-before-refit beside it, or search with --no-refit."
                )
            raise InputError(
                f"The model was trained on another split of this data, so some of these {part} "
                "items were its training items. Repeat the --split and --split-seed that it was "
                "trained with."
            )
        outputs = deque(self._staged(self.read(dataset), items), maxlen=1)[0]
        thresholds = self.description.target.thresholds
        return dataset.scorer(dataset.labels.values[items], outputs, thresholds)

    def _with_own_classes(self, dataset: Dataset) -> Dataset:
        """The dataset with its classes numbered as the model's outputs are."""
        labels = dataset.labels
        if list(dataset.output_names) == self.label_names:
            return dataset
        if labels.task == self.description.target.task == "classification":
            ordered = labels.in_order(self.label_names)
            if ordered.only_tested <= len(labels.names) / 2:
                positive = None if labels.positive is None else str(labels.positive)
                return replace(dataset, labels=ordered.with_positive(positive, dataset.split.train))
        raise InputError(f"{dataset.name} does not have the labels that the model predicts.")

    def _trained_on(self, dataset: Dataset, items: Array) -> bool:
        description = self.description
        if self.members:
            return any(member._trained_on(dataset, items) for _, member in self.members)
        if (
            dataset.split.fingerprint == description.split
            and dataset.fingerprint == description.data
        ):
            return False
        if description.training_marks:
            return holds_marked(dataset, items, description.training_marks)
        return dataset.fingerprint == description.data

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `model.json` and `weights.safetensors` into `folder`, which is made if need be."""
        write_model(Path(folder), self.saved())

    def saved(self, since: int = 0) -> Saved:
        """What `save` writes, without the weights of the first `since` rounds."""
        description = self.description.model_copy(update={"rounds": [*self.description.rounds]})
        if self.members:
            parts = {number: each.saved().weights for number, (_, each) in enumerate(self.members)}
        else:
            parts = {n: each.state() for n, each in enumerate(self.learners[since:], since)}
        return Saved(description, numbered(parts))

    @classmethod
    def load(cls, folder: str | os.PathLike[str], *, device: str = "auto") -> Self:
        """Open a saved ensemble, or the blend of them that a search saved.

        A blend predicts the weighted mean of its `members`. Its `settings` are the heaviest one's.

        Args:
            folder: What `save` wrote, or the output folder of a `search` or `train`.
            device: Where to predict: `auto`, `cpu`, `cuda` or `cuda:N`.
        """
        try:
            return cls.restored(read_model(Path(folder)), device)
        except RuntimeError as error:
            raise InputError(f"{folder}: the weights do not fit the learner. {error}") from None

    @classmethod
    def restored(cls, saved: Saved, device: str) -> Self:
        """The model that `saved` gave."""
        description = saved.description
        model = cls(Settings.of(description.settings), seed=description.seed, device=device)
        model._description = description
        for number, entry in enumerate(description.rounds):
            learner = new_learner(entry.architecture, description, model.device, entry.inputs)
            learner.restore(saved.part(number))
            model.learners.append(learner)
        for number, member in enumerate(description.members):
            restored = cls.restored(Saved(member.description, saved.part(number)), device)
            model._members.append((member.weight, restored))
            model.learners += restored.learners
        return model
