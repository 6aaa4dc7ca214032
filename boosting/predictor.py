"""A fitted ensemble: reading data to predict, predicting, saving and loading."""

import os
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeAlias

from ..data import Dataset, InputError, Labels, load
from ..data.arrays import Array
from ..models.custom import usable_device
from .boosters import BOOSTERS
from .learners import Learner, Prepared, kind_of
from .runtime import choose_device
from .saving import Description, read_model, write_model
from .settings import Settings

# A dataset, its name or path, or the DGL, PyG or pandas objects that `load` reads.
Source: TypeAlias = Dataset | str | os.PathLike[str] | object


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

    @property
    def description(self) -> Description:
        if self._description is None:
            raise InputError("This ensemble has not been fitted yet.")
        return self._description

    @property
    def label_names(self) -> list[str | int]:
        """The classes or targets, in the order of the output columns."""
        return self.description.target.names

    def read(self, data: Source, **options: Any) -> Dataset:
        """Data to predict, read as the training data was. It needs no labels."""
        description = self.description
        saved = description.reading.model_dump(exclude={"split", "metric", "decimal"})
        reading = {**saved, **options, "predicting": True}
        dataset = data if isinstance(data, Dataset) else load(data, **reading)
        if dataset.level == (level := description.level):
            return dataset
        if dataset.labels.known.any() or dataset.ids is not None:
            raise InputError(
                f"The model predicts {level}s, and {dataset.name} is a {dataset.level} task."
            )
        items = dataset.edges.nodes if level == "node" else dataset.edges.graphs
        return replace(dataset, level=level, labels=Labels.unknown(items), splits=())

    def staged_outputs(self, data: Source, items: Array | None = None) -> Iterator[Array]:
        """`outputs` after each round."""
        description, prepared = self.description, Prepared(self.read(data))
        booster = BOOSTERS[description.settings["booster"]](description.target.task)
        for learner, entry in zip(self.learners, description.rounds, strict=True):
            running = booster.add(learner.scores(prepared, items), entry.vote_weight)
            yield description.target.outputs(running * entry.calibration)

    def outputs(self, data: Source, items: Array | None = None) -> Array:
        """Probabilities, or a regression's numbers: a row an item, a column for each label name.

        Args:
            data: Anything that `load` reads. It needs no labels.
            items: The positions of the items wanted, in ascending order. By default, all.
        """
        return deque(self.staged_outputs(data, items), maxlen=1)[0]

    def staged_predict_proba(self, data: Source) -> Iterator[Array]:
        """Probabilities after each round: one column a class, or one a yes-or-no task."""
        if self.description.target.task == "regression":
            raise InputError("A regression has no probabilities. Use predict.")
        return self.staged_outputs(data)

    def predict_proba(self, data: Source) -> Array:
        """Each item's probabilities, in the order of `label_names`. A regression has none."""
        return deque(self.staged_predict_proba(data), maxlen=1)[0]

    def predict(self, data: Source) -> Array:
        """Each item's class as the data names it, its 0 or 1 for each task, or its numbers."""
        return self.description.target.predictions(self.outputs(data))

    def score(self, dataset: Dataset, part: str = "test") -> float:
        """The dataset's metric on one part of its split: `train`, `validation` or `test`."""
        if list(dataset.labels.names) != self.label_names:
            raise InputError(f"{dataset.name} does not have the labels that the model predicts.")
        items = dataset.split.parts[part]
        return dataset.scorer(dataset.labels.values[items], self.outputs(dataset, items))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `model.json` and `weights.safetensors` into `folder`, which is made if need be."""
        weights = {
            f"{number}.{name}": tensor
            for number, learner in enumerate(self.learners)
            for name, tensor in learner.state().items()
        }
        write_model(Path(folder), self.description, weights)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], *, device: str = "auto") -> Self:
        """Open a saved ensemble.

        Args:
            folder: What `save` wrote, or the output folder of a `search` or `train`.
            device: Where to predict: `auto`, `cpu`, `cuda` or `cuda:N`.
        """
        description, weights = read_model(Path(folder))
        model = cls(Settings.of(description.settings), seed=description.seed, device=device)
        model._description, states = description, defaultdict[str, dict[str, Any]](dict)
        for key, tensor in weights.items():
            number, _, name = key.partition(".")
            states[number][name] = tensor
        for index, entry in enumerate(description.rounds):
            kind = kind_of(entry.architecture)
            model.learners.append(kind(entry.architecture, description, model.device, entry.inputs))
            try:
                model.learners[-1].restore(states[str(index)])
            except RuntimeError as error:
                raise InputError(f"{folder}: the weights do not fit the learner. {error}") from None
        return model
