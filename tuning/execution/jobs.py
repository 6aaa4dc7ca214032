"""The unit of work, a whole ensemble, and what it reports. Nothing here needs Ray."""

import math
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...boosting import DivergedError, Ensemble, Settings, Stage
from ...boosting.saving import Saved
from ...data import Dataset, InputError, Split
from ...data.arrays import Array
from ...store.records import TEST_WITHOUT_EDGES
from ..sweep import scores_without_edges

type Clock = Callable[[], float]  # seconds since the epoch


class OutOfTimeError(Exception):
    """A job reached its cutoff."""


@dataclass(frozen=True)
class Limits:
    """A learner that reaches either of the first two stops, and keeps its best weights."""

    learner_seconds: float = math.inf
    deadline: float = math.inf
    cutoff: float = math.inf  # when the job is abandoned
    # By epoch, the gain below which its first network stops. None does not look at the gain.
    bars: dict[int, float] | None = None


@dataclass(frozen=True)
class Job:
    """One ensemble for each seed and split, trained in step, so they can be scored by round."""

    dataset: str  # its splits are the dataset's own, or folds
    settings: dict[str, Any]
    seeds: tuple[int, ...]
    confirming_seeds: tuple[int, ...] = ()  # trained if the driver goes on after the last round
    keep_model: bool = False  # whether reports bring the learners
    limits: Limits = field(default_factory=Limits)
    sweep: tuple[float, ...] = ()  # shares of the edges to remove in test scores at the end
    splits: tuple[Split, ...] = ()  # to train on in place of the dataset's

    def fits(self, dataset: Dataset) -> list[tuple[int, int]]:
        return [
            (seed, fold)
            for seed in self.seeds
            for fold in range(len(self.splits or dataset.splits))
        ]


@dataclass(eq=False)
class Report:
    """A job after one more round. Scores are means over its fits; epochs and seconds are sums."""

    rounds: int
    metrics: dict[str, float]
    outputs: list[Array]  # for each fit, its validation and then its test items
    models: list[Saved] = field(default_factory=list)  # for each fit, with this round's weights
    tags: dict[str, str] = field(default_factory=dict)
    took: float = 0.0  # by the executor's clock, since the job began
    printed: str = ""  # so far, in a worker whose output nobody sees
    early: dict[int, float] = field(default_factory=dict)  # its first network's gain, by epoch
    behind: bool = False  # whether that fell below a bar
    confirmed: bool = False  # whether it repeats the last round, with the confirming seeds too

    @property
    def score(self) -> float:
        return self.metrics["validation"]

    def added_to(self, earlier: list[Saved]) -> list[Saved]:
        """The fits' whole models, given those of the round before."""
        if self.rounds == 1:
            return self.models
        pairs = zip(earlier, self.models, strict=True)
        return [Saved(new.description, old.weights | new.weights) for old, new in pairs]

    def confirmed_by(self, other: "Report") -> "Report":
        """With the outputs and validation scores of more fits. The costs stay this report's."""
        counts = [len(self.outputs), len(other.outputs)]
        score = np.average([self.score, other.score], weights=counts)
        metrics = self.metrics | {"validation": float(score)}
        outputs = self.outputs + other.outputs
        return replace(self, metrics=metrics, outputs=outputs, models=[], confirmed=True)


@dataclass(frozen=True)
class Failure:
    reason: str
    details: str = ""
    out_of_time: bool = False
    printed: str = ""

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, OutOfTimeError):
            return cls("The time ran out.", out_of_time=True)
        if isinstance(error, DivergedError | InputError):
            return cls(str(error))
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def run_job(job: Job, dataset: Dataset, device: str, clock: Clock) -> Iterator[Report]:
    for report in _rounds(job, dataset, device, clock):
        yield report
    if job.confirming_seeds:
        # These seeds are trained as the first were, or not at all.
        limits = replace(job.limits, deadline=math.inf, bars=None)
        more = replace(job, seeds=job.confirming_seeds, keep_model=False, limits=limits)
        yield report.confirmed_by(deque(_rounds(more, dataset, device, clock), maxlen=1)[0])


class _Timer:
    def __init__(self, limits: Limits, clock: Clock) -> None:
        self.limits, self.clock, self.job_began = limits, clock, clock()
        self.early: dict[int, float] = {}
        self.behind, self._first = False, True

    def next_round(self, fitting: Iterator[Stage], fits_left: int) -> Stage:
        self.began = self.ticked = self.clock()
        until_deadline = (self.limits.deadline - self.began) / fits_left
        self.allowed = max(min(self.limits.learner_seconds, until_deadline), 1e-9)
        return next(fitting)

    def tick(self) -> float:
        if (now := self.clock()) > self.limits.cutoff:
            raise OutOfTimeError
        epoch, self.ticked = now - self.ticked, now
        return math.inf if self.behind else (now + epoch - self.began) / self.allowed

    def checkpoint(self, epoch: int, gain: float) -> None:
        # Only the first network counts: more follow with self-training, seeds or folds.
        self._first = self._first and epoch not in self.early
        if self._first and math.isfinite(gain):
            self.early[epoch] = best = max([gain, *self.early.values()])
            self.behind |= best < (self.limits.bars or {}).get(epoch, -math.inf)


def _rounds(job: Job, dataset: Dataset, device: str, clock: Clock) -> Iterator[Report]:
    timer = _Timer(job.limits, clock)
    settings, fits = Settings.of(job.settings), job.fits(dataset)
    ensembles = [Ensemble(settings, seed=seed, device=device) for seed, _ in fits]
    own = [replace(dataset, splits=(split,)) for split in job.splits]
    datasets = own or [dataset.with_split(split) for split in dataset.splits]
    checkpoint = None if job.limits.bars is None else timer.checkpoint
    fitting = [
        ensemble.staged_fit(datasets[fold], each_epoch=timer.tick, checkpoint=checkpoint)
        for ensemble, (_, fold) in zip(ensembles, fits, strict=True)
    ]
    held_out = [np.append(datasets[f].split.validation, datasets[f].split.test) for _, f in fits]
    exact = dataset.labels.values.dtype if dataset.labels.task == "regression" else np.float32
    for _ in range(settings.rounds):
        stages = [timer.next_round(each, len(fits) - done) for done, each in enumerate(fitting)]
        metrics = {
            "validation": float(np.mean([stage.validation for stage in stages])),
            "effective_sample_size": float(np.mean([s.effective_sample_size for s in stages])),
            "epochs": sum(stage.epochs for stage in stages),
            "seconds": sum(stage.seconds for stage in stages),
        }
        for share in job.sweep if stages[0].rounds == settings.rounds else ():
            scores = [
                scores_without_edges(ensemble, datasets[fold], share)
                for ensemble, (_, fold) in zip(ensembles, fits, strict=True)
            ]
            metrics[f"{TEST_WITHOUT_EDGES}{share}"] = float(np.mean(scores))
        outputs = [
            s.outputs[items].astype(exact) for s, items in zip(stages, held_out, strict=True)
        ]
        rounds = stages[0].rounds
        del stages  # or every item's outputs would be held all through the next round
        models = [each.saved(since=rounds - 1) for each in ensembles if job.keep_model]
        tags = {"device": str(ensembles[0].device)}
        took, early = clock() - timer.job_began, timer.early
        yield Report(rounds, metrics, outputs, models, tags, took, early=early, behind=timer.behind)
