"""The Optuna study: opening it, and settling the trials that an earlier launch left running."""

import contextlib
import warnings
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import optuna
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from ..data import METRICS, InputError
from ..data.files import replacing
from ..store.records import Tag
from ..store.secrets import redacted
from ..store.tracking import sqlite_uri
from .launch import Launch
from .options import SearchOptions
from .tracker import Record, Tracker

MOST_ATTEMPTS = 3
STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}
_WARM_UP_ROUNDS = 2
_STARTUP_TRIALS = 5


def trial_key(number: int) -> str:
    return f"trial-{number}"


@contextlib.contextmanager
def open_study(
    launch: Launch, options: SearchOptions, metric: str, most_rounds: int
) -> Iterator[optuna.Study]:
    most, least = StudyDirection.MAXIMIZE, StudyDirection.MINIMIZE
    directions = {metric: most if METRICS[metric].maximise else least}
    if options.objective == "score-and-cost":
        directions["seconds"] = least
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        storage = _storage(launch)
        study = optuna.create_study(
            study_name=launch.manifest.name,
            storage=storage,
            directions=list(directions.values()),
            pruner=_pruner(options, most_rounds),
            load_if_exists=True,
        )
        if study.directions != list(directions.values()):
            raise InputError(
                f"{launch.folder.path} holds a search with another objective or metric."
            )
        study.set_metric_names(list(directions))
        study.set_user_attr("format", launch.manifest.format)
        began_with = study.user_attrs.get("mlflow_run_id")
        settle(study, launch.tracker)
        logged = any(each.tags[Tag.KIND] == "trial" for each in launch.tracker.finished.values())
        told = study.get_trials(deepcopy=False, states=list(STATES.values()))
        # Runs that were purged from the right store leave their parent behind.
        if (logged and not told) or (told and launch.tracker.parent != began_with):
            raise InputError(
                "Only one of Optuna and MLflow has this search's trials. "
                "Give the --storage and --tracking-uri that it began with."
            )
        study.set_user_attr("mlflow_run_id", launch.tracker.parent)
        # A seed that did not move with the study would propose its first trials again.
        seed = (options.seed * 1_000_003 + len(study.get_trials(deepcopy=False))) % 2**32
        study.sampler = _sampler(options.sampler, seed)
        try:
            yield study
        except BaseException:
            with contextlib.suppress(Exception):  # if the store is down, the next launch does this
                settle(study, launch.tracker)
            raise
        finally:
            storage.engine.dispose()
            optuna.logging.set_verbosity(verbosity)


def _storage(launch: Launch) -> optuna.storages.RDBStorage:
    if launch.storage is None:
        if not launch.folder.optuna_db.exists():
            with replacing(launch.folder.optuna_db) as new:
                optuna.storages.RDBStorage(sqlite_uri(new)).engine.dispose()
        waiting = {"connect_args": {"timeout": 60}}  # for a dashboard that is reading
        address = sqlite_uri(launch.folder.optuna_db)
        storage = optuna.storages.RDBStorage(address, waiting, skip_compatibility_check=True)
        if storage.get_current_version() in storage.get_all_versions()[1:]:
            storage.upgrade()
        return storage
    try:
        return optuna.storages.RDBStorage(launch.storage, {"pool_pre_ping": True})
    except ImportError:
        raise InputError(
            f"No driver is installed for {redacted(launch.storage)}. "
            "For PostgreSQL, install gnnboost's 'postgres' extra."
        ) from None


def _sampler(name: str, seed: int) -> optuna.samplers.BaseSampler:
    samplers = optuna.samplers
    match name:
        case "tpe":
            return samplers.TPESampler(
                seed=seed,
                n_startup_trials=_STARTUP_TRIALS,
                multivariate=True,
                group=True,
                constant_liar=True,
            )
        case "qmc":
            return samplers.QMCSampler(seed=seed, scramble=True)
        case "gp":
            return samplers.GPSampler(seed=seed)
        case "nsga2":
            return samplers.NSGAIISampler(seed=seed, population_size=12)
    return samplers.RandomSampler(seed)


class _Hyperband(optuna.pruners.HyperbandPruner):
    """Optuna deals trials into brackets by the study's name, and ours has a random part."""

    def __init__(self, seed: int, most_rounds: int) -> None:
        factor = 3 if most_rounds >= 3 * _WARM_UP_ROUNDS else 2  # so that two brackets fit
        super().__init__(_WARM_UP_ROUNDS, max(most_rounds, _WARM_UP_ROUNDS), factor)
        self._named: Any = SimpleNamespace(study_name=str(seed))

    def _get_bracket_id(self, study: optuna.Study, trial: FrozenTrial) -> int:
        return super()._get_bracket_id(self._named, trial)


def _pruner(options: SearchOptions, most_rounds: int) -> optuna.pruners.BasePruner:
    pruners = optuna.pruners
    match options.pruner:
        case "median":
            return pruners.MedianPruner(_STARTUP_TRIALS, _WARM_UP_ROUNDS, n_min_trials=3)
        case "halving":
            return pruners.SuccessiveHalvingPruner(_WARM_UP_ROUNDS, reduction_factor=3)
        case "hyperband":
            return _Hyperband(options.seed, most_rounds)
    return pruners.NopPruner()


def tell(study: optuna.Study, number: int, record: Record) -> FrozenTrial:
    """Copy a finished MLflow run's result into the study."""
    state = STATES[record.tags[Tag.OUTCOME]]
    values = [record.metrics["validation"], record.metrics["seconds"]][: len(study.directions)]
    return study.tell(number, values if state == TrialState.COMPLETE else None, state)


def settle(study: optuna.Study, tracker: Tracker) -> None:
    """End every running trial: with its result if MLflow has it, and else by queueing it again.

    MLflow is written first, so a driver killed between the two stores has lost nothing. Each step
    here may itself be killed and repeated.
    """
    trials = study.get_trials(deepcopy=False)
    requeued = {trial.user_attrs.get("retry_of") for trial in trials}
    for trial in (each for each in trials if each.state == TrialState.RUNNING):
        if record := tracker.finished.get(trial_key(trial.number)):
            tell(study, trial.number, record)
            continue
        attempt = trial.user_attrs.get("attempt", 1)
        if attempt < MOST_ATTEMPTS and trial.number not in requeued:
            params = {**trial.system_attrs.get("fixed_params", {}), **trial.params}
            study.enqueue_trial(params, {"retry_of": trial.number, "attempt": attempt + 1})
        optuna.Trial(study, trial._trial_id).set_user_attr("outcome", "interrupted")
        study.tell(trial.number, state=TrialState.FAIL)
