"""The course of a search, and which settings mattered in it."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Array
from ..store.records import Tag
from .results import Study

_LEAST_TRIALS = 8
_BINS = 3


@dataclass(frozen=True, eq=False)
class History:
    numbers: Array
    scores: Array
    complete: Array
    importances: dict[str, float]


def search_history(study: Study) -> History | None:
    trials = [run for run in study.of_kind("trial") if "validation" in run.data.metrics]
    if not trials:
        return None
    scores = np.array([run.data.metrics["validation"] for run in trials])
    ranks = (scores[:, None] > scores).sum(axis=1) + (scores[:, None] == scores).sum(axis=1) / 2
    importances = {}
    for name in sorted({name for run in trials for name in run.data.params}):
        used = [index for index, run in enumerate(trials) if name in run.data.params]
        values = [trials[index].data.params[name] for index in used]
        if len(used) >= _LEAST_TRIALS and len(set(values)) > 1:
            importances[name] = _explained_share(_groups(values), ranks[used])
    return History(
        np.array([int(run.data.tags[Tag.TRIAL]) for run in trials]),
        scores,
        np.array([run.data.tags[Tag.OUTCOME] == "complete" for run in trials]),
        dict(sorted(importances.items(), key=lambda item: -item[1])),
    )


def _groups(values: list[str]) -> Array:
    if len(set(values)) > _BINS:
        try:
            numbers = np.array(values, float)
            return np.digitize(numbers, np.quantile(numbers, np.arange(1, _BINS) / _BINS))
        except ValueError:
            pass  # names, each a group of its own
    return np.array(values)


def _explained_share(groups: Array, ranks: Array) -> float:
    """The share of the ranks' variance that the groups explain, less what chance would."""
    members = [ranks[groups == group] for group in np.unique(groups)]
    if ranks.var() == 0 or len(members) == len(ranks):
        return 0.0
    within = sum(len(each) * each.var() for each in members) / (len(ranks) - len(members))
    return max(float(1 - within / ranks.var(ddof=1)), 0.0)
