"""The contract between stages, which say what to train, and executors, which train it."""

from collections.abc import Mapping
from typing import Protocol

from ...data import Dataset
from .jobs import Clock, Failure, Job, Report


class Task(Protocol):
    """The driver's side of a job."""

    job: Job

    def on_report(self, report: Report) -> bool:
        """Take one round's report, and say whether the job should go on."""

    def on_failure(self, failure: Failure) -> None: ...


class Stage(Protocol):
    finished: bool  # it has no more tasks, and none of them is running

    def next_task(self) -> Task | None:
        """A task to start now. Without one, the stage has finished or waits for a running one."""


class Executor(Protocol):
    @property
    def clock(self) -> Clock: ...

    @property
    def workers(self) -> int:
        """How many tasks can run at once just now."""

    def run(self, stage: Stage, datasets: Mapping[str, Dataset]) -> None:
        """Run the stage's tasks until it has finished. A job names one of `datasets`."""
