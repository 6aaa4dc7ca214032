"""The controls that a winner is set against, and the brief tuning that makes them fair."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...boosting import ResolvedSettings, Settings
from ...boosting.learners import kind_of
from ...data import Dataset
from ...data.errors import TrainingError
from ...store.records import Tag
from ..execution.jobs import Failure, Job, Limits
from ..space.traits import Traits
from . import policy
from .flow import TUNING
from .recording import RecordedTask
from .trial import Search

PARTS = ("features", "edges", "trees")  # the controls that owe nothing to the winner
_ONE_LEARNER = {"booster": "independent", "rounds": 1}
_INHERITED = (
    "epochs",
    "patience",
    "batch_size",
    "readout",
    "feature_scaling",
    "stop_on",
    "schedule",
    "tree_count",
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
    "trees": [
        {},
        {"tree_random_cuts": False, "tree_leaves": 8},
        {"tree_columns": 0.6, "tree_leaf_items": 3},
        {"tree_random_cuts": False, "tree_columns": 0.1},
        {"tree_leaves": 8, "tree_l2": 10},
        {"tree_leaves": 128, "tree_leaf_items": 5},
        {"tree_random_cuts": False, "tree_leaf_items": 40},
        {"tree_rate": 0.02},
    ],
}


def parts(search: Search) -> tuple[str, ...]:
    """Trees are left out where their summaries of a large graph might not even fit in memory."""
    traits = Traits(search.datasets[TUNING])
    fits = not traits.large or traits.affords_summaries(search.timetable.limit)
    return PARTS if fits else PARTS[:-1]


def part_candidates(part: str, search: Search) -> list[Settings]:
    """Feature-only, edge-only or tree learners to choose from, trained as the user has fixed."""
    fixed, dataset = search.space.fixed, search.datasets[TUNING]
    inherited = {name: fixed[name] for name in _INHERITED if name in fixed}
    common = {**inherited, **_ONE_LEARNER, "architecture": part, "label_inputs": False}
    return [Settings.of(variation | common).for_dataset(dataset) for variation in _VARIATIONS[part]]


def is_unboosted(winner: Settings, dataset: Dataset) -> bool:
    """Whether the winner is its own control. Calibration undoes one classifier's shrinkage."""
    alone = winner.rounds == 1 and dataset.labels.task != "regression"
    return winner.booster == "independent" or (alone and winner.booster in ("samme-r", "gradient"))


def independent_candidates(winner: Settings, search: Search) -> list[Settings]:
    """As many independent learners as the winner has: its own, and the search's best alone."""
    own = winner.architectures if winner.booster == "alternating" else [winner.architecture]
    learners = [*(winner.but(architecture=each) for each in own), *_strongest_learners(search)]
    return [
        each.but(booster="independent", rounds=winner.rounds, shrinkage=1.0) for each in learners
    ]


def missing_network(single: Settings, search: Search) -> Settings | None:
    """The search's strongest network alone, if the `single` control is of another kind."""
    winner = ResolvedSettings.of(search.winner().settings)
    own = (winner.but(architecture=each) for each in winner.architectures)
    for learner in (single, *_strongest_learners(search), *own):
        if kind_of(learner.architecture).name == "network":
            return None if learner is single else learner.but(**_ONE_LEARNER, shrinkage=1.0)
    return None


def _strongest_learners(search: Search) -> list[Settings]:
    trials = policy.strongest_learners(search.standing, search.store.records())
    settings = (ResolvedSettings.of(trial.settings) for trial in trials)
    return [each.but(architecture=each.architectures[0]) for each in settings]


class ControlTrials:
    """The stage that tries a control's first few distinct candidates, as the search does trials.

    Without `limits` it trains nothing, and chooses among those that an earlier launch tried.
    """

    def __init__(
        self, search: Search, role: str, candidates: Sequence[Settings], limits: Limits | None
    ) -> None:
        self.limits, self.timed_out = limits, False
        self.search, self.role, self.tracker, self.finished = search, role, search.tracker, False
        self.best, self.running, self.reason = candidates[0], 0, ""
        name, tags = f"tuning {role}", {Tag.KIND: "control-trial", Tag.ROLE: role}
        plan = partial(self.tracker.plan, name, search.datasets[TUNING], tags=tags)
        distinct = {(run := plan(each.in_effect())).key: (run, each) for each in candidates}
        tried = list(distinct.values())[: search.options.control_trials]
        self.tried = tried if len(tried) > 1 else []  # one alone needs no trial
        self.waiting = [pair for pair in self.tried if pair[0].key not in self.tracker.finished]

    def next_task(self) -> RecordedTask | None:
        if self.waiting and self.limits and self.search.clock() < self.limits.cutoff:
            planned, settings = self.waiting.pop(0)
            self.running += 1
            job = Job(TUNING, settings.model_dump(), self.search.standing.seeds, limits=self.limits)
            return RecordedTask(self.search, job, [self.tracker.start(planned)], self._ended)
        self.finished = not self.running
        if self.finished and self.tried:
            done, gain = self.tracker.finished, self.search.standing.gain
            scored = [(done[run.key], each) for run, each in self.tried if run.key in done]
            if not scored and self.reason:
                raise TrainingError(f"Every trial of the {self.role} control failed: {self.reason}")
            if scored:
                self.best = max(scored, key=lambda pair: gain(pair[0].metrics["validation"]))[1]
        return None

    def _ended(self, failure: Failure | None) -> None:
        self.running -= 1
        if failure and failure.out_of_time:
            self.timed_out = True
        elif failure:
            self.reason = failure.reason

    @property
    def tuned(self) -> bool:
        """Whether time let it try every candidate."""
        return not (self.waiting or self.timed_out)
