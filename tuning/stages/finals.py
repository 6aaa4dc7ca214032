"""Final runs: a chosen configuration on several seeds, scored on the test items. They resume."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from statistics import mean

import numpy as np

from ...analysis import Findings
from ...boosting import Settings
from ...boosting.constant import constant_outputs
from ...boosting.learners import kind_of
from ...data.errors import TrainingError, listing
from ...store.launch import Result
from ...store.records import Fit, Tag
from ...store.runs import Run
from ..execution.jobs import Failure, Job, Limits
from ..progress import Progress
from ..publishing import has_model, publish
from .flow import FINAL, Context
from .recording import RecordedTask, complete


@dataclass(frozen=True, eq=False)
class Entry:
    """One training that fills one or more roles. A role with fewer rounds takes a prefix."""

    dataset: str
    roles: Mapping[str, Settings]
    family: str = ""
    keep_model: bool = False  # its first seed becomes the folder's model
    optional: bool = False  # if it cannot be trained it is left out, and the rest go on
    sweep: tuple[float, ...] = ()
    seconds: float = 0.0  # that a seed is expected to take


class Finals:
    """A launch's final runs. A seed that fails is replaced, at most `spare` times an entry."""

    def __init__(self, context: Context, seeds: range, spare: int = 3) -> None:
        self.context, self.seeds, self.spare = context, seeds, spare
        self.runs: dict[tuple[str, str, str], list[Run]] = {}  # by dataset, family and role
        self.failed_seeds: list[str] = []
        self.entries, self._done, self._trained = 1, 0, 0
        self.started: float | None = None
        self.limits, self.end = Limits(), math.inf  # no seed starts that would end after that
        self.roles: list[str] = []
        self.untuned = False

    def count(self, entry: Entry, planned: Mapping[str, Run], *, trained: bool) -> None:
        for role, each in planned.items():
            run = self.context.tracker.finished[each.key]
            self.runs.setdefault((entry.dataset, entry.family, role), []).append(run)
        self._done, self._trained = self._done + 1, self._trained + trained
        total, spent = self.entries * len(self.seeds), self.context.clock() - (self.started or 0)
        left = spent / self._trained * (total - self._done) if self._trained else None
        left = left and min(left, max(self.end - self.context.clock(), 0))
        self.context.listener(Progress("final", self._done, total, seconds_left=left))

    def level(self) -> str:
        """Leave every role the same seeds or none, and say what time has left missing."""
        found = {role: self.runs.pop((FINAL, "", role), []) for role in self.roles}
        seeds = min((len(runs) for runs in found.values() if runs), default=0)
        for role, runs in found.items():
            if runs:
                self.runs[FINAL, "", role] = sorted(runs, key=lambda r: int(r.params["seed"]))[
                    :seeds
                ]
        left_out = [role for role in found if (FINAL, "", role) not in self.runs]
        missing = {
            f"{len(self.seeds) - seeds} of the {len(self.seeds)} seeds": seeds < len(self.seeds),
            f"any seed of {listing(left_out)}": seeds and left_out,
            "the tuning of the controls": seeds and self.untuned,
        }
        return ", nor for ".join(text for text, holds in missing.items() if holds)

    def add_constant(self, name: str) -> None:
        """Log the best constant prediction."""
        dataset, fits = self.context.datasets[name], []
        for fold, split in enumerate(dataset.splits):
            rows = len(split.validation) + len(split.test)
            outputs = np.tile(constant_outputs(dataset, split.train), (rows, 1))
            fits.append(Fit(0, fold, split, outputs))
        self.add_untrained(name, "constant", fits, {}, 0.0)

    def add_untrained(
        self, name: str, role: str, fits: list[Fit], params: Mapping[str, object], seconds: float
    ) -> None:
        """Log outputs that need no more training, and no seeds."""
        dataset, tracker = self.context.datasets[name], self.context.tracker
        planned = tracker.plan(role, dataset, params, {Tag.KIND: "final", Tag.ROLE: role})
        if planned.key not in tracker.finished:
            scores = [fit.validation_score(dataset) for fit in fits]
            metrics = {"validation": float(np.mean(scores)), "seconds": seconds}
            tracker.log_round(run := tracker.start(planned), 1, metrics, more=False)
            complete(tracker, run, dataset, fits, {})
        self.runs[name, "", role] = [tracker.finished[planned.key]]

    def values(self, role: str, metric: str = "test") -> list[float]:
        return [run.metrics.get(metric, 0.0) for run in self.runs[FINAL, "", role]]

    def scores(self, role: str) -> dict[str, float]:
        return {part: mean(self.values(role, part)) for part in ("validation", "test")}

    def publish(self, scores: dict[str, float], result: Result | None, report: bool) -> Findings:
        """Make these runs the study's result."""
        runs = {run for runs in self.runs.values() for run in runs}
        dataset, hurried = self.context.datasets.get(FINAL), self.end < math.inf or not self.seeds
        return publish(self.context.launch, runs, scores, result, report, dataset, hurried=hurried)


class Seeds:
    """The stage that trains one entry on each final seed that it is not yet stored for."""

    def __init__(self, finals: Finals, entry: Entry) -> None:
        self.finals, self.context, self.entry, self.finished = finals, finals.context, entry, False
        self.dataset = self.context.datasets[entry.dataset]
        self.done = self.running = 0
        self.failures: list[Failure] = []
        self.seconds, self.timed_out = entry.seconds, False
        finals.roles += entry.roles

    def next_task(self) -> RecordedTask | None:
        finals, entry, tracker = self.finals, self.entry, self.context.tracker
        launch, longest = self.context.launch, max(entry.roles.values(), key=lambda s: s.rounds)
        finals.started = finals.started or self.context.clock()
        if hopeless := len(self.failures) > finals.spare:
            self._give_up()
        while not (hopeless or self.timed_out) and self.done + self.running < len(finals.seeds):
            seed = finals.seeds.start + self.done + self.running + len(self.failures)
            first = self.done + self.running == 0 or bool(self.failures)
            keep = entry.keep_model and first and not has_model(launch, longest, self.dataset)
            planned = {role: self._plan(role, seed) for role in entry.roles}
            new = [run for run in planned.values() if run.key not in tracker.finished]
            if keep or new:
                if (now := self.context.clock()) + self.seconds > finals.end:
                    break
                self.running += 1
                how = (seed,), (), keep, finals.limits, entry.sweep
                job, runs = Job(entry.dataset, longest.model_dump(), *how), map(tracker.start, new)
                ended = partial(self._ended, seed, now, planned)
                return RecordedTask(self.context, job, list(runs), ended)
            self.done += 1
            finals.count(entry, planned, trained=False)
        self.finished = not self.running
        return None

    def _plan(self, role: str, seed: int) -> Run:
        tags = {Tag.KIND: "final", Tag.ROLE: role, Tag.FAMILY: self.entry.family}
        tags[Tag.LEARNER] = kind_of(self.entry.roles[role].architecture).name
        if self.entry.sweep:
            tags[Tag.SWEEP] = " ".join(map(str, sorted(set(self.entry.sweep))))
        params = {**self.entry.roles[role].in_effect(), "seed": seed}
        place = f"{self.dataset.name} {self.entry.family} " if self.entry.family else ""
        return self.context.tracker.plan(f"{place}{role}, seed {seed}", self.dataset, params, tags)

    def _ended(
        self, seed: int, began: float, planned: Mapping[str, Run], failure: Failure | None
    ) -> None:
        self.running -= 1
        if failure is None:
            self.done, self.seconds = self.done + 1, self.context.clock() - began
            self.finals.count(self.entry, planned, trained=True)
            return
        if failure.out_of_time:
            self.timed_out = True
            return
        self.failures.append(failure)
        note = f"{' and '.join(self.entry.roles)}, seed {seed}: {failure.reason}"
        self.finals.failed_seeds.append(note)
        if len(self.failures) <= self.finals.spare:
            self.context.listener(Progress("final", note=f"Another seed replaces {note}"))

    def _give_up(self) -> None:
        entry = self.entry
        name = " ".join(filter(None, [entry.family, next(iter(entry.roles))]))
        message = f"Training the {name} failed: {self.failures[-1].reason}"
        if not entry.optional:
            raise TrainingError(message)
        if not self.running:
            for role in entry.roles:
                self.finals.runs.pop((entry.dataset, entry.family, role), None)
            self.context.listener(Progress("final", note=f"Left out on {entry.dataset}: {message}"))
