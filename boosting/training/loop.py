"""The one training loop: fits one torch module to weighted items, on top of an offset."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from numpy.random import Generator
from pydantic import BaseModel, Field
from torch import Tensor

from ...data.arrays import Array
from ...data.errors import TrainingError
from ...models import GraphModule
from ..objective import Targets
from .loaders import Loader, evaluate
from .loss import Loss
from .optimiser import Adam, Schedule

_DIVERGED_GROWTH = 1e5
_CHECKPOINTS = (16, 32, 64, 128)


class DivergedError(TrainingError):
    """A learner's loss blew up, so it has no score."""

    def __init__(self, when: str) -> None:
        super().__init__(
            f"The learner diverged {when}. Lower learning_rate, or set norm to batch or layer."
        )


class TrainingSettings(BaseModel):
    """A setting without a default follows the data. `docs/settings.md` describes each."""

    edge_dropout: float = Field(default=0.0, ge=0, le=1)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(ge=0)
    schedule: Literal["constant", "plateau", "cosine"] = "constant"
    epochs: int = Field(ge=1)
    patience: int = Field(default=25, ge=0)
    stop_on: Literal["loss", "metric"] = "loss"
    batch_size: int = Field(default=128, ge=1)


def train_epochs(
    module: GraphModule,
    loader: Loader,
    targets: Targets,
    plan: TrainingSettings,
    random: Generator,
    tick: Callable[[], float],
) -> None:
    """Train in place, for as long as `tick` allows. Early stopping restores the best weights."""
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        evaluate(module, loader.validation[:1])  # lazy layers take their shapes from a first call
    optimiser = Adam(module.parameters(), plan.weight_decay)
    schedule = Schedule(plan.schedule, plan.learning_rate, plan.epochs)
    watched = plan.patience or plan.schedule == "plateau"
    wanted = watched or targets.checkpoint
    validation = _Validation(module, loader, targets, plan) if wanted else None
    watch = validation if watched else None
    loader = loader.training_on(targets.training.items)
    loss_of = Loss(targets, targets.training, loader.device)
    share = loader.shared_opening(module) if watch and not plan.edge_dropout else tuple
    first_loss, opening = 0.0, list[Tensor]()
    for epoch in range(1, plan.epochs + 1):
        if (time_used := tick()) >= 1 and epoch > 1:
            break
        module.train()
        losses = []
        for batch in loader.training(plan.edge_dropout, random):
            loss = loss_of(module(batch.graph, *opening), batch.rows, batch.counted)
            optimiser.step(loss, schedule.rate)
            losses.append(loss.detach())
        opening = list(share())
        telling = bool(targets.checkpoint) and epoch in _CHECKPOINTS
        measuring = validation if watch or telling else None
        measures = measuring.measure(*opening, scored=telling) if measuring else []
        found = torch.hstack(losses + measures).cpu().numpy()  # the epoch's one wait for the device
        first_loss = first_loss or max(float(found[0]), 1.0)
        mean_loss = sum(found[: len(losses)].tolist()) / len(losses)
        if not mean_loss < _DIVERGED_GROWTH * first_loss:
            raise DivergedError(f"in epoch {epoch}, with a training loss of {mean_loss:.3g}")
        improved = watch is None or watch.improved(epoch, found[len(losses) :])
        if telling and targets.checkpoint and validation and validation.whole:
            targets.checkpoint(epoch, validation.gain(found[len(losses) :]))
        # Where time is short, the schedule shrinks to fit it.
        schedule.advance(max(epoch, min(time_used, 1) * plan.epochs), improved=improved)
        if schedule.exhausted or (watch and 0 < plan.patience <= epoch - watch.best_epoch):
            break
    if watch and plan.patience:
        with torch.no_grad():
            torch._foreach_copy_(watch.live, watch.kept)


class _Validation:
    """Scores the module after each epoch, and keeps a copy of its best weights."""

    def __init__(
        self, module: GraphModule, loader: Loader, targets: Targets, plan: TrainingSettings
    ) -> None:
        self.module, self.batches = module, loader.validation
        self.loss_of = Loss(targets, targets.validation, loader.device)
        rows = [batch.rows for batch in self.batches if batch.rows is not None]
        self.whole = not 0 < sum(map(len, rows)) < len(targets.validation.items)
        self.rows = None if self.whole else torch.cat(rows)
        self.metric, self.by_metric = targets.gain, plan.stop_on == "metric" and self.whole
        self.live = [*module.parameters(), *module.buffers()]
        self.kept = [each.detach().clone() for each in self.live]
        self.best, self.best_epoch = (math.inf, math.inf), 0

    @torch.no_grad()
    def measure(self, *opening: Tensor, scored: bool) -> list[Tensor]:
        """The loss and then, if they are wanted or the metric needs them, the flattened scores."""
        scores, offset = evaluate(self.module, self.batches, *opening), self.loss_of.offset
        loss = self.loss_of(scores, self.rows)
        self.shape = scores.shape
        return (
            [loss, (scores if offset is None else scores + offset).flatten()]
            if scored or self.by_metric
            else [loss]
        )

    def gain(self, measured: Array) -> float:
        return self.metric(measured[1:].reshape(self.shape))

    def improved(self, epoch: int, measured: Array) -> bool:
        cost = loss = float(measured[0])
        if not math.isfinite(loss):
            raise DivergedError(f"in epoch {epoch}, with a validation loss of {loss}")
        if self.by_metric:
            cost = -self.gain(measured)
        if (cost, loss) >= self.best:
            return False
        self.best, self.best_epoch = (cost, loss), epoch
        with torch.no_grad():
            torch._foreach_copy_(self.kept, self.live)
        return True
