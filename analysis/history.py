"""The course of a search, and which settings mattered in it."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Array
from ..store.records import IMPORTANCE, Tag
from ..store.runs import Study


@dataclass(frozen=True, eq=False)
class History:
    numbers: Array
    scores: Array
    seconds: Array
    complete: Array
    importances: dict[str, float]

    def front(self, gain: float) -> list[int]:
        """The places of the complete trials that no cheaper one equals, the cheapest first."""
        front: list[int] = []
        for place in np.lexsort((-gain * self.scores, self.seconds)).tolist():
            better = not front or gain * self.scores[place] > gain * self.scores[front[-1]]
            front += [place] * bool(better and self.complete[place])
        return front


def search_history(study: Study) -> History | None:
    trials = [run for run in study.of_kind("trial") if "validation" in run.metrics]
    if not trials:
        return None
    importances = {
        name.removeprefix(IMPORTANCE): share
        for name, share in study.parent.metrics.items()
        if name.startswith(IMPORTANCE) and not np.isnan(share)
    }
    return History(
        np.array([int(run.tags[Tag.TRIAL]) for run in trials]),
        np.array([run.metrics["validation"] for run in trials]),
        np.array([run.metrics.get("seconds", 0.0) for run in trials]),
        np.array([run.tags[Tag.OUTCOME] == "complete" for run in trials]),
        dict(sorted(importances.items(), key=lambda item: -item[1])),
    )
