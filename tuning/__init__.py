"""Searches on Ray Tune and Optuna, logged to MLflow. Ray is imported only when one starts."""

from ..data.errors import TrainingError
from .jobs import Progress
from .search import SearchResult, search
from .serving import predict
from .train import TrainResult, train

__all__ = ["Progress", "SearchResult", "TrainResult", "TrainingError", "predict", "search", "train"]
