"""Runs a plan's tasks as Ray Tune trials. Tune only schedules; the stores keep all the state."""

import itertools
import logging
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from ..store.signals import signals_deferred
from . import cluster
from .jobs import Failure, Listener, Material, Plan, Progress, Task
from .options import RayOptions
from .resources import Share, choose_share
from .worker import Parcel, trainable

_RETRIES = 2
_LOOK_AT_CLUSTER_SECONDS = 2
_TUNE_SWITCHES = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune's own returns as if the search had finished
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # the dispatcher sets the real limit
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1000000",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S_AUTOSCALER": "1000000",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _Abort(BaseException):
    """Takes an error out through Tune, which would blame an ordinary one on a trial."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def run_on_ray(
    plan: Plan,
    materials: Mapping[str, Material],
    options: RayOptions,
    learners: Sequence[str],
    listener: Listener,
) -> None:
    """Run the plan to its end. `learners` are the users' own, whose code the workers need."""
    # Ray would replace the handler for SIGTERM with one that exits without a word.
    with (
        signals_deferred() as signals,
        mock.patch("ray._private.utils.set_sigterm_handler"),
        cluster.connected(options.address, learners),
    ):
        share = choose_share(
            options, cluster.running_machines() + cluster.possible_machines(options.address)
        )
        dispatcher = _Dispatcher(plan, share, options, listener, signals)
        stored = {material: ray.put(material) for material in set(materials.values())}
        references = {name: stored[material] for name, material in materials.items()}

        def train_ensemble(config: dict[str, Any]) -> None:
            trainable(config, references, share)

        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        with cluster.environment(_TUNE_SWITCHES), tempfile.TemporaryDirectory() as scratch:
            tuner = tune.Tuner(
                tune.with_resources(train_ensemble, {"cpu": share.cpus, "gpu": share.gpus}),
                tune_config=tune.TuneConfig(
                    search_alg=_Searcher(dispatcher),
                    scheduler=_Scheduler(dispatcher),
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
            try:
                tuner.fit()
            except _Abort as abort:
                raise abort.error from None


class _Dispatcher:
    """Hands Tune the plan's tasks, as many as the cluster has room for, and routes the replies."""

    def __init__(
        self, plan: Plan, share: Share, options: RayOptions, listener: Listener, signals: list[int]
    ) -> None:
        self.plan, self.share, self.limit = plan, share, options.concurrency
        self.possible = share.slots(cluster.possible_machines(options.address))
        self.listener, self.signals = listener, signals
        self.running: dict[str, Task] = {}
        self.slots, self._looked, self._waiting = 0, 0.0, False
        self._said: set[str] = set()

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

    def next_config(self, trial_id: str) -> Any:
        self.look_at_cluster()
        if len(self.running) >= self.slots:
            return None
        for task in itertools.islice(self.plan, 1):
            if task is None:
                return None
            self.running[trial_id] = task
            return {"job": Parcel(task.job)}
        return Searcher.FINISHED

    def look_at_cluster(self) -> None:
        if time.time() - self._looked < _LOOK_AT_CLUSTER_SECONDS:
            return
        self._looked = time.time()
        now = self.share.slots(cluster.running_machines())
        slots = max(now, self.possible, 1)
        self.slots = min(slots, self.limit or slots)
        if not now and not self._waiting:
            note = f"Waiting for the cluster to start a machine with {self.share} free."
            self.listener(Progress("cluster", note=note))
        self._waiting = not now

    def deliver(self, trial_id: str, message: Any) -> bool:
        task = self.running[trial_id]
        if isinstance(message, Failure):
            task.on_failure(message)
        else:
            if self.share.gpus and message.tags["device"] == "cpu":
                self._say_once("A worker has a GPU that its torch cannot use, so it trains on CPU.")
            if task.on_report(message):
                return True
        del self.running[trial_id]
        return False

    def _say_once(self, note: str) -> None:
        if note not in self._said:
            self._said.add(note)
            self.listener(Progress("cluster", note=note))


class _Searcher(Searcher):
    def __init__(self, dispatcher: _Dispatcher) -> None:
        super().__init__()
        self.dispatcher = dispatcher

    def suggest(self, trial_id: str) -> Any:
        with self.dispatcher.guarded():
            return self.dispatcher.next_config(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        with self.dispatcher.guarded():
            if trial_id in self.dispatcher.running:
                reason = f"Its worker died {_RETRIES + 1} times. It may have run out of memory."
                self.dispatcher.deliver(trial_id, Failure(reason))

    def save(self, checkpoint_path: str) -> None:
        """Nothing to save: the study is the record."""


class _Scheduler(FIFOScheduler):
    """A searcher cannot stop a trial, so reports go through the scheduler."""

    def __init__(self, dispatcher: _Dispatcher) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.dispatcher = dispatcher

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        with self.dispatcher.guarded():
            message = result["parcel"].take()
            more = message is not None and self.dispatcher.deliver(trial.trial_id, message)
            return self.CONTINUE if more else self.STOP

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        with self.dispatcher.guarded():  # called at every step, so a signal is seen in time
            self.dispatcher.look_at_cluster()
        return None  # Tune then starts pending trials itself, without a walk over all it has run
