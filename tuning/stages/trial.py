"""One trial, from its draw to its record in both stores."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ...boosting import Settings
from ...store.keys import trial_key
from ...store.records import PREDICTIONS, PREFIX_PREDICTIONS, Tag
from ...store.runs import Run
from ...store.trials import TrialRecord, TrialStore
from ..execution.jobs import Failure, Job, Report
from ..internals import suggest
from ..options import SearchOptions
from ..space.space import Space
from . import policy
from .flow import TUNING, Budget, Context
from .recording import fail, predictions


@dataclass(frozen=True)
class Search(Context):
    """What the stages of one search share."""

    store: TrialStore
    space: Space
    options: SearchOptions
    standing: policy.Standing

    def winner(self) -> TrialRecord:
        return self.store.front()[-1]

    def run_of(self, trial: TrialRecord) -> Run | None:
        """None if it was purged from MLflow."""
        key = trial_key(trial.number) if trial.prefix_of is None else f"prefix-{trial.prefix_of}"
        return self.tracker.finished.get(key)

    def start_run(self, number: int, settings: Settings, key: str) -> Run:
        name = f"trial {number:03}: {settings.architecture}, {settings.booster} x{settings.rounds}"
        link = f"[Optuna trial {number}]({self.store.link(number)})"
        tags = {Tag.KIND: "trial", Tag.KEY: key, Tag.TRIAL: str(number), Tag.NOTE: link}
        planned = self.tracker.plan(name, self.datasets[TUNING], settings.in_effect(), tags)
        return self.tracker.start(planned)

    def attributes(self, settings: Settings, run: Run) -> dict[str, object]:
        link = self.tracker.link(run)
        return {"settings": settings.model_dump(), "mlflow_run_id": run.id, "mlflow_url": link}


class Trial:
    """A trial that would take the lead is first confirmed on more seeds, and scores their mean.

    So the study's best trial is never one that a single seed was lucky with.
    """

    def __init__(self, search: Search, budget: Budget, ended: Callable[..., None]) -> None:
        self.search, self.budget, self.ended, self.standing = search, budget, ended, search.standing
        self.tracker, self.store, self.trial = search.tracker, search.store, search.store.ask()
        self.number, self.dataset = self.trial.number, search.datasets[TUNING]
        settings = search.space.draw(partial(suggest, self.trial)).for_dataset(self.dataset)
        self.rounds, self.single_objective = settings.rounds, search.options.objective == "score"
        self.run = search.start_run(self.number, settings, trial_key(self.number))
        self.store.note(self.number, **search.attributes(settings, self.run))
        seeds = self.standing.seeds, self.standing.confirming_seeds
        deadline = budget.deadline if policy.time_binds(self.standing) else math.inf
        self.job = Job(TUNING, settings.model_dump(), *seeds, deadline=deadline)
        self.latest: Report | None = None
        self.best_prefix: Report | None = None

    def on_report(self, report: Report) -> bool:
        if report.confirmed:
            self._finish_confirmed(report.confirmed)
            return False
        if self.latest and report.rounds <= self.latest.rounds:
            return True  # a retried job is catching up
        self.latest = report
        if self.single_objective:
            self.trial.report(report.score, report.rounds)
        self._consider_as_prefix(report)
        ending = self._ending(report)
        self.tracker.log_round(self.run, report.rounds, report.metrics, more=ending is None)
        if ending:
            self._finish(report, *ending)
        return ending is None

    def on_failure(self, failure: Failure) -> None:
        if not (failure.out_of_time and self.latest):
            fail(self.tracker, self.run, failure)
            self.store.note(self.number, outcome=self.run.tags[Tag.OUTCOME], reason=failure.reason)
            self.ended(self.store.tell(self.number, None), failure)
        elif (rounds := self.latest.rounds) < self.rounds:
            self._finish(self.latest, "pruned", f"The time ran out in round {rounds + 1}.")
        else:
            self._finish(self.latest, *policy.unconfirmed_ending(self.standing))

    def _ending(self, report: Report) -> tuple[str, str] | None:
        """The outcome and its reason, or None if the trial should go on."""
        standing, left = self.standing, self.budget.left()
        if report.rounds < self.rounds:
            if left <= 0 and policy.time_binds(standing):
                return "pruned", f"The time ran out after round {report.rounds}."
            if self.single_objective and self.trial.should_prune():
                return "pruned", f"It was behind other trials after round {report.rounds}."
            return None
        leading = self.best_prefix or policy.leads(standing, report.score)
        if not (leading and standing.confirming_seeds):
            return "complete", "It ran all its rounds."
        in_time = policy.can_confirm(standing, report.metrics["seconds"], left)
        return None if in_time else policy.unconfirmed_ending(standing)

    def _consider_as_prefix(self, report: Report) -> None:
        standing, gain = self.standing, self.standing.gain
        shorter = report.rounds < self.rounds and self.search.space.holds("rounds", report.rounds)
        best = not self.best_prefix or gain(report.score) > gain(self.best_prefix.score)
        if shorter and self.single_objective and best and policy.leads(standing, report.score):
            self.best_prefix, standing.has_prefix = report, True

    def _finish_confirmed(self, reports: list[Report]) -> None:
        seeds = self.job.seeds + self.job.confirming_seeds
        self.job, self.best_prefix = replace(self.job, seeds=seeds, confirming_seeds=()), None
        for report in reports:
            self._consider_as_prefix(report)
        self.store.note(self.number, confirmed=len(seeds))
        self.tracker.add_metrics(self.run, {"validation": reports[-1].score})
        self._finish(reports[-1], "complete", f"It ran all its rounds, on {len(seeds)} seeds.")

    def _finish(self, report: Report, outcome: str, reason: str) -> None:
        files = {PREDICTIONS: predictions(self.job, self.dataset, report)}
        outranked = self.job.confirming_seeds and self.standing.has_confirmed
        if (prefix := self.best_prefix) and not outranked:
            self.store.note(self.number, best_prefix=prefix.rounds, prefix_score=prefix.score)
            files[PREFIX_PREDICTIONS] = predictions(self.job, self.dataset, prefix)
        self.tracker.end(self.run, outcome, {**report.tags, Tag.REASON: reason}, files)
        self.ended(self.store.tell(self.number, self.run))
