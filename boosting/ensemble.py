"""The one boosting loop."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.random import default_rng

from ..data import Dataset, load
from ..data.arrays import Array
from ..data.loading import Source
from .boosters import BOOSTERS
from .learners import Prepared, new_learner
from .objective import Objective
from .predictor import Predictor
from .saving import Description, Round
from .self_training import with_guesses
from .training.loop import DivergedError


@dataclass(frozen=True, eq=False)
class Stage:
    """An ensemble after one more round. `epochs` and `seconds` count all its rounds so far."""

    rounds: int
    outputs: Array  # for every item: calibrated probabilities, or numbers
    validation: float
    effective_sample_size: float  # of the weights that this round's learner was trained with
    epochs: int
    seconds: float


class Ensemble(Predictor):
    """Boosted graph neural networks, for the nodes or the graphs of a dataset.

    On CPU, the same seed and thread count give the same ensemble, and fewer rounds give its prefix.

    Args:
        settings: Settings to start from. By default, each follows the data.
        seed: Fixes the initial weights, dropout, batches and bootstrap samples.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        **named: Any setting of `docs/settings.md`, overruling `settings`. The main ones are
            `architecture` (such as `gcn`, `trees` or your own `module:Class`), `booster` (such as
            `samme-r` or `alternating`), `rounds`, `width`, `layers` and `epochs`.

    Attributes:
        settings: What was asked for. `description.settings` holds what was fitted with.
        learners: One for each round fitted.

    Raises:
        InputError: A setting or the device is unknown or out of range.

    Example:
        >>> from gnnboost.data import load
        >>> dataset = load("demo")
        >>> model = Ensemble(architecture="gcn", rounds=2, epochs=20).fit(dataset)
        >>> model.predict_proba(dataset).shape == (dataset.items, len(model.label_names))
        True
    """

    def fit(self, data: Source) -> Self:
        """Fit all rounds on the training items. The validation items stop and calibrate them.

        Args:
            data: A `Dataset`, or anything that `load` reads.

        Raises:
            InputError: The data cannot be read, or cannot take these settings.
            DivergedError: A learner's loss blew up.
        """
        deque(self.staged_fit(data), maxlen=0)
        return self

    def staged_fit(
        self,
        data: Source,
        each_epoch: Callable[[], float | None] = lambda: None,
        checkpoint: Callable[[int, float], None] | None = None,
    ) -> Iterator[Stage]:
        """`fit`, round by round. The ensemble is usable after each, so the caller may stop early.

        Args:
            data: A `Dataset`, or anything that `load` reads.
            each_epoch: Called before every epoch. It may raise, to abandon the round. Or it may
                return the share of the round's time that is used: at 1 the learner stops, and
                keeps its best weights.
            checkpoint: Called after epochs 16, 32, 64 and 128 of a first round's network, with
                the epoch and the validation score, which is negated if less is better.
        """
        started, epochs, seconds = time.perf_counter(), 0, 0.0

        def tick() -> float:
            nonlocal epochs
            epochs += 1
            return each_epoch() or 0.0

        dataset = data if isinstance(data, Dataset) and data.metric and data.splits else load(data)
        settings = self.settings.for_dataset(dataset)
        settings.require_room(dataset)
        description = Description.of(dataset, settings.model_dump(), self.seed)
        self._description, self.learners = description, []
        prepared, objective = Prepared(dataset), Objective(dataset, description.target)
        booster = BOOSTERS[settings.booster](dataset.labels.task)
        booster.start(objective.training.labels, settings.shrinkage, default_rng([self.seed, 0]))

        for number in range(1, settings.rounds + 1):
            architecture = booster.architecture(settings.architectures, number)
            learner = new_learner(architecture, description, self.device)
            offset = booster.offset(corrects=learner.corrects)
            targets = objective.targets(weights := booster.sample_weights(), offset)
            if number == 1 and not booster.out_of_fold:
                targets = replace(targets, checkpoint=checkpoint)
            fit = partial(learner.fit, prepared, random=default_rng([self.seed, number]), tick=tick)
            if settings.self_training and not learner.out_of_fold:
                teacher = booster.teacher(partial(fit, targets, tick=lambda: 2 * tick()))
                targets = with_guesses(targets, teacher, settings.self_training)
            scores = fit(targets)
            if not np.isfinite(scores).all():
                raise DivergedError("to outputs that are not finite")
            vote_weight = booster.weigh(scores, objective)
            running = booster.add(scores, vote_weight)
            del scores  # on a large graph, each of these is large
            factor = booster.factor(running, objective)

            self.learners.append(learner)
            description.rounds.append(Round(architecture, learner.inputs, vote_weight, factor))
            running = running * factor
            outputs = description.target.outputs(running)
            del running
            score, held_out = dataset.score(outputs, "validation"), dataset.split.validation
            description.target = description.target.settled(dataset, held_out, outputs[held_out])
            seconds += time.perf_counter() - started
            yield Stage(number, outputs, score, 1 / (weights**2).sum(), epochs, seconds)
            del outputs
            started = time.perf_counter()
