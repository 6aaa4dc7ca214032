"""The unit of work, a whole ensemble, and what it reports. Nothing here needs Ray."""

import math
import tempfile
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ...boosting import DivergedError, Ensemble, Settings
from ...data import Dataset, InputError
from ...data.arrays import Array
from ...store.outputs import read_files
from ...store.records import TEST_WITHOUT_EDGES
from ..sweep import scores_without_edges

Clock: TypeAlias = Callable[[], float]  # seconds since the epoch


class OutOfTimeError(Exception):
    """A job reached its deadline."""


@dataclass(frozen=True)
class Job:
    """One ensemble for each seed and split, trained in step, so they can be scored by round."""

    dataset: str  # its splits are the dataset's own, or folds
    settings: dict[str, Any]
    seeds: tuple[int, ...]
    confirming_seeds: tuple[int, ...] = ()  # trained if the driver goes on after the last round
    keep_model: bool = False
    deadline: float = math.inf
    sweep: tuple[float, ...] = ()  # shares of the edges to remove in test scores at the end

    def fits(self, dataset: Dataset) -> list[tuple[int, int]]:
        return [(seed, fold) for seed in self.seeds for fold in range(len(dataset.splits))]


@dataclass(eq=False)
class Report:
    """A job after one more round. Scores are means over its fits; epochs and seconds are sums."""

    rounds: int
    metrics: dict[str, float]
    outputs: list[Array]  # for each fit, its validation and then its test items
    model: dict[str, bytes] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    confirmed: list["Report"] = field(default_factory=list)  # every round, with confirming seeds

    @property
    def score(self) -> float:
        return self.metrics["validation"]

    def joined(self, other: "Report") -> "Report":
        """With the outputs and validation scores of more fits. The costs stay this report's."""
        counts = [len(self.outputs), len(other.outputs)]
        score = np.average([self.score, other.score], weights=counts)
        metrics = self.metrics | {"validation": float(score)}
        return replace(self, metrics=metrics, outputs=self.outputs + other.outputs)


@dataclass(frozen=True)
class Failure:
    reason: str
    details: str = ""
    out_of_time: bool = False

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, OutOfTimeError):
            return cls("The time ran out.", out_of_time=True)
        if isinstance(error, DivergedError | InputError):
            return cls(str(error))
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def run_job(job: Job, dataset: Dataset, device: str, clock: Clock) -> Iterator[Report]:
    reports = []
    for report in _rounds(job, dataset, device, clock):
        reports += [report] if job.confirming_seeds else []
        yield report
    if job.confirming_seeds:
        again = _rounds(replace(job, seeds=job.confirming_seeds), dataset, device, clock)
        yield replace(report, confirmed=list(map(Report.joined, reports, again)))


def _rounds(job: Job, dataset: Dataset, device: str, clock: Clock) -> Iterator[Report]:
    def check_time() -> None:
        if clock() > job.deadline:
            raise OutOfTimeError

    settings, fits = Settings.of(job.settings), job.fits(dataset)
    ensembles = [Ensemble(settings, seed=seed, device=device) for seed, _ in fits]
    datasets = [dataset.with_split(split) for split in dataset.splits]
    fitting = [
        ensemble.staged_fit(datasets[fold], each_epoch=check_time)
        for ensemble, (_, fold) in zip(ensembles, fits, strict=True)
    ]
    held_out = [np.append(datasets[f].split.validation, datasets[f].split.test) for _, f in fits]
    exact = dataset.labels.values.dtype if dataset.labels.task == "regression" else np.float32
    for stages in zip(*fitting, strict=True):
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
        report = Report(
            stages[0].rounds, metrics, outputs, tags={"device": str(ensembles[0].device)}
        )
        if job.keep_model and report.rounds == settings.rounds:
            with tempfile.TemporaryDirectory() as folder:
                ensembles[0].save(folder)
                report.model = read_files(Path(folder))
        yield report
