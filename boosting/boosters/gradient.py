from ...data.arrays import Array
from .base import Booster


class Gradient(Booster):
    """Each learner minimises the loss of `running score + itself`, and is added shrunk."""

    usual_shrinkage = 0.3
    shrunk_sum = True

    def offset(self, *, corrects: bool = False) -> Array | None:
        return self.votes if self.weight else None

    def judge(self, scores: Array) -> float:
        return self.shrinkage

    def verdict(self) -> Array:
        return self.votes
