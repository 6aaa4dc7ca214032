"""The decisions of a search, as plain functions. Nothing here trains, stores or reads a clock."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...store.trials import TrialRecord
from ..options import SearchOptions

_DEFAULT_TRIALS = 30
_FAILURES_AT_START, _FAILURES_IN_A_ROW = 4, 10
_FEWEST_CURVES, _BEHIND = 3, 0.25  # the quantile of earlier networks below which one is stopped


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
    has_model: bool = False  # some trial has trained a round
    has_confirmed: bool = False
    early: dict[int, list[float]] = field(default_factory=dict)  # first networks' gains, by epoch


def begin(options: SearchOptions, gain: Callable[[float], float]) -> Standing:
    wanted = options.trials or (None if options.time else _DEFAULT_TRIALS)
    last = options.seed + options.trial_seeds
    more = tuple(range(last, last + options.confirm_seeds)) if options.objective == "score" else ()
    return Standing(gain, wanted, tuple(range(options.seed, last)), more)


def count(standing: Standing, trial: TrialRecord) -> None:
    if trial.finished:
        standing.done, standing.failures_in_a_row = standing.done + 1, 0
        standing.has_model = True
        standing.has_confirmed |= bool(trial.confirmed)
    if trial.outcome == "complete" and leads(standing, trial.values[0]):
        standing.best = trial.values[0]


def note_early(standing: Standing, gains: Mapping[int, float]) -> None:
    for epoch, gain in gains.items():
        standing.early.setdefault(epoch, []).append(gain)


def bars(standing: Standing) -> dict[int, float]:
    """By epoch, the gain that a trial's first network needs in order to go on."""
    known = (pair for pair in standing.early.items() if len(pair[1]) >= _FEWEST_CURVES)
    return {epoch: float(np.quantile(gains, _BEHIND)) for epoch, gains in known}


def leads(standing: Standing, score: float) -> bool:
    return standing.best is None or standing.gain(score) > standing.gain(standing.best)


def room(standing: Standing, seconds_left: float, round_seconds: float) -> float:
    """How many more trials may start. Time waits until there is a model to save."""
    if standing.has_model and not can_go_on(round_seconds, seconds_left):
        return 0
    if seconds_left <= 0 and standing.running:
        return 0
    return max((standing.wanted or math.inf) - standing.done - standing.running, 0)


def can_go_on(round_seconds: float, seconds_left: float) -> bool:
    """A learner with less than half its usual time would only spoil its ensemble."""
    return seconds_left > round_seconds / 2


def fails_too_often(standing: Standing) -> bool:
    limit = _FAILURES_IN_A_ROW if standing.done else _FAILURES_AT_START
    return standing.failures_in_a_row >= limit


def can_confirm(standing: Standing, seconds: float, seconds_left: float) -> bool:
    """Whether there is time for more seeds of a trial that took `seconds`."""
    return seconds * len(standing.confirming_seeds) / len(standing.seeds) < seconds_left


def cut_short(standing: Standing) -> str:
    """The outcome of a trial that time ends. Unconfirmed, it cannot displace a confirmed one."""
    return "pruned" if standing.confirming_seeds and standing.has_confirmed else "complete"


def strongest_learners(standing: Standing, trials: Sequence[TrialRecord]) -> list[TrialRecord]:
    """The trials in order of how well their first learner did alone."""
    scored = [trial for trial in trials if trial.finished and 1 in trial.curve]
    return sorted(scored, key=lambda trial: -standing.gain(trial.curve[1]))
