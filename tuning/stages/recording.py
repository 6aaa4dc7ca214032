"""Logs what jobs report as MLflow runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ...boosting.saving import Saved
from ...data import Dataset
from ...store.records import TEST, VALIDATION, Fit, Tag, prediction_files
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
    models: list[Saved] = field(default_factory=list)

    def on_report(self, report: Report) -> bool:
        self.models = report.added_to(self.models)
        if self.models and report.rounds == self.job.settings["rounds"]:
            self.context.launch.stage_model(self.models[0].files())
        for run in list(self.runs):
            run.printed = report.printed
            more = report.rounds < int(run.params["rounds"])
            self.context.tracker.log_round(run, report.rounds, report.metrics, more=more)
            if not more:
                dataset = self.context.datasets[self.job.dataset]
                fits = fits_of(self.job, dataset, report)
                complete(self.context.tracker, run, dataset, fits, report.tags)
                self.runs.remove(run)
        if report.rounds < self.job.settings["rounds"]:
            return True
        self.ended(None)
        return False

    def on_failure(self, failure: Failure) -> None:
        for run in self.runs:
            fail(self.context.tracker, run, failure)
        self.ended(failure)


def complete(
    tracker: Tracker, run: Run, dataset: Dataset, fits: list[Fit], tags: Mapping[str, str]
) -> None:
    if run.kind == "final":  # so that no trial has a test score
        scores = [fit.test_score(dataset) for fit in fits]
        tracker.add_metrics(run, {"test": float(np.mean(scores))})
    files = prediction_files(dataset, fits, TEST if run.kind == "final" else VALIDATION)
    tracker.end(run, "complete", tags, files)


def fail(tracker: Tracker, run: Run, failure: Failure) -> None:
    run.printed = failure.printed or run.printed
    files = {"error.txt": failure.details.encode()} if failure.details else {}
    outcome = "interrupted" if failure.out_of_time else "failed"
    tracker.end(run, outcome, {Tag.REASON: failure.reason[:2000]}, files)


def fits_of(job: Job, dataset: Dataset, report: Report) -> list[Fit]:
    pairs = zip(job.fits(dataset), report.outputs, strict=True)
    splits = job.splits or dataset.splits
    return [Fit(seed, fold, splits[fold], outputs) for (seed, fold), outputs in pairs]
