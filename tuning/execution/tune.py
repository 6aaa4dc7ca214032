"""Runs a stage's tasks as Ray Tune trials. Tune only schedules; the stores keep all the state."""

import logging
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import ray
import torch
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from ...data import Dataset
from ...models.classes import keep_classes, unimportable
from ...store.process import environment, log_level, signals_deferred
from .. import internals
from ..options import RayOptions
from ..progress import Listener, Progress
from . import cluster
from .base import Stage, Task
from .jobs import Failure, OutOfTimeError
from .resources import Share, choose_share, usable_gpus
from .worker import PARCEL, Parcel, settings_of, trainable

_RETRIES = 2
_LOOK_AT_CLUSTER_SECONDS = 2
_TUNE_SWITCHES = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune's own returns as if the search had finished
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # the executor sets the real limit
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1000000",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S_AUTOSCALER": "1000000",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _Abort(BaseException):
    """Takes an error out through Tune, which would blame an ordinary one on a trial."""


class RayTune:
    """Hands Tune a stage's tasks, as many as the cluster has room for, and routes the replies.

    Ray must be running. `learners` are the users' own, whose code the workers need.
    """

    clock = staticmethod(time.time)

    def __init__(self, options: RayOptions, learners: Sequence[str], listener: Listener) -> None:
        self.options, self.learners, self.listener = options, learners, listener
        self.running: dict[str, Task] = {}
        self.abandoned: set[str] = set()  # trials past their cutoff, whose workers are still busy
        self.workers = self.cpu_slots = 1
        self.slots, self._looked, self._waiting, self._warned = 0, 0.0, False, False

    def run(self, stage: Stage, datasets: Mapping[str, Dataset]) -> None:
        self.stage = stage
        with signals_deferred() as self.signals:
            self.possible = cluster.possible_machines(self.options.address)
            self.share = choose_share(self.options, cluster.running_machines() + self.possible)
            if self.options.address == "local" and torch.cuda.device_count() > usable_gpus():
                note = "torch cannot use this machine's GPU, so trials run on all its cores."
                self.listener(Progress("cluster", note=note))
            stored = {dataset: ray.put(dataset) for dataset in set(datasets.values())}
            with log_level("ray.tune", logging.CRITICAL), environment(_TUNE_SWITCHES):
                self._tune({name: stored[each] for name, each in datasets.items()}, self.share)

    def _tune(self, references: dict[str, Any], share: Share) -> None:
        classes = unimportable(self.learners)  # which Ray sends with the function, by value

        def train_ensemble(config: dict[str, Any]) -> None:
            keep_classes(classes)
            trainable(config, references, share.of(settings_of(config)))

        def resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
            own = share.of(settings_of(config))
            return tune.PlacementGroupFactory([{"CPU": own.cpus, "GPU": own.gpus}])

        with tempfile.TemporaryDirectory() as scratch:
            tuner = tune.Tuner(
                tune.with_resources(train_ensemble, resources),
                tune_config=tune.TuneConfig(
                    search_alg=_Searcher(self),
                    scheduler=_Scheduler(self),
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: str(trial.trial_id),
                ),
                run_config=tune.RunConfig(
                    name="gnnboost",
                    storage_path=scratch,
                    failure_config=tune.FailureConfig(max_failures=_RETRIES),
                    verbose=0,
                ),
            )
            # An idle worker would hold on to a cluster's machine, or a core that a GPU trial needs.
            harmless = self.options.address == "local" and not share.gpus
            keeping = internals.tune_keeping_idle_workers() if harmless else nullcontext()
            try:
                with internals.tune_on_ready_workers(), keeping:
                    tuner.fit()
            except _Abort as abort:
                if abort.args:
                    raise abort.args[0] from None

    def __reduce__(self) -> Any:
        return object, ()  # Tune pickles its searcher for a restore that is never used

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            if self.signals:
                raise KeyboardInterrupt(self.signals[0])
            yield
        except BaseException as error:
            raise _Abort(error) from None
        if self.abandoned and self.stage.finished:
            raise _Abort  # Tune would wait for them

    def next_config(self, trial_id: str) -> Any:
        self.look_at_cluster()
        busy = len(self.running) + len(self.abandoned)
        without_gpu = sum(
            self.share.of(t.job.settings) != self.share for t in self.running.values()
        )
        if self.running and (busy - without_gpu >= self.slots or busy >= self.cpu_slots):
            return None
        if (task := self.stage.next_task()) is None:
            return Searcher.FINISHED if self.stage.finished else None
        self.running[trial_id] = task
        return {**task.job.settings, PARCEL: Parcel(replace(task.job, settings={}))}

    def look_at_cluster(self) -> None:
        if time.time() - self._looked < _LOOK_AT_CLUSTER_SECONDS:
            return
        self._looked = time.time()
        now = self.share.slots(cluster.running_machines())
        slots = max(now, self.share.slots(self.possible), 1)
        self.slots = min(slots, self.options.concurrency or slots)
        by_cores = replace(self.share, gpus=0).slots(cluster.running_machines())
        self.cpu_slots = max(self.slots, min(by_cores, self.options.concurrency or by_cores))
        self.workers = max(min(now, self.slots), 1)
        if not now and not self._waiting:
            note = f"Waiting for the cluster to start a machine with {self.share} free."
            self.listener(Progress("cluster", note=note))
        self._waiting = not now

    def abandon_overdue(self) -> None:
        """A worker looks at the clock only between epochs, and one may be very long."""
        for trial_id, task in list(self.running.items()):
            if time.time() > task.job.limits.cutoff:
                self.deliver(trial_id, Failure.of(OutOfTimeError()))
                self.abandoned.add(trial_id)

    def deliver(self, trial_id: str, message: Any) -> bool:
        if (task := self.running.get(trial_id)) is None:
            return False
        if isinstance(message, Failure):
            task.on_failure(message)
        else:
            idle = self.share.of(task.job.settings).gpus and message.tags["device"] == "cpu"
            if idle and not self._warned:
                self._warned = True
                note = "A worker has a GPU that its torch cannot use, so it trains on CPU."
                self.listener(Progress("cluster", note=note))
            if task.on_report(message):
                return True
        del self.running[trial_id]
        return False


class _Searcher(Searcher):
    def __init__(self, executor: RayTune) -> None:
        super().__init__()
        self.executor = executor

    def suggest(self, trial_id: str) -> Any:
        with self.executor.guarded():
            return self.executor.next_config(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        with self.executor.guarded():
            self.executor.abandoned.discard(trial_id)
            if trial_id in self.executor.running:
                reason = f"Its worker died {_RETRIES + 1} times. It may have run out of memory."
                self.executor.deliver(trial_id, Failure(reason))

    def save(self, checkpoint_path: str) -> None:
        """Nothing to save: the study is the record."""


class _Scheduler(FIFOScheduler):
    """A searcher cannot stop a trial, so reports go through the scheduler."""

    def __init__(self, executor: RayTune) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.executor = executor

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        with self.executor.guarded():
            message = result[PARCEL].take()
            more = message is not None and self.executor.deliver(trial.trial_id, message)
            return self.CONTINUE if more else self.STOP

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        with self.executor.guarded():  # called at every step, so a signal is seen in time
            self.executor.look_at_cluster()
            self.executor.abandon_overdue()
        return None  # Tune then starts pending trials itself, without a walk over all it has run
