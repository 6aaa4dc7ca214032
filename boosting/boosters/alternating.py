from collections.abc import Mapping
from typing import Any

from ...data.arrays import Array
from ..calibration import best_factors
from ..objective import Objective
from .base import Booster

USUAL_SEQUENCE = "trees+architecture"
_CHOSEN = "architecture"  # stands in a sequence for the setting of that name
_LEAST_KEPT = 1e-3


class Alternating(Booster):
    """Learners of different kinds take turns, each on what the others get wrong out of fold.

    With F the ensemble's scores, a learner h is fitted on top of `shrinkage * F`. The ensemble
    then becomes `a F + b (shrinkage * F + h)`, for the a and b of least validation loss. So a
    round that only does harm gets no say.
    """

    usual_shrinkage = 0.7
    out_of_fold = True
    scale = 1.0  # F is `scale * votes`

    @classmethod
    def architectures(cls, settings: Mapping[str, Any]) -> tuple[str, ...]:
        names = map(str.strip, settings.get("sequence", USUAL_SEQUENCE).split("+"))
        return tuple(settings[_CHOSEN] if name == _CHOSEN else name for name in names)

    def architecture(self, architectures: tuple[str, ...], number: int) -> str:
        return architectures[(number - 1) % len(architectures)]

    def offset(self, *, corrects: bool = False) -> Array | None:
        self.share = 1.0 if corrects else self.shrinkage
        return self.share * self.scale * self.votes if self.weight else None

    def weigh(self, scores: Array, objective: Objective) -> float:
        part = objective.validation
        parts = [scores[part.items]]
        if self.weight:
            running = self.scale * self.votes[part.items]
            parts = [running, self.share * running + parts[0]]
        *kept, step = best_factors(parts, part.labels, self.task, weights=part.weights)
        if not kept:
            self.scale = max(step, _LEAST_KEPT)
            return 1.0
        self.scale *= max(kept[0] + step * self.share, _LEAST_KEPT)
        return float(step / self.scale)

    def factor(self, scores: Array, objective: Objective) -> float:
        return float(self.scale) if self.task == "regression" else super().factor(scores, objective)

    def verdict(self) -> Array:
        return self.votes
