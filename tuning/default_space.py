"""What is searched when the user does not say. It follows the data's nature, never its name."""

from typing import Any

from ..boosting import Settings
from ..boosting.boosters import serving
from ..data import Dataset

_BOOSTERS = ("samme-r", "gradient", "independent")


def default_space(dataset: Dataset) -> dict[str, Any]:
    many, words = dataset.mini_batched, dataset.features.bag_of_words
    space: dict[str, Any] = {
        "architecture": ["cheb", "gin"] if many else ["cheb", "gcn"],
        "booster": [name for name in _BOOSTERS if name in serving(dataset.labels.task)],
        "rounds": {"low": 1, "high": 8},
        "shrinkage": {"low": 0.05, "high": 1.0, "log": True},
        "width": {"low": 16, "high": 128, "step": 16},
        "layers": {"low": 2, "high": 5 if many else 3},
        "cheb_order": {"low": 2, "high": 4},
        "dropout": {"low": 0.0, "high": 0.8 if words else 0.5},
        "edge_dropout": {"low": 0.0, "high": 0.5},
        "learning_rate": {"low": 1e-3, "high": 1e-2 if many else 3e-2, "log": True},
        "weight_decay": {"low": 1e-5 if words else 1e-7, "high": 5e-3, "log": True},
    }
    if words:
        space["input_dropout"] = {"low": 0.0, "high": 0.7}
    return space


def default_starts(dataset: Dataset) -> list[dict[str, Any]]:
    """Sound configurations to try first, so that even a short search ends with a good model."""
    usual = Settings().for_dataset(dataset).model_dump()
    usual |= {"rounds": 4, "weight_decay": usual["weight_decay"] or 1e-6}
    other = "gin" if dataset.mini_batched else "gcn"
    return [
        usual | {"booster": "gradient", "shrinkage": 0.5, "cheb_order": 2},
        usual | {"architecture": other, "booster": "independent"},
    ]
