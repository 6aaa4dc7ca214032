"""The search stage: asks Optuna for trials, and acts on what the policy says of them."""

import math

from ...data.errors import TrainingError
from ...store.trials import TrialRecord
from ..execution.jobs import Failure
from ..progress import Progress
from . import policy
from .costs import plan_ahead
from .trial import Search, Trial


class Trials:
    def __init__(self, search: Search) -> None:
        self.search, self.standing, self.store = search, search.standing, search.store
        for trial in self.store.records():
            policy.count(self.standing, trial)
        self.finished, self._done_before, self._began = False, self.standing.done, search.clock()
        self.timetable = search.timetable
        plan_ahead(search)
        self._announce()

    def next_task(self) -> Trial | None:
        standing, left = self.standing, self.timetable.trials_end - self.search.clock()
        if policy.room(standing, left, self.search.pool.round_seconds):
            standing.running += 1
            return Trial(self.search, self._ended)
        if not standing.running:
            self.finished = True
            self.search.interim.save()
            self._announce()
        return None

    def _ended(self, trial: TrialRecord, failure: Failure | None = None) -> None:
        self.standing.running -= 1
        policy.count(self.standing, trial)
        if trial.finished and self.standing.best is not None:
            self._keep_models()
        if failure and not failure.out_of_time:
            self.standing.failures_in_a_row += 1
            if policy.fails_too_often(self.standing):
                raise TrainingError(
                    f"{self.standing.failures_in_a_row} trials in a row failed, so the search has "
                    f"stopped. The last, trial {trial.number}: {failure.reason}"
                )
            note = f"Trial {trial.number} failed: {failure.reason}"
            self.search.listener(Progress("search", note=note))
        self._announce()

    def _keep_models(self) -> None:
        pool, winner = self.search.pool, self.search.winner().number
        pool.trim(winner)
        plan_ahead(self.search)
        if winner in pool.trials:
            self.search.interim.offer(lambda: pool.model(pool.weights(winner), refitted=False))

    def _announce(self) -> None:
        standing = self.standing
        left = max(self.timetable.limit - self.timetable.spent(), 0)
        if standing.wanted and (new := standing.done - self._done_before):
            pace = (self.search.clock() - self._began) / new
            left = min(left, max(standing.wanted - standing.done, 0) * pace)
        counts = standing.done, standing.wanted, standing.best
        self.search.listener(Progress("search", *counts, left if left < math.inf else None))
