"""One trial, from its draw to its record in both stores."""

from dataclasses import replace
from typing import TYPE_CHECKING

import optuna
from optuna.trial import TrialState

from ..store.records import PREDICTIONS, Tag
from .jobs import Failure, Job, Report
from .study import tell, trial_key
from .tracker import predictions

if TYPE_CHECKING:
    from .trials import Trials

MATERIAL = "search"
PREFIX_PREDICTIONS = "prefix-predictions.parquet"


class Trial:
    """A trial that would take the lead is first confirmed on more seeds, and scores their mean.

    So the study's best trial is never one that a single seed was lucky with.
    """

    def __init__(self, trials: "Trials", trial: optuna.Trial) -> None:
        self.trials, self.trial, self.tracker = trials, trial, trials.tracker
        self.settings = trials.space.draw(trial._suggest).for_dataset(trials.material.dataset)
        self.run = trials.start_run(trial.number, self.settings, trial_key(trial.number))
        settings = self.settings.model_dump()
        for name, value in {"settings": settings, **trials.links(self.run.run_id)}.items():
            trial.set_user_attr(name, value)
        self.job = Job(
            MATERIAL, settings, trials.seeds, trials.confirming_seeds, deadline=trials.deadline
        )
        self.latest: Report | None = None
        self.best_prefix: Report | None = None

    def on_report(self, report: Report) -> bool:
        if report.confirmed:
            self._finish_confirmed(report.confirmed)
            return False
        if self.latest and report.rounds <= self.latest.rounds:
            return True  # a retried job is catching up
        self.latest = report
        if self.trials.single_objective:
            self.trial.report(report.metrics["validation"], report.rounds)
        self._consider_as_prefix(report)
        ending = self._ending(report)
        self.tracker.log_round(self.run, report, more=ending is None)
        if ending:
            self._finish(report, *ending)
        return ending is None

    def on_failure(self, failure: Failure) -> None:
        if failure.out_of_time and self.latest:
            ending = "pruned", f"The time ran out in round {self.latest.rounds + 1}."
            whole = self.latest.rounds == self.settings.rounds
            self._finish(self.latest, *(self._unconfirmed_ending() if whole else ending))
            return
        self.tracker.fail(self.run, failure)
        self.trial.set_user_attr("outcome", self.run.tags[Tag.OUTCOME])
        self.trial.set_user_attr("reason", failure.reason)
        self.trials.ended(self.trials.study.tell(self.trial, state=TrialState.FAIL), failure)

    def _ending(self, report: Report) -> tuple[str, str] | None:
        """The outcome and its reason, or None if the trial should go on."""
        trials, more_seeds = self.trials, len(self.job.confirming_seeds)
        if report.rounds < self.settings.rounds:
            if trials.out_of_time:
                return "pruned", f"The time ran out after round {report.rounds}."
            if trials.single_objective and self.trial.should_prune():
                return "pruned", f"It was behind other trials after round {report.rounds}."
            return None
        if not (more_seeds and (self.best_prefix or trials.beats_best(_score(report)))):
            return "complete", "It ran all its rounds."
        needed = report.metrics["seconds"] * more_seeds / len(self.job.seeds)
        return None if needed < trials.seconds_left else self._unconfirmed_ending()

    def _unconfirmed_ending(self) -> tuple[str, str]:
        outcome = "pruned" if self.trials.has_confirmed else "complete"
        return outcome, "It ran all its rounds, but no time was left to confirm it."

    def _consider_as_prefix(self, report: Report) -> None:
        trials, score = self.trials, _score(report)
        shorter = report.rounds < self.settings.rounds
        eligible = (
            shorter and trials.single_objective and trials.space.holds("rounds", report.rounds)
        )
        leads = not self.best_prefix or trials.gain(score) > trials.gain(_score(self.best_prefix))
        if eligible and leads and trials.beats_best(score):
            self.best_prefix, trials.has_prefix = report, True

    def _finish_confirmed(self, reports: list[Report]) -> None:
        seeds = self.job.seeds + self.job.confirming_seeds
        self.job, self.best_prefix = replace(self.job, seeds=seeds, confirming_seeds=()), None
        for report in reports:
            self._consider_as_prefix(report)
        self.trial.set_user_attr("confirmed", len(seeds))
        self.trials.has_confirmed = True
        self._finish(reports[-1], "complete", f"It ran all its rounds, on {len(seeds)} seeds.")

    def _finish(self, report: Report, outcome: str, reason: str) -> None:
        trials = self.trials
        artifacts = predictions(self.job, trials.material, report)
        outranked = self.job.confirming_seeds and trials.has_confirmed
        if (prefix := self.best_prefix) and not outranked:
            self.trial.set_user_attr("best_prefix", prefix.rounds)
            self.trial.set_user_attr("prefix_score", _score(prefix))
            artifacts[PREFIX_PREDICTIONS] = predictions(self.job, trials.material, prefix)[
                PREDICTIONS
            ]
        tags = {**report.tags, Tag.OUTCOME: outcome, Tag.REASON: reason}
        revised = {} if report is self.latest else {"validation": _score(report)}
        record = self.tracker.finish(self.run, artifacts, tags, revised)
        trials.ended(tell(trials.study, self.trial.number, record))


def _score(report: Report) -> float:
    return report.metrics["validation"]
