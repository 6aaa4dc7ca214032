from ...data.arrays import Array
from ...data.labels import Task
from .base import Booster


class Gradient(Booster):
    """Each learner minimises the loss of `running score + itself`, and is added shrunk."""

    usual_shrinkage = 0.3
    fits_on_running_score = True

    def judge(self, scores: Array) -> float:
        return self.shrinkage

    @staticmethod
    def verdict(votes: Array, weight: float, task: Task) -> Array:
        return votes
