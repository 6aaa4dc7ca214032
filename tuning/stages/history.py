"""What the default sampler is told of the trials that have ended."""

import math

from ...store.keys import trial_key
from ..space.surrogate import Tried
from .trial import Search


def tried_so_far(search: Search) -> list[Tried]:
    """Seconds count only against a `time`, since a search without one must repeat exactly."""
    pool, runs = search.pool, search.tracker.finished
    blended = pool.trials and search.standing.best is not None
    weights = pool.weights(search.winner().number) if blended else {}
    gains, tried = pool.gains(weights), []
    for trial in search.store.records():
        if trial.outcome == "failed":
            tried.append(Tried(trial.params, -math.inf, -math.inf))
        elif trial.finished and (run := runs.get(trial_key(trial.number))):
            score = search.standing.gain(run.metrics["validation"])
            timed = search.timetable.binds and trial.outcome == "complete"
            seconds = run.metrics["seconds"] if timed else None
            gain, weight = gains.get(trial.number, -math.inf), weights.get(trial.number, 0.0)
            tried.append(Tried(trial.params, score, gain, weight, seconds))
    return tried
