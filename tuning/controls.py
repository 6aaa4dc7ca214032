"""The controls that a winner is set against, and the brief tuning that makes them fair."""

from collections.abc import Generator, Sequence
from typing import Any

from ..boosting import Settings
from ..data import Dataset
from ..data.errors import TrainingError
from ..store.records import Tag
from .jobs import Failure, Job, Report, Task
from .tracker import predictions, work_key
from .trial import MATERIAL
from .trials import Trials

_ONE_LEARNER = {"booster": "independent", "rounds": 1}
_INHERITED = (
    "epochs",
    "patience",
    "batch_size",
    "readout",
    "feature_scaling",
    "stop_on",
    "schedule",
)
_DEEP = {"layers": 3, "norm": "batch", "head": "linear"}
_VARIATIONS: dict[str, list[dict[str, Any]]] = {
    "features": [
        {},
        {**_DEEP, "width": 128, "dropout": 0.2, "weight_decay": 0},
        {"input_dropout": 0.3, "dropout": 0.5, "weight_decay": 5e-4, "width": 128},
        {"dropout": 0.0, "weight_decay": 5e-5},
        {"layers": 1, "weight_decay": 1e-3},
        {"dropout": 0.7, "weight_decay": 2e-3},
        {**_DEEP, "norm": "layer", "learning_rate": 0.003},
        {"width": 256, "learning_rate": 0.003},
    ],
    "edges": [
        {**_DEEP, "width": 32, "dropout": 0.0, "weight_decay": 0},
        {**_DEEP, "width": 32, "layers": 1, "head": "mlp", "dropout": 0.0, "readout": "sum"},
        {**_DEEP, "dropout": 0.1, "weight_decay": 0, "learning_rate": 0.02},
        {**_DEEP, "width": 32, "layers": 5, "residual": True, "dropout": 0.0},
        {},
        {**_DEEP, "layers": 2, "readout": "max"},
        {**_DEEP, "width": 128, "dropout": 0.0, "learning_rate": 0.003},
        {**_DEEP, "width": 16, "layers": 2},
    ],
}


def part_candidates(part: str, fixed: dict[str, Any], dataset: Dataset) -> list[Settings]:
    """Feature-only or edge-only learners to choose from, trained as the user has fixed."""
    inherited = {name: fixed[name] for name in _INHERITED if name in fixed}
    common = {**inherited, **_ONE_LEARNER, "architecture": part, "label_inputs": False}
    return [Settings.of(variation | common).for_dataset(dataset) for variation in _VARIATIONS[part]]


def is_unboosted(winner: Settings, dataset: Dataset) -> bool:
    """Whether the winner is its own control. Calibration undoes one classifier's shrinkage."""
    alone = winner.rounds == 1 and dataset.labels.task != "regression"
    return winner.booster == "independent" or (alone and winner.booster in ("samme-r", "gradient"))


def independent_candidates(winner: Settings, trials: Trials) -> list[Settings]:
    """As many independent learners as the winner has: its own, and the search's best alone."""
    learners = [winner, *trials.strongest_learners()]
    return [
        each.but(booster="independent", rounds=winner.rounds, shrinkage=1.0) for each in learners
    ]


def tune(
    role: str, candidates: Sequence[Settings], trials: Trials
) -> Generator[Task | None, None, Settings]:
    """Try the first few distinct candidates as the search tried its own, and return the best."""
    distinct = {work_key(role, each.identity()): each for each in candidates}
    tried = dict(list(distinct.items())[: trials.options.control_trials])
    if len(tried) == 1:
        return candidates[0]
    finished, tasks = trials.tracker.finished, []
    for key, settings in tried.items():
        if key not in finished:
            tasks.append(_ControlTrial(trials, role, key, settings))
            yield tasks[-1]
    while not all(task.failure or task.key in finished for task in tasks):
        yield None
    scores = {key: finished[key].metrics["validation"] for key in tried if key in finished}
    if not scores:
        reason = tasks[-1].failure and tasks[-1].failure.reason
        raise TrainingError(f"Every trial of the {role} control failed: {reason}")
    return tried[max(scores, key=lambda key: trials.gain(scores[key]))]


class _ControlTrial:
    def __init__(self, trials: Trials, role: str, key: str, settings: Settings) -> None:
        self.tracker, self.material = trials.tracker, trials.material
        self.key, self.rounds = key, settings.rounds
        self.job = Job(MATERIAL, settings.model_dump(), trials.seeds)
        self.failure: Failure | None = None
        tags = {Tag.KIND: "control-trial", Tag.KEY: key, Tag.ROLE: role}
        self.run = self.tracker.start(f"tuning {role}", self.material, settings.in_effect(), tags)

    def on_report(self, report: Report) -> bool:
        more = report.rounds < self.rounds
        self.tracker.log_round(self.run, report, more=more)
        if not more:
            artifacts = predictions(self.job, self.material, report)
            self.tracker.finish(self.run, artifacts, {**report.tags, Tag.OUTCOME: "complete"})
        return more

    def on_failure(self, failure: Failure) -> None:
        self.tracker.fail(self.run, failure)
        self.failure = failure
