"""Logs what jobs report as MLflow runs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...data import Dataset
from ...store.records import PREDICTIONS, Fit, Tag, encode_predictions
from ...store.runs import Run
from ...store.tracker import Tracker
from ..execution.jobs import Failure, Job, Report
from .flow import Context


@dataclass
class RecordedTask:
    """A job that runs all its rounds. A run with fewer rounds takes a prefix of it."""

    context: Context
    job: Job
    runs: list[Run]
    ended: Callable[[Failure | None], None]

    def on_report(self, report: Report) -> bool:
        if report.model:
            self.context.launch.stage_model(report.model)
        for run in list(self.runs):
            more = report.rounds < int(run.params["rounds"])
            self.context.tracker.log_round(run, report.rounds, report.metrics, more=more)
            if not more:
                complete(self.context, run, self.job, report)
                self.runs.remove(run)
        if report.rounds < self.job.settings["rounds"]:
            return True
        self.ended(None)
        return False

    def on_failure(self, failure: Failure) -> None:
        for run in self.runs:
            fail(self.context.tracker, run, failure)
        self.ended(failure)


def complete(context: Context, run: Run, job: Job, report: Report) -> None:
    dataset, tracker = context.datasets[job.dataset], context.tracker
    if run.kind == "final":  # so that no trial has a test score
        tested = [(fit.split.test, fit.outputs) for fit in _fits(job, dataset, report)]
        scores = [dataset.scorer(dataset.labels.values[t], found[-len(t) :]) for t, found in tested]
        tracker.add_metrics(run, {"test": float(np.mean(scores))})
    tracker.end(run, "complete", report.tags, {PREDICTIONS: predictions(job, dataset, report)})


def fail(tracker: Tracker, run: Run, failure: Failure) -> None:
    files = {"error.txt": failure.details.encode()} if failure.details else {}
    outcome = "interrupted" if failure.out_of_time else "failed"
    tracker.end(run, outcome, {Tag.REASON: failure.reason[:2000]}, files)


def predictions(job: Job, dataset: Dataset, report: Report) -> bytes:
    return encode_predictions(dataset, _fits(job, dataset, report))


def _fits(job: Job, dataset: Dataset, report: Report) -> list[Fit]:
    pairs = zip(job.fits(dataset), report.outputs, strict=True)
    return [Fit(seed, fold, dataset.splits[fold], outputs) for (seed, fold), outputs in pairs]
