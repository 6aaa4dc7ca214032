"""The Optuna study: its trials as plain records, and settling those that a launch left running."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import optuna
from optuna.storages import RDBStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from ..data import InputError
from ..data.files import replacing
from .folder import StudyFolder
from .keys import trial_key
from .launch import Launch
from .process import log_level
from .records import IMPORTANCE, Tag
from .runs import Run
from .secrets import redacted
from .tracker import Tracker
from .tracking import HOST, OPTUNA_PORT, sqlite_uri

MOST_ATTEMPTS = 3
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}


@dataclass(frozen=True)
class TrialRecord:
    """A trial as the study has it. Past `curve`, each field is one of its user attributes."""

    number: int
    outcome: str  # complete, pruned, failed, interrupted, running or waiting
    values: list[float] = field(default_factory=list)  # its score, and its seconds if they count
    params: dict[str, Any] = field(default_factory=dict)  # the settings that were drawn
    curve: dict[int, float] = field(default_factory=dict)  # its score by round
    settings: dict[str, Any] = field(default_factory=dict)
    confirmed: int = 0  # on so many seeds

    @classmethod
    def of(cls, trial: FrozenTrial) -> "TrialRecord":
        noted = {n: v for n, v in trial.user_attrs.items() if n in cls.__dataclass_fields__}
        outcome = noted.pop("outcome", trial.state.name.lower())
        curve = trial.intermediate_values
        return cls(trial.number, outcome, trial.values or [], trial.params, curve, **noted)

    @property
    def finished(self) -> bool:
        return self.outcome in _STATES


class TrialStore:
    def __init__(self, study: optuna.Study, storage: RDBStorage) -> None:
        self._study, self._storage = study, storage
        self._id = storage.get_study_id_from_name(study.study_name)

    def records(self) -> list[TrialRecord]:
        return [TrialRecord.of(trial) for trial in self._study.get_trials(deepcopy=False)]

    def front(self) -> list[TrialRecord]:
        """The best trial, or with two objectives the Pareto front, cheapest first."""
        single = len(self._study.directions) == 1
        trials = [self._study.best_trial] if single else self._study.best_trials
        return sorted(map(TrialRecord.of, trials), key=lambda trial: trial.values[-1])

    @property
    def seconds(self) -> float:
        """What the search has taken, over all launches."""
        return float(self._study.user_attrs.get("search_seconds", 0.0))

    @seconds.setter
    def seconds(self, spent: float) -> None:
        self._study.set_user_attr("search_seconds", spent)

    def enqueue(self, params: dict[str, Any], *, once: bool = False, **attributes: Any) -> None:
        self._study.enqueue_trial(params, attributes or None, skip_if_exists=once)

    def sample_with(self, sampler: optuna.samplers.BaseSampler) -> None:
        self._study.sampler = sampler

    def ask(self) -> optuna.Trial:
        return self._study.ask()

    def was_queued(self, number: int) -> bool:
        return "fixed_params" in self._storage.get_trial_system_attrs(self._trial_id(number))

    def note(self, number: int, **attributes: Any) -> None:
        trial_id = self._trial_id(number)
        for name, value in attributes.items():
            self._storage.set_trial_user_attr(trial_id, name, value)

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._id, number)

    def link(self, number: int) -> str:
        return f"http://{HOST}:{OPTUNA_PORT}/dashboard/studies/{self._id}/trials?numbers={number}"

    def tell(self, number: int, run: Run | None) -> TrialRecord:
        """Copy an MLflow run's result into the study. Without one, the trial failed."""
        state = _STATES[run.tags[Tag.OUTCOME]] if run else TrialState.FAIL
        names = ["validation", "seconds"][: len(self._study.directions)]
        values = [run.metrics[n] for n in names] if run and state == TrialState.COMPLETE else None
        return TrialRecord.of(self._study.tell(number, values, state))

    def importances(self) -> dict[str, float]:
        """Each setting's importance, as the dashboard works it out, by the name of its metric."""
        if sum(trial.outcome == "complete" for trial in self.records()) < 2:
            return {}
        sign = -1 if self._study.directions[0] == StudyDirection.MAXIMIZE else 1
        evaluator = optuna.importance.PedAnovaImportanceEvaluator()
        with warnings.catch_warnings(action="ignore"):  # that few trials say little
            shares = optuna.importance.get_param_importances(
                self._study, evaluator=evaluator, target=lambda trial: sign * trial.values[0]
            )
        return {IMPORTANCE + name: float(share) for name, share in shares.items()}

    def settle(self, tracker: Tracker) -> None:
        """End every running trial: with its result if MLflow has it, and else by queueing it again.

        MLflow is written first, so a driver killed between the two stores has lost nothing. Each
        step here may itself be killed and repeated.
        """
        trials = self._study.get_trials(deepcopy=False)
        requeued = {trial.user_attrs.get("retry_of") for trial in trials}
        for trial in (each for each in trials if each.state == TrialState.RUNNING):
            if (run := tracker.finished.get(trial_key(trial.number))) is None:
                attempt = trial.user_attrs.get("attempt", 1)
                if attempt < MOST_ATTEMPTS and trial.number not in requeued:
                    params = {**trial.system_attrs.get("fixed_params", {}), **trial.params}
                    self.enqueue(params, retry_of=trial.number, attempt=attempt + 1)
                self.note(trial.number, outcome="interrupted")
            self.tell(trial.number, run)


@contextlib.contextmanager
def open_trials(
    launch: Launch, maximised: Mapping[str, bool], pruner: optuna.pruners.BasePruner
) -> Iterator[TrialStore]:
    """`maximised` names the objectives."""
    directions = [StudyDirection["MAXIMIZE" if up else "MINIMIZE"] for up in maximised.values()]
    tracker, name = launch.tracker, launch.manifest.name
    with open_storage(launch.folder, launch.storage) as storage:
        create = partial(optuna.create_study, storage=storage, pruner=pruner, load_if_exists=True)
        if (study := create(study_name=name, directions=directions)).directions != directions:
            raise InputError(f"{launch.folder.path} holds a search with another objective.")
        study.set_metric_names(list(maximised))
        trials = TrialStore(study, storage)
        trials.settle(tracker)
        records = trials.records()
        # Runs that were purged from the right store leave their parent behind.
        same_parent = study.user_attrs.get("mlflow_run_id") == tracker.parent.id
        told = any(each.finished for each in records)
        if (told and not same_parent) or (not told and tracker.of_kind("trial")):
            raise InputError(
                "Only one of Optuna and MLflow has this search's trials. "
                "Give the --storage and --tracking-uri that it began with."
            )
        study.set_user_attr("format", launch.manifest.format)
        study.set_user_attr("mlflow_run_id", tracker.parent.id)
        try:
            yield trials
        except BaseException:
            with contextlib.suppress(Exception):  # if the store is down, the next launch does this
                trials.settle(tracker)
            raise


def stored_importances(folder: StudyFolder, name: str) -> dict[str, float]:
    """From the folder's own database, for a search of format 1, which logged none."""
    with open_storage(folder, None) as storage:
        study = optuna.load_study(study_name=name, storage=storage)
        return TrialStore(study, storage).importances()


@contextlib.contextmanager
def open_storage(folder: StudyFolder, address: str | None) -> Iterator[RDBStorage]:
    quiet = warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning)
    with quiet, log_level("optuna", optuna.logging.ERROR):
        storage = _remote_storage(address) if address else _own_storage(folder)
        try:
            yield storage
        finally:
            storage.engine.dispose()


def _own_storage(folder: StudyFolder) -> RDBStorage:
    if not folder.optuna_db.exists():
        with replacing(folder.optuna_db) as new:
            RDBStorage(sqlite_uri(new)).engine.dispose()
    waiting = {"connect_args": {"timeout": 60}}  # for a dashboard that is reading
    storage = RDBStorage(sqlite_uri(folder.optuna_db), waiting, skip_compatibility_check=True)
    if storage.get_current_version() in storage.get_all_versions()[1:]:
        storage.upgrade()
    return storage


def _remote_storage(address: str) -> RDBStorage:
    try:
        return RDBStorage(address, {"pool_pre_ping": True})
    except ImportError:
        raise InputError(
            f"No driver is installed for {redacted(address)}. "
            "For PostgreSQL, install gnnboost's 'postgres' extra."
        ) from None
