"""The boosters by name. `Ensemble` owns the rounds, and a booster supplies one step."""

from ...data.labels import Task
from .alternating import Alternating
from .averaging import Bagging, Independent
from .base import Booster
from .gradient import Gradient
from .samme import AdaBoostM1, Samme
from .samme_r import Mixed, SammeR

__all__ = ["BOOSTERS", "Booster", "serving"]

BOOSTERS: dict[str, type[Booster]] = {
    "samme-r": SammeR,
    "samme": Samme,
    "adaboost-m1": AdaBoostM1,
    "mixed": Mixed,
    "bagging": Bagging,
    "independent": Independent,
    "gradient": Gradient,
    "alternating": Alternating,
}


def serving(task: Task) -> list[str]:
    return [name for name, booster in BOOSTERS.items() if task in booster.tasks]
