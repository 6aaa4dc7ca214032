"""The one training loop: fits one learner to weighted items, on top of a running score."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..data.errors import TrainingError
from ..models import Learner
from .feed import Feed, evaluate, run
from .objective import Lesson, Objective
from .optimiser import Adam, Schedule
from .self_training import Guesses
from .settings import Settings

_DIVERGED_GROWTH = 1e5


class DivergedError(TrainingError):
    """A learner's loss blew up, so it has no score."""

    def __init__(self, when: str) -> None:
        super().__init__(
            f"The learner diverged {when}. Lower learning_rate, or set norm to batch or layer."
        )


def train_learner(
    learner: Learner,
    feed: Feed,
    objective: Objective,
    settings: Settings,
    lesson: Lesson,
    guesses: Guesses | None,
    random: np.random.Generator,
    each_epoch: Callable[[], None],
) -> int:
    """Train in place and return the epochs run. Early stopping restores the best weights."""
    assert settings.epochs
    assert settings.learning_rate
    if any(map(torch.nn.parameter.is_lazy, learner.parameters())):
        evaluate(learner, feed.validation[:1])  # lazy layers take their shapes from a first call
    optimiser = Adam(learner.parameters(), settings.weight_decay or 0.0)
    schedule = Schedule(settings.schedule, settings.learning_rate, settings.epochs)
    watch = None
    if settings.patience or settings.schedule == "plateau":
        watch = _Validation(learner, feed, objective, lesson, settings.stop_on)
    if guesses:
        feed = feed.also_training(guesses.nodes)
        lesson = objective.with_guesses(
            lesson, guesses.nodes, guesses.classes, settings.self_training
        )
    share = feed.shared_opening(learner, settings) if watch else None
    first_loss = opening = None
    for epoch in range(1, settings.epochs + 1):
        each_epoch()
        learner.train()
        losses = []
        for batch in feed.training(settings.edge_dropout, random):
            scores = run(learner, batch, opening)
            if lesson.offset is not None:
                scores = scores + lesson.offset.index_select(0, batch.items)
            counted = lesson.weights.index_select(0, batch.items)
            if batch.counted is not None:
                counted = counted * batch.counted
            loss = objective.loss(
                scores, batch.items, lesson.labels.index_select(0, batch.items), counted
            )
            optimiser.step(loss, schedule.rate)
            losses.append(loss.detach())
        first_loss = first_loss or max(float(losses[0]), 1.0)
        mean_loss = float(sum(losses[1:], losses[0])) / len(losses)
        if not mean_loss < _DIVERGED_GROWTH * first_loss:
            raise DivergedError(f"in epoch {epoch}, with a training loss of {mean_loss:.3g}")
        opening = share() if share else None
        schedule.advance(epoch, improved=watch is None or watch.improved(epoch, opening))
        if schedule.exhausted or (watch and 0 < settings.patience <= epoch - watch.best_epoch):
            break
    if watch and settings.patience:
        watch.restore_best()
    return epoch


class _Validation:
    """Scores the learner after each epoch, and keeps a copy of its best weights."""

    def __init__(
        self, learner: Learner, feed: Feed, objective: Objective, lesson: Lesson, stop_on: str
    ) -> None:
        self.learner, self.batches, self.objective = learner, feed.validation, objective
        self.items = torch.cat([batch.items for batch in self.batches])
        self.labels, self.weights = lesson.labels[self.items], lesson.weights[self.items]
        self.offset = None if lesson.offset is None else lesson.offset[self.items]
        self.by_metric = stop_on == "metric"
        self.live = [*learner.parameters(), *learner.buffers()]
        self.kept = [each.detach().clone() for each in self.live]
        self.best, self.best_epoch = (math.inf, math.inf), 0

    @torch.no_grad()
    def improved(self, epoch: int, opening: Tensor | None) -> bool:
        scores = evaluate(self.learner, self.batches, opening)
        if self.offset is not None:
            scores = scores + self.offset
        loss = float(self.objective.loss(scores, self.items, self.labels, self.weights))
        if not math.isfinite(loss):
            raise DivergedError(f"in epoch {epoch}, with a validation loss of {loss}")
        cost = loss
        if self.by_metric:
            score = self.objective.validation_score(scores.cpu().numpy())
            cost = -self.objective.metric.gain(score)
        if (cost, loss) >= self.best:
            return False
        self.best, self.best_epoch = (cost, loss), epoch
        torch._foreach_copy_(self.kept, self.live)
        return True

    @torch.no_grad()
    def restore_best(self) -> None:
        torch._foreach_copy_(self.live, self.kept)
