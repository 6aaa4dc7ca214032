"""Runs a stage's tasks one after another, in this process."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import torch

from ...boosting import DivergedError
from ...data import Dataset, InputError
from .base import Stage
from .jobs import Clock, Failure, OutOfTimeError, run_job

_NO_MEMORY = "Training ran out of memory. Lower width, layers or batch_size."


@dataclass
class Inline:
    """An error in a learner's own code reaches the caller, with its traceback."""

    device: str = "cpu"
    clock: Clock = time.time
    workers = 1

    def run(self, stage: Stage, datasets: Mapping[str, Dataset]) -> None:
        while task := stage.next_task():
            reports = run_job(task.job, datasets[task.job.dataset], self.device, self.clock)
            try:
                while task.on_report(next(reports)):
                    pass
            except (DivergedError, OutOfTimeError) as error:
                task.on_failure(Failure.of(error))
            except (MemoryError, RuntimeError) as error:
                # On CPU, torch has no type for this error.
                said = any(text in str(error) for text in ("can't allocate memory", "bad_alloc"))
                if not (said or isinstance(error, MemoryError | torch.OutOfMemoryError)):
                    raise
                raise InputError(_NO_MEMORY) from None
        assert stage.finished  # nothing else is running, so there is nothing to wait for
