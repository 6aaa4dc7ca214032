"""The search stage: asks Optuna for trials, and acts on what the policy says of them."""

import math

from ...boosting import ResolvedSettings
from ...data.errors import TrainingError
from ...store.records import PREDICTIONS, PREFIX_PREDICTIONS, Tag
from ...store.runs import Run
from ...store.trials import TrialRecord
from ..execution.jobs import Failure
from ..progress import Progress
from . import policy
from .flow import Budget
from .trial import Search, Trial

_SAVE_TIME_SECONDS = 2


class Trials:
    """Its time runs from when it is made."""

    def __init__(self, search: Search) -> None:
        self.search, self.standing, self.store = search, search.standing, search.store
        for trial in self.store.records():
            policy.count(self.standing, trial)
        self.finished, self._done_before = False, self.standing.done
        self._spent_before = self._spent_saved = self.store.seconds
        self.budget = Budget(search.options.time, self._spent_before, search.clock)
        self._announce()

    def next_task(self) -> Trial | None:
        standing = self.standing
        while room := policy.room(standing, self.budget.left()):
            if room > 1 or policy.queued(self.store.records()) or not self._promote_prefix():
                self._lengthen_leader()
                standing.running += 1
                return Trial(self.search, self.budget, self._ended)
        if not standing.running:
            if standing.done < (standing.wanted or math.inf) or standing.best is None:
                self._promote_prefix()
            self.store.seconds = self.budget.spent()
            if standing.best is None:
                raise TrainingError("No trial ran all its rounds. Allow more --trials or --time.")
            self.finished = True
            self._announce()
        return None

    def _ended(self, trial: TrialRecord, failure: Failure | None = None) -> None:
        self.standing.running -= 1
        policy.count(self.standing, trial)
        if failure and not failure.out_of_time:
            self.standing.failures_in_a_row += 1
            if policy.fails_too_often(self.standing):
                raise TrainingError(
                    f"{self.standing.failures_in_a_row} trials in a row failed, so the search has "
                    f"stopped. The last, trial {trial.number}: {failure.reason}"
                )
            note = f"Trial {trial.number} failed: {failure.reason}"
            self.search.listener(Progress("search", note=note))
        if self.budget.spent() - self._spent_saved > _SAVE_TIME_SECONDS:
            self.store.seconds = self._spent_saved = self.budget.spent()
        self._announce()

    def _announce(self) -> None:
        standing = self.standing
        left = max(self.budget.left(), 0) if policy.time_binds(standing) else math.inf
        if standing.wanted and (new := standing.done - self._done_before):
            pace = (self.budget.spent() - self._spent_before) / new
            left = min(left, max(standing.wanted - standing.done, 0) * pace)
        counts = standing.done, standing.wanted, standing.best
        self.search.listener(Progress("search", *counts, left if left < math.inf else None))

    def _lengthen_leader(self) -> None:
        search, standing, left = self.search, self.standing, self.budget.left()
        late = policy.is_late(standing, self.budget.limit, left)
        if late and search.options.objective == "score":
            run = search.run_of(leader := search.winner())
            if run and policy.may_lengthen(leader, self.store.records()):
                rounds = leader.params["rounds"]
                most = policy.affordable_rounds(standing, run.metrics["seconds"] / rounds, left)
                if (longer := search.space.most("rounds", most) or 0) > rounds:
                    self.store.enqueue(leader.params | {"rounds": longer}, lengthens=leader.number)

    def _promote_prefix(self) -> bool:
        """If a shorter ensemble beat every whole one, make it a trial, which needs no training."""
        search, tracker, trials = self.search, self.search.tracker, self.store.records()
        source = policy.leading_prefix(self.standing, [t for t in trials if search.run_of(t)])
        if source is None or (whole := search.run_of(source)) is None:
            return False
        settings = ResolvedSettings.of(source.settings).but(rounds=source.best_prefix)
        if (run := tracker.finished.get(key := f"prefix-{source.number}")) is None:
            self._log_prefix(run := search.start_run(len(trials), settings, key), source, whole)
        trial = self.store.add_prefix(source, search.attributes(settings, run))
        tracker.send(run, {Tag.TRIAL: str(trial.number)})
        policy.count(self.standing, trial)
        return True

    def _log_prefix(self, run: Run, source: TrialRecord, whole: Run) -> None:
        tracker, rounds = self.search.tracker, source.best_prefix
        curves = {name: tracker.curve(whole, name) for name in whole.metrics}
        curves["validation"][rounds] = source.best_prefix_score
        for step in range(1, rounds + 1):
            metrics = {name: curve[step] for name, curve in curves.items()}
            tracker.log_round(run, step, metrics, more=False)
        reason = f"The first {rounds} rounds of trial {source.number} beat every whole trial."
        files = {PREDICTIONS: tracker.read(whole, PREFIX_PREDICTIONS)}
        tracker.end(run, "complete", {Tag.REASON: reason}, files)
