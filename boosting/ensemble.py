"""The one boosting loop, and the fitted ensemble that it leaves."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..data import Dataset, InputError, Labels, load
from ..data.arrays import Array
from ..data.encoding import Encoding, Inputs
from ..data.known_labels import KnownLabels
from ..models import Blueprint, Learner, build_learner
from ..models.architectures import sees
from ..models.custom import usable_device
from ..models.sparse import to_tensor
from .boosters import BOOSTERS, Tally
from .calibration import calibration_factor, unshrinking_factor
from .feed import Feed, make_feed
from .inputs import inputs_for
from .objective import Objective, Target
from .runtime import choose_device, fast_cpu, require_room, seeded
from .saving import Description, Round, read_model, write_model
from .self_training import confident_guesses
from .settings import Settings
from .training import DivergedError, train_learner


@dataclass(frozen=True, eq=False)
class Stage:
    """An ensemble after one more round. `epochs` and `seconds` count all its rounds so far."""

    rounds: int
    outputs: Array  # for every item: calibrated probabilities, or numbers
    validation: float
    effective_sample_size: float  # of the weights that this round's learner was trained with
    epochs: int
    seconds: float


class Ensemble:
    """Boosted graph neural networks: `Ensemble(architecture="gcn", rounds=10).fit("cora")`.

    Keywords are settings. Wherever data is taken, it may be anything that `load` reads. On CPU,
    the same seed and thread count give the same ensemble, and fewer rounds give its prefix.
    """

    def __init__(
        self, settings: Settings | None = None, *, seed: int = 0, device: str = "auto", **named: Any
    ) -> None:
        self.settings = (settings or Settings()).but(**named)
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

    def fit(self, data: Any) -> "Ensemble":
        deque(self.staged_fit(data), maxlen=0)
        return self

    def staged_fit(
        self, data: Any, each_epoch: Callable[[], None] = lambda: None
    ) -> Iterator[Stage]:
        """Fit round by round. The ensemble is usable after each, so the caller may stop early.

        `each_epoch` is called before every epoch, and may raise to abandon the round.
        """
        started = time.perf_counter()
        dataset = data if isinstance(data, Dataset) and data.metric and data.splits else load(data)
        settings = self.settings.for_dataset(dataset)
        require_room(settings, dataset)
        assert settings.booster
        assert settings.shrinkage
        description = self._description = self._describe(dataset, settings)
        self.learners = []
        task, validation = dataset.labels.task, dataset.split.validation
        objective = Objective(dataset, description.target, self.device)
        draws = np.random.default_rng([self.seed, 0])
        booster = BOOSTERS[settings.booster](objective.training_labels, settings.shrinkage, draws)
        tally, feeds = Tally(type(booster), task), _Feeds(dataset, description, self.device)
        offset, guesses, epochs, seconds = None, None, 0, 0.0
        # A learner that has no predecessors to learn from teaches itself, and so trains twice.
        passes = 2 if settings.self_training and not booster.sequential else 1

        for number in range(1, settings.rounds + 1):
            random = np.random.default_rng([self.seed, number])
            architecture = booster.architecture(settings.architecture)
            sample_weights = booster.sample_weights()
            inputs = feeds.inputs(architecture).matrix.shape[1]
            lesson = objective.lesson(sample_weights, offset)
            for last in [False, True][-passes:]:
                with seeded(int(random.integers(2**63)), self.device), fast_cpu():
                    learner = self._build(architecture, inputs)
                    feed = feeds.feed(architecture, learner)
                    epochs += train_learner(
                        learner, feed, objective, settings, lesson, guesses, random, each_epoch
                    )
                    scores = feed.outputs(learner)
                    scores[dataset.split.train] = feed.training_outputs(learner, scores)
                guesses = None if last else confident_guesses(scores, objective.train)
            if not np.isfinite(scores).all():
                raise DivergedError("to outputs that are not finite")
            vote_weight = booster.judge(scores[dataset.split.train])
            running = tally.add(scores, vote_weight)
            if settings.self_training and booster.sequential:
                guesses = confident_guesses(running, objective.train)
            if booster.fits_on_running_score:
                offset = to_tensor(running.astype(np.float32), self.device)

            factor = 1.0
            if task != "regression":
                factor = calibration_factor(running[validation], objective.validation_labels, task)
            elif booster.fits_on_running_score:
                factor = unshrinking_factor(running[objective.train], objective.training_targets)
            self.learners.append(learner)
            description.rounds.append(
                Round(
                    architecture=architecture,
                    inputs=inputs,
                    vote_weight=vote_weight,
                    calibration=factor,
                )
            )
            outputs = description.target.outputs(running * factor)
            score = objective.metric(objective.validation_labels, outputs[validation])
            seconds += time.perf_counter() - started
            yield Stage(number, outputs, score, 1 / (sample_weights**2).sum(), epochs, seconds)
            started = time.perf_counter()

    def read(self, data: Any, **options: Any) -> Dataset:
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

    def staged_outputs(self, data: Any, items: Array | None = None) -> Iterator[Array]:
        """After each round, probabilities or a regression's numbers, for these items or all.

        `items` are in ascending order.
        """
        description = self.description
        dataset = self.read(data)
        if description.level == "graph" and description.settings["readout"] == "flatten":
            dataset.edges.require_size(description.graph_size)
        feeds = _Feeds(dataset, description, self.device)
        tally = Tally(BOOSTERS[description.settings["booster"]], description.target.task)
        for learner, entry in zip(self.learners, description.rounds, strict=True):
            with fast_cpu():
                scores = feeds.feed(entry.architecture, learner).outputs(learner, items)
            running = tally.add(scores, entry.vote_weight)
            yield description.target.outputs(running * entry.calibration)

    def outputs(self, data: Any, items: Array | None = None) -> Array:
        return deque(self.staged_outputs(data, items), maxlen=1)[0]

    def staged_predict_proba(self, data: Any) -> Iterator[Array]:
        """Probabilities after each round: one column a class, or one a yes-or-no task."""
        if self.description.target.task == "regression":
            raise InputError("A regression has no probabilities. Use predict.")
        return self.staged_outputs(data)

    def predict_proba(self, data: Any) -> Array:
        return deque(self.staged_predict_proba(data), maxlen=1)[0]

    def predict(self, data: Any) -> Array:
        """Each item's class as the data names it, its 0 or 1 for each task, or its numbers."""
        return self.description.target.predictions(self.outputs(data))

    def score(self, dataset: Dataset, part: str = "test") -> float:
        """The dataset's metric on one part of its split."""
        if list(dataset.labels.names) != self.label_names:
            raise InputError(f"{dataset.name} does not have the labels that the model predicts.")
        items = dataset.split.parts[part]
        return dataset.scorer(dataset.labels.values[items], self.outputs(dataset, items))

    def save(self, folder: str | os.PathLike[str]) -> None:
        state = torch.nn.ModuleList(self.learners).state_dict()
        weights = {name: tensor.cpu().contiguous().clone() for name, tensor in state.items()}
        write_model(Path(folder), self.description, weights)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], *, device: str = "auto") -> "Ensemble":
        description, weights = read_model(Path(folder))
        ensemble = cls(seed=description.seed, device=device, **description.settings)
        ensemble._description = description
        with seeded(0, ensemble.device):
            ensemble.learners = [
                ensemble._build(entry.architecture, entry.inputs) for entry in description.rounds
            ]
        try:
            torch.nn.ModuleList(ensemble.learners).load_state_dict(weights)
        except RuntimeError as error:
            raise InputError(f"{folder}: the weights do not fit the learner. {error}") from None
        return ensemble

    def _describe(self, dataset: Dataset, settings: Settings) -> Description:
        assert settings.feature_scaling
        sizes = dataset.edges.sizes[dataset.split.train] if dataset.level == "graph" else [1]
        return Description(
            settings=settings.model_dump(),
            seed=self.seed,
            data=dataset.fingerprint,
            split=dataset.split.fingerprint,
            level=dataset.level,
            metric=dataset.metric,
            target=Target.of(dataset),
            encoding=Encoding.fit(dataset, settings.feature_scaling),
            known_labels=KnownLabels.of(dataset) if settings.label_inputs else None,
            reading=dataset.options,
            graph_size=round(np.mean(sizes)),
        )

    def _build(self, architecture: str, inputs: int) -> Learner:
        description, settings = self.description, self.description.settings
        shape = {f.name: settings[f.name] for f in fields(Blueprint) if f.name in settings}
        shape |= {
            "inputs": inputs,
            "outputs": len(description.target.names),
            "embed_bias": description.encoding.width > 0 or description.encoding.featureless,
            "readout": settings["readout"] if description.level == "graph" else None,
            "graph_size": description.graph_size,
        }
        return build_learner(architecture, Blueprint(**shape), settings).to(self.device)


class _Feeds:
    """Prepares a dataset once for each architecture that an ensemble uses."""

    def __init__(self, dataset: Dataset, description: Description, device: torch.device) -> None:
        self.dataset, self.description, self.device = dataset, description, device
        self._inputs: dict[str, Inputs] = {}
        self._feeds: dict[str, Feed] = {}

    def inputs(self, architecture: str) -> Inputs:
        if architecture not in self._inputs:
            fitted = self.description.encoding, self.description.known_labels
            self._inputs[architecture] = inputs_for(sees(architecture), self.dataset, *fitted)
        return self._inputs[architecture]

    def feed(self, architecture: str, learner: Learner) -> Feed:
        if architecture not in self._feeds:
            inputs, size = self.inputs(architecture), self.description.settings["batch_size"]
            self._feeds[architecture] = make_feed(self.dataset, inputs, learner, self.device, size)
        return self._feeds[architecture]
