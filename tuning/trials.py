"""The search stage: asks Optuna for trials, and records how each one goes."""

import time
from collections import Counter

import optuna
from optuna.trial import FrozenTrial, TrialState

from ..boosting import Settings
from ..data import METRICS
from ..data.errors import TrainingError
from ..store.records import Tag
from .jobs import Failure, Listener, Material, Plan, Progress
from .options import SearchOptions
from .resizing import lengthen_leader, promote_prefix
from .space import Space
from .study import STATES
from .tracker import OpenRun, Tracker
from .traits import Traits
from .trial import Trial
from .ui import run_link, trial_link

_DEFAULT_TRIALS = 30
_FAILURES_AT_START, _FAILURES_IN_A_ROW = 4, 10
_CONFIRM_SEEDS = 2


class Trials:
    def __init__(
        self,
        study: optuna.Study,
        tracker: Tracker,
        space: Space,
        material: Material,
        options: SearchOptions,
        listener: Listener,
    ) -> None:
        self.study, self.tracker, self.space, self.material = study, tracker, space, material
        self.options, self.listener = options, listener
        self.gain = METRICS[material.dataset.metric].gain
        self.wanted = options.trials or (None if options.time else _DEFAULT_TRIALS)
        self.seeds = tuple(range(options.seed, options.seed + options.trial_seeds))
        self.single_objective = len(study.directions) == 1
        first = self.seeds[-1] + 1
        self.confirming_seeds = tuple(range(first, first + self._confirm_seeds()))
        self.has_confirmed = any("confirmed" in trial.user_attrs for trial in self.finished())
        self.done = self._done_at_start = len(self.finished())
        self.best = max((t.values[0] for t in self.complete()), key=self.gain, default=None)
        self.has_prefix = any("best_prefix" in trial.user_attrs for trial in self.finished())
        self.running, self.failures_in_a_row = 0, 0
        self._spent_before: float = study.user_attrs.get("search_seconds", 0.0)
        self._started = self._clock_saved = time.time()

    @property
    def _origin(self) -> float:
        """When the search would have begun, had its launches followed each other without a gap."""
        return self._started - self._spent_before

    @property
    def deadline(self) -> float | None:
        """When `time` runs out. It waits for something to ship."""
        if self.options.time is None or (self.best is None and not self.has_prefix):
            return None
        return self._origin + self.options.time

    @property
    def seconds_left(self) -> float:
        return self._origin + (self.options.time or float("inf")) - time.time()

    @property
    def out_of_time(self) -> bool:
        return self.deadline is not None and time.time() >= self.deadline

    def complete(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])

    def winner(self) -> FrozenTrial:
        """The first trial with the best score, as `study.best_trial` is."""
        if self.single_objective:
            return self.study.best_trial
        return max(self.study.best_trials, key=lambda trial: self.gain(trial.values[0]))

    def counts(self) -> dict[str, int]:
        outcomes = Counter(
            trial.user_attrs.get("outcome", trial.state.name.lower())
            for trial in self.study.get_trials(deepcopy=False)
        )
        return {name: outcomes[name] for name in ("complete", "pruned", "failed", "interrupted")}

    def strongest_learners(self) -> list[Settings]:
        """The trials' settings, in order of how well their first learner did alone."""
        scored = [trial for trial in self.finished() if 1 in trial.intermediate_values]
        scored.sort(key=lambda trial: -self.gain(trial.intermediate_values[1]))
        return [Settings.of(trial.user_attrs["settings"]) for trial in scored]

    def plan(self) -> Plan:
        self._started = time.time()
        self.announce()
        while (room := self._room()) or self.running:
            if not room:
                yield None
            elif not (room == 1 and not self.queued() and promote_prefix(self)):
                lengthen_leader(self)
                self.running += 1
                yield Trial(self, self.study.ask())
        if self.wanted is None or self.done < self.wanted or self.best is None:
            promote_prefix(self)
        self._save_clock()
        if self.best is None:
            raise TrainingError("No trial ran all its rounds. Allow more --trials or --time.")
        self.announce()

    def ended(self, trial: FrozenTrial, failure: Failure | None = None) -> None:
        self.running -= 1
        if trial.state in STATES.values():
            self.count(trial)
        elif failure and not failure.out_of_time:
            self.failures_in_a_row += 1
            limit = _FAILURES_IN_A_ROW if self.done else _FAILURES_AT_START
            if self.failures_in_a_row >= limit:
                raise TrainingError(
                    f"{limit} trials in a row failed, so the search has stopped. "
                    f"The last, trial {trial.number}: {failure.reason}"
                )
            self.listener(Progress("search", note=f"Trial {trial.number} failed: {failure.reason}"))
        if time.time() - self._clock_saved > 2:
            self._save_clock()
        self.announce()

    def announce(self) -> None:
        left = [] if self.deadline is None else [max(self.deadline - time.time(), 0)]
        if self.wanted and (new := self.done - self._done_at_start):
            left.append(max(self.wanted - self.done, 0) * (time.time() - self._started) / new)
        self.listener(
            Progress("search", self.done, self.wanted, self.best, min(left, default=None))
        )

    def _confirm_seeds(self) -> int:
        """By default only where luck matters most, and where the search takes no longer for it."""
        options = self.options
        if not self.single_objective:
            return 0
        if options.confirm_seeds is not None:
            return options.confirm_seeds
        once = len(self.seeds) * len(self.material.splits) == 1
        usual = once and self.wanted is None and Traits(self.material.dataset).small_validation
        return _CONFIRM_SEEDS if usual else 0

    def finished(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=list(STATES.values()))

    def queued(self) -> bool:
        """Whether a starting point or an interrupted trial still waits for its turn."""
        return bool(self.study.get_trials(deepcopy=False, states=[TrialState.WAITING]))

    def _room(self) -> float:
        """How many more trials may start."""
        if self.out_of_time:
            return 0
        return (
            float("inf") if self.wanted is None else max(self.wanted - self.done - self.running, 0)
        )

    def count(self, trial: FrozenTrial) -> None:
        self.done, self.failures_in_a_row = self.done + 1, 0
        if trial.state == TrialState.COMPLETE and self.beats_best(trial.values[0]):
            self.best = trial.values[0]

    def beats_best(self, score: float) -> bool:
        return self.best is None or self.gain(score) > self.gain(self.best)

    def _save_clock(self) -> None:
        self._clock_saved = time.time()
        self.study.set_user_attr("search_seconds", time.time() - self._origin)

    def start_run(self, number: int, settings: Settings, key: str) -> OpenRun:
        name = f"trial {number:03}: {settings.architecture}, {settings.booster} x{settings.rounds}"
        link = trial_link(self.study._study_id, number)
        tags = {
            Tag.KIND: "trial",
            Tag.KEY: key,
            Tag.TRIAL: str(number),
            "mlflow.note.content": f"[Optuna trial {number}]({link})",
        }
        return self.tracker.start(name, self.material, settings.in_effect(), tags)

    def links(self, run_id: str) -> dict[str, str]:
        address = run_link(self.tracker.client.tracking_uri, self.tracker.experiment, run_id)
        return {"mlflow_run_id": run_id, "mlflow_url": address}
