"""Searches on Ray Tune and Optuna, logged to MLflow. A name is imported when it is first used."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..data.errors import TrainingError
    from .experiment import ExperimentResult, experiment
    from .explain import explain
    from .progress import Progress
    from .search import SearchResult, search
    from .serving import predict
    from .sweep import sweep
    from .train import TrainResult, train

__all__ = [
    "ExperimentResult", "Progress", "SearchResult", "TrainResult", "TrainingError", "experiment",
    "explain", "predict", "search", "sweep", "train",
]  # fmt: skip
_HOMES = {name: "." + name.removesuffix("Result").lower() for name in __all__}
_HOMES |= {"TrainingError": "..data.errors", "predict": ".serving"}


class _Package(ModuleType):
    # A plain __getattr__ would not do: once imported, a module hides the function of its name.
    def __getattribute__(self, name: str) -> Any:
        if name in _HOMES:
            return getattr(import_module(_HOMES[name], __name__), name)
        return super().__getattribute__(name)


sys.modules[__name__].__class__ = _Package
