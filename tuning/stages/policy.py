"""The decisions of a search, as plain functions. Nothing here trains, stores or reads a clock."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...store.trials import TrialRecord
from ..options import SearchOptions

_DEFAULT_TRIALS = 30
_CONFIRM_SEEDS = 2
_FAILURES_AT_START, _FAILURES_IN_A_ROW = 4, 10
_SLACK = 1.2  # on an estimated time


@dataclass
class Standing:
    """What a search is to do, and how far it has come."""

    gain: Callable[[float], float]  # gives a score the sign that makes more better
    wanted: int | None  # trials in all
    seeds: tuple[int, ...] = (0,)
    confirming_seeds: tuple[int, ...] = ()
    done: int = 0
    running: int = 0
    failures_in_a_row: int = 0
    best: float | None = None
    has_prefix: bool = False  # a shorter ensemble has taken the lead at some time
    has_confirmed: bool = False


def begin(options: SearchOptions, gain: Callable[[float], float], *, noisy: bool) -> Standing:
    """`noisy` says that one seed's validation score is much down to luck."""
    wanted = options.trials or (None if options.time else _DEFAULT_TRIALS)
    confirming = options.confirm_seeds
    if confirming is None:  # only where luck matters most, and the search takes no longer for it
        confirming = _CONFIRM_SEEDS if noisy and options.trial_seeds == 1 and not wanted else 0
    last = options.seed + options.trial_seeds
    more = tuple(range(last, last + confirming)) if options.objective == "score" else ()
    return Standing(gain, wanted, tuple(range(options.seed, last)), more)


def count(standing: Standing, trial: TrialRecord) -> None:
    if trial.finished:
        standing.done, standing.failures_in_a_row = standing.done + 1, 0
        standing.has_prefix |= bool(trial.best_prefix)
        standing.has_confirmed |= bool(trial.confirmed)
    if trial.outcome == "complete" and leads(standing, trial.values[0]):
        standing.best = trial.values[0]


def leads(standing: Standing, score: float) -> bool:
    return standing.best is None or standing.gain(score) > standing.gain(standing.best)


def time_binds(standing: Standing) -> bool:
    """The time limit waits until there is a model to save."""
    return standing.best is not None or standing.has_prefix


def room(standing: Standing, seconds_left: float) -> float:
    """How many more trials may start."""
    if seconds_left <= 0 and time_binds(standing):
        return 0
    return max((standing.wanted or math.inf) - standing.done - standing.running, 0)


def fails_too_often(standing: Standing) -> bool:
    limit = _FAILURES_IN_A_ROW if standing.done else _FAILURES_AT_START
    return standing.failures_in_a_row >= limit


def can_confirm(standing: Standing, seconds: float, seconds_left: float) -> bool:
    """Whether there is time for more seeds of a trial that took `seconds`."""
    return seconds * len(standing.confirming_seeds) / len(standing.seeds) < seconds_left


def unconfirmed_ending(standing: Standing) -> tuple[str, str]:
    outcome = "pruned" if standing.has_confirmed else "complete"
    return outcome, "It ran all its rounds, but no time was left to confirm it."


def leading_prefix(standing: Standing, trials: Sequence[TrialRecord]) -> TrialRecord | None:
    """The trial with a shorter ensemble that beats every whole one, if there is one."""
    sources = [trial for trial in trials if trial.finished and trial.best_prefix]
    best = max(sources, key=lambda trial: standing.gain(trial.best_prefix_score), default=None)
    return best if best and leads(standing, best.best_prefix_score) else None


def affordable_rounds(standing: Standing, seconds_a_round: float, seconds_left: float) -> int:
    repeats = 1 + len(standing.confirming_seeds) / len(standing.seeds)
    return int(seconds_left / (_SLACK * repeats * seconds_a_round))


def is_late(standing: Standing, limit: float, seconds_left: float) -> bool:
    """Late in a timed search, more rounds of the leader are a better bet than a new learner."""
    return not standing.wanted and standing.best is not None and seconds_left <= limit / 2


def may_lengthen(leader: TrialRecord, trials: Sequence[TrialRecord]) -> bool:
    """A leader that was trained gets one try with more rounds, once no other trial is queued."""
    tried = leader.lengthens is not None or any(t.lengthens == leader.number for t in trials)
    return "rounds" in leader.params and leader.prefix_of is None and not (tried or queued(trials))


def queued(trials: Sequence[TrialRecord]) -> bool:
    """Whether a starting point or an interrupted trial still waits for its turn."""
    return any(trial.outcome == "waiting" for trial in trials)


def strongest_learners(standing: Standing, trials: Sequence[TrialRecord]) -> list[TrialRecord]:
    """The trials in order of how well their first learner did alone."""
    scored = [trial for trial in trials if trial.finished and 1 in trial.curve]
    return sorted(scored, key=lambda trial: -standing.gain(trial.curve[1]))
