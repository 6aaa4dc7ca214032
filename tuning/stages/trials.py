"""The search stage: asks Optuna for trials, and acts on what the policy says of them."""

import math

from ...data.errors import TrainingError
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
        if policy.room(standing, self.budget.left()):
            standing.running += 1
            return Trial(self.search, self.budget, self._ended)
        if not standing.running:
            self.store.seconds, self.finished = self.budget.spent(), True
            self._announce()
        return None

    def _ended(self, trial: TrialRecord, failure: Failure | None = None) -> None:
        self.standing.running -= 1
        policy.count(self.standing, trial)
        if trial.finished:
            self.search.pool.trim(self.search.winner().number)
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
        left = max(self.budget.left(), 0) if standing.has_model else math.inf
        if standing.wanted and (new := standing.done - self._done_before):
            pace = (self.budget.spent() - self._spent_before) / new
            left = min(left, max(standing.wanted - standing.done, 0) * pace)
        counts = standing.done, standing.wanted, standing.best
        self.search.listener(Progress("search", *counts, left if left < math.inf else None))
