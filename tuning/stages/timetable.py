"""How `time` is shared out. Every cost here was measured in this search, on these workers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..execution.jobs import Clock

# Shares of the whole time: the most for one learner, for one trial, and for the refit.
_LEARNER, _TRIAL, _REFIT = 1 / 6, 1 / 4, 0.35
_ALL_SEEDS, _SOME_SEEDS = 1 / 3, 0.1
_GRACE = 0.04  # for a job to end by itself, before it is abandoned
_RELIANCE = 0.03  # for finding the columns that the model relies on
_SLACK = 1.15  # on an estimate
# Stopping the workers and writing the report, against importing and starting them.
_CLOSING_OVER_OPENING = 0.5


@dataclass(frozen=True)
class Costs:
    """Seconds of one worker."""

    refits: Sequence[float] = ()  # for each member of the blend, heaviest first
    seed: float = 0.0  # of the winner and all its controls
    tuning: float = 0.0  # of all the controls
    trees: float = 0.0  # one seed of the control that says most about the blend


def refit_seconds(refits: Sequence[float], workers: int, limit: float) -> float:
    """The time to keep for as many of the heaviest members as fit in its share."""
    total = longest = 0.0
    for cost in (_SLACK * each for each in refits):
        if max((total + cost) / workers, cost) <= _REFIT * limit:
            total, longest = total + cost, max(longest, cost)
    # The last to start may end half its length after the others.
    return max(total / workers + longest / 2 * (1 - 1 / workers), longest)


def all_seeds_seconds(costs: Costs, seeds: int, workers: int) -> float:
    return (seeds * costs.seed + costs.tuning) / workers


def seeds_seconds(costs: Costs, seeds: int, workers: int, limit: float, *, asked: bool) -> float:
    """The time to keep for the final seeds: for all if they fit, and otherwise little."""
    whole = _SLACK * all_seeds_seconds(costs, seeds, workers)
    if asked or whole <= _ALL_SEEDS * limit:
        return min(whole, _ALL_SEEDS * limit) if seeds else 0.0
    if _SLACK * costs.seed / workers <= (little := _SOME_SEEDS * limit):
        return little
    return _SLACK * costs.trees if costs.trees <= little else 0.0


@dataclass
class Stopwatch:
    """Adds up the time that is spent inside its blocks."""

    clock: Clock
    seconds: float = 0.0

    def __enter__(self) -> None:
        self.seconds -= self.clock()

    def __exit__(self, *_: object) -> None:
        self.seconds += self.clock()


@dataclass
class Timetable:
    """The clock of a search, over all its launches. Without a limit, every end is infinite."""

    limit: float
    origin: float  # when the search would have begun, had it all been one launch
    clock: Clock
    workers: Callable[[], int]
    growth: float = 1.0  # a refit's time over its trial's, if there is to be one
    kept_for_later: float = 0.0  # for the refit and the final seeds
    closing: dict[str, float] = field(default_factory=dict)  # seconds, by what they are for

    @property
    def end(self) -> float:
        """When all training must have ended."""
        return self.origin + self.limit - sum(self.closing.values())

    @property
    def trials_end(self) -> float:
        return self.end - self.kept_for_later

    @property
    def trial_seconds(self) -> float:
        return _TRIAL * self.limit / self.growth

    def learner_seconds(self, fits: int = 1) -> float:
        return min(_LEARNER * self.limit, self.trial_seconds / fits)

    def cutoff(self, deadline: float) -> float:
        return deadline + _GRACE * self.limit

    def opened(self, seconds: float) -> None:
        """Start-up took so long, reading aside, which tells how fast this machine is."""
        self.closing["report"] = _CLOSING_OVER_OPENING * seconds
        if self.binds:
            self.closing["reliance"] = _RELIANCE * self.limit

    def spent(self) -> float:
        return self.clock() - self.origin

    @property
    def binds(self) -> bool:
        return self.limit < math.inf
