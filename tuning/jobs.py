"""The unit of work, a whole ensemble, and what it reports. Nothing here needs Ray."""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import torch

from ..boosting import Ensemble, Settings
from ..data import Dataset, Split
from ..data.arrays import Array, digest
from ..store.records import TEST_WITHOUT_EDGES
from .sweep import scores_without_edges


class OutOfTimeError(Exception):
    """A job reached its deadline."""


@dataclass(frozen=True, eq=False)
class Material:
    """A dataset with the splits that jobs use it under: its own, or folds."""

    dataset: Dataset
    splits: tuple[Split, ...]

    @property
    def split_fingerprint(self) -> str:
        each = [split.fingerprint for split in self.splits]
        return each[0] if len(each) == 1 else digest(*each)


@dataclass(frozen=True)
class Job:
    """One ensemble for each seed and split, trained in step, so they can be scored by round."""

    material: str
    settings: dict[str, Any]
    seeds: tuple[int, ...]
    confirming_seeds: tuple[int, ...] = ()  # trained if the driver goes on after the last round
    keep_model: bool = False
    deadline: float | None = None  # seconds since the epoch
    sweep: tuple[float, ...] = ()  # shares of the edges to remove in test scores at the end

    def fits(self, material: Material) -> list[tuple[int, int]]:
        return [(seed, fold) for seed in self.seeds for fold in range(len(material.splits))]


@dataclass(eq=False)
class Report:
    """A job after one more round. Scores are means over its fits; epochs and seconds are sums."""

    rounds: int
    metrics: dict[str, float]
    outputs: list[Array]  # for each fit, its validation and then its test items
    model: dict[str, bytes] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    confirmed: list["Report"] = field(default_factory=list)  # every round, with confirming seeds

    def joined(self, other: "Report") -> "Report":
        """With the outputs and validation scores of more fits. The costs stay this report's."""
        counts = [len(self.outputs), len(other.outputs)]
        score = np.average([each.metrics["validation"] for each in (self, other)], weights=counts)
        metrics = self.metrics | {"validation": float(score)}
        return replace(self, metrics=metrics, outputs=self.outputs + other.outputs)


@dataclass(frozen=True)
class Failure:
    reason: str
    details: str = ""
    out_of_time: bool = False


def lacks_memory(error: BaseException) -> bool:
    """On CPU, torch has no type for this error."""
    kinds = MemoryError, torch.OutOfMemoryError
    return isinstance(error, kinds) or any(
        s in str(error) for s in ("can't allocate memory", "bad_alloc")
    )


class Task(Protocol):
    """The driver's side of a job."""

    job: Job

    def on_report(self, report: Report) -> bool:
        """Take one round's report, and say whether the job should go on."""

    def on_failure(self, failure: Failure) -> None: ...


# Hands out tasks as they become possible, and None while it waits for running ones.
Plan: TypeAlias = Iterator[Task | None]


def together(*plans: Plan) -> Plan:
    """All these plans. A later one gets a turn only while the earlier ones wait."""
    active = list(plans)
    while active:
        task = None
        for plan in list(active):
            try:
                task = next(plan)
            except StopIteration:
                active.remove(plan)
            if task is not None:
                break
        if active:
            yield task


@dataclass(frozen=True)
class Progress:
    """Where a command stands. `note` is something to say once."""

    stage: str
    done: int = 0
    total: int | None = None
    best: float | None = None
    seconds_left: float | None = None
    note: str | None = None


Listener: TypeAlias = Callable[[Progress], None]


def announce_notes(dataset: Dataset, listener: Listener) -> None:
    """Say what reading the data changed or left out."""
    for note in dataset.notes:
        listener(Progress("data", note=f"{dataset.name}: {note}"))


def run_job(job: Job, material: Material, device: str) -> Iterator[Report]:
    reports = []
    for report in _rounds(job, material, device):
        reports += [report] if job.confirming_seeds else []
        yield report
    if job.confirming_seeds:
        again = _rounds(replace(job, seeds=job.confirming_seeds), material, device)
        yield replace(report, confirmed=list(map(Report.joined, reports, again)))


def _rounds(job: Job, material: Material, device: str) -> Iterator[Report]:
    def check_time() -> None:
        if job.deadline is not None and time.time() > job.deadline:
            raise OutOfTimeError

    settings, fits = Settings.of(job.settings), job.fits(material)
    ensembles = [Ensemble(settings, seed=seed, device=device) for seed, _ in fits]
    datasets = [material.dataset.with_split(split) for split in material.splits]
    fitting = [
        ensemble.staged_fit(datasets[fold], each_epoch=check_time)
        for ensemble, (_, fold) in zip(ensembles, fits, strict=True)
    ]
    held_out = [np.append(datasets[f].split.validation, datasets[f].split.test) for _, f in fits]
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
        exact = (
            material.dataset.labels.values.dtype
            if material.dataset.labels.task == "regression"
            else np.float32
        )
        outputs = [
            stage.outputs[items].astype(exact)
            for stage, items in zip(stages, held_out, strict=True)
        ]
        report = Report(
            stages[0].rounds, metrics, outputs, tags={"device": str(ensembles[0].device)}
        )
        if job.keep_model and report.rounds == settings.rounds:
            with tempfile.TemporaryDirectory() as folder:
                ensembles[0].save(folder)
                report.model = {file.name: file.read_bytes() for file in Path(folder).iterdir()}
        yield report
