"""The search stage: asks Optuna for trials, and records how each one goes."""

import time
from collections import Counter

import optuna
from optuna.trial import FrozenTrial, TrialState

from ..analysis.records import PREDICTIONS, Tag
from ..boosting import Settings
from ..data import METRICS
from ..data.errors import TrainingError
from .jobs import Failure, Listener, Material, Plan, Progress, Report
from .options import SearchOptions
from .space import Space
from .study import STATES, trial_key
from .tracker import OpenRun, Record, Tracker
from .traits import Traits
from .trial import PREFIX_PREDICTIONS, Trial
from .ui import run_link, trial_link

_DEFAULT_TRIALS = 30
_FAILURES_AT_START, _FAILURES_IN_A_ROW = 4, 10
_CONFIRM_SEEDS = 2
_SLACK = 1.2  # on an estimated time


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
        self.has_confirmed = any("confirmed" in trial.user_attrs for trial in self._finished())
        self.done = self._done_at_start = len(self._finished())
        self.best = max((t.values[0] for t in self.complete()), key=self.gain, default=None)
        self.has_prefix = any("best_prefix" in trial.user_attrs for trial in self._finished())
        self.running, self.failures_in_a_row = 0, 0
        self._spent_before: float = study.user_attrs.get("search_seconds", 0.0)
        self._started = self._clock_saved = time.time()

    @property
    def deadline(self) -> float | None:
        """When `time` runs out, counting earlier launches. It waits for something to ship."""
        if self.options.time is None or (self.best is None and not self.has_prefix):
            return None
        return self._started + self.options.time - self._spent_before

    @property
    def seconds_left(self) -> float:
        spent = self._spent_before + time.time() - self._started
        return (self.options.time or float("inf")) - spent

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
        scored = [trial for trial in self._finished() if 1 in trial.intermediate_values]
        scored.sort(key=lambda trial: -self.gain(trial.intermediate_values[1]))
        return [Settings.of(trial.user_attrs["settings"]) for trial in scored]

    def plan(self) -> Plan:
        self._started = time.time()
        self.announce()
        while (room := self._room()) or self.running:
            if not room:
                yield None
            elif not (room == 1 and not self._queued() and self._promote_prefix()):
                self._lengthen_leader()
                self.running += 1
                yield Trial(self, self.study.ask())
        if self.wanted is None or self.done < self.wanted or self.best is None:
            self._promote_prefix()
        self._save_clock()
        if self.best is None:
            raise TrainingError("No trial ran all its rounds. Allow more --trials or --time.")
        self.announce()

    def ended(self, trial: FrozenTrial, failure: Failure | None = None) -> None:
        self.running -= 1
        if trial.state in STATES.values():
            self._count(trial)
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
        usual = once and self.wanted is None and Traits.of(self.material.dataset).small_validation
        return _CONFIRM_SEEDS if usual else 0

    def _finished(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=list(STATES.values()))

    def _queued(self) -> bool:
        """Whether a starting point or an interrupted trial still waits for its turn."""
        return bool(self.study.get_trials(deepcopy=False, states=[TrialState.WAITING]))

    def _room(self) -> float:
        """How many more trials may start."""
        if self.out_of_time:
            return 0
        return (
            float("inf") if self.wanted is None else max(self.wanted - self.done - self.running, 0)
        )

    def _count(self, trial: FrozenTrial) -> None:
        self.done, self.failures_in_a_row = self.done + 1, 0
        if trial.state == TrialState.COMPLETE and self.beats_best(trial.values[0]):
            self.best = trial.values[0]

    def beats_best(self, score: float) -> bool:
        return self.best is None or self.gain(score) > self.gain(self.best)

    def _save_clock(self) -> None:
        self._clock_saved = time.time()
        self.study.set_user_attr("search_seconds", self._spent_before + time.time() - self._started)

    def _lengthen_leader(self) -> None:
        """Late in a timed search, more rounds of the leader are a better bet than a new learner."""
        limit = self.options.time
        if self.wanted or self.best is None or not limit or self.seconds_left > limit / 2:
            return
        leader = self.winner()
        if "rounds" not in leader.params or not self.single_objective or self._queued():
            return
        trained = self.tracker.finished.get(trial_key(leader.number))
        tried = (each.user_attrs.get("lengthens") for each in self.study.get_trials(deepcopy=False))
        if trained is None or leader.number in tried or "lengthens" in leader.user_attrs:
            return
        rounds, repeats = leader.params["rounds"], 1 + len(self.confirming_seeds) / len(self.seeds)
        affordable = int(
            rounds * self.seconds_left / (_SLACK * repeats * trained.metrics["seconds"])
        )
        longer = self.space.most("rounds", affordable)
        if longer is not None and longer > rounds:
            self.study.enqueue_trial(
                leader.params | {"rounds": longer}, {"lengthens": leader.number}
            )

    def _promote_prefix(self) -> bool:
        """If a shorter ensemble beat every whole one, give it the last place as a trial."""
        prefixes = [
            (trial.user_attrs.get("prefix_score", trial.intermediate_values[rounds]), trial, rounds)
            for trial in self._finished()
            if (rounds := trial.user_attrs.get("best_prefix"))
        ]
        if not prefixes:
            return False
        score, source, rounds = max(prefixes, key=lambda each: self.gain(each[0]))
        if not self.beats_best(score):
            return False
        settings = Settings.of(source.user_attrs["settings"]).but(rounds=rounds)
        key = f"prefix-{source.number}"
        record = self.tracker.finished.get(key) or self._log_prefix(key, source, settings, score)
        trial = optuna.create_trial(
            value=score,
            params={**source.params, "rounds": rounds},
            distributions=source.distributions,
            intermediate_values={
                k: v for k, v in source.intermediate_values.items() if k <= rounds
            },
            user_attrs={
                "settings": settings.model_dump(),
                "prefix_of": source.number,
                **self.links(record.run_id),
            },
        )
        self.study.add_trial(trial)
        number = self.study.get_trials(deepcopy=False)[-1].number
        self.tracker.client.set_tag(record.run_id, Tag.TRIAL, str(number))
        self._count(trial)
        return True

    def _log_prefix(
        self, key: str, source: FrozenTrial, settings: Settings, score: float
    ) -> Record:
        source_run = source.user_attrs["mlflow_run_id"]
        number = len(self.study.get_trials(deepcopy=False))
        run = self.start_run(number, settings, key)
        curves = {
            name: {
                m.step: m.value for m in self.tracker.client.get_metric_history(source_run, name)
            }
            for name in self.tracker.finished[trial_key(source.number)].metrics
        }
        curves["validation"][settings.rounds] = score
        for rounds in range(1, settings.rounds + 1):
            metrics = {name: curve[rounds] for name, curve in curves.items()}
            self.tracker.log_round(run, Report(rounds, metrics, []), more=False)
        content = self.tracker.artifact(source_run, PREFIX_PREDICTIONS)
        reason = (
            f"The first {settings.rounds} rounds of trial {source.number} beat every whole trial."
        )
        return self.tracker.finish(
            run, {PREDICTIONS: content}, {Tag.OUTCOME: "complete", Tag.REASON: reason}
        )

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
