"""Searches on Ray Tune and Optuna, logged to MLflow. Ray is imported only when one starts."""

from ..data.errors import TrainingError
from .experiment import ExperimentResult, experiment
from .jobs import Progress
from .search import SearchResult, search
from .serving import predict
from .sweep import sweep
from .train import TrainResult, train

__all__ = [
    "ExperimentResult",
    "Progress",
    "SearchResult",
    "TrainResult",
    "TrainingError",
    "experiment",
    "predict",
    "search",
    "sweep",
    "train",
]
