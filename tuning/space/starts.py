"""Strong configurations to try first, so that even a short search ends with a good model."""

from typing import Any

from ...boosting import Settings
from .traits import Traits


def default_starts(traits: Traits, most_rounds: int) -> list[dict[str, Any]]:
    dataset = traits.dataset
    usual = Settings().for_dataset(dataset).model_dump() | {
        "booster": "independent",
        "shrinkage": 0.5,
        "rounds": (most_rounds + 1) // 2,
        "cheb_order": 2,
        "learning_rate": 0.01,
        "weight_decay": 1e-6,
    }
    if dataset.mini_batched:
        starts = _starts_for_many_graphs(traits)
    elif traits.words and traits.few_labels and traits.homophilous:
        starts = _starts_for_few_labels(most_rounds)
    else:
        starts = _starts_for_one_graph(traits)
    return [usual | start for start in starts]


def _starts_for_many_graphs(traits: Traits) -> list[dict[str, Any]]:
    summed = {"architecture": "cheb", "readout": "scaled-sum", "layers": 2, "width": 48}
    deep = {"architecture": "cheb", "cheb_order": 3, "layers": 4, "width": 48}
    regression = traits.dataset.labels.task == "regression"
    scaling = {"feature_scaling": "quantile"} if traits.few_numbers else {}
    return [
        summed if regression else summed | {"layers": 3, "dropout": 0.2},
        deep | {"learning_rate": 0.005},
        summed | {"norm": "none", "weight_decay": 1e-3} | scaling,
        summed | {"architecture": "gin", "layers": 3, "learning_rate": 0.005},
        summed | {"booster": "gradient"},
        summed | {"architecture": "sage-mean", "readout": "max", "dropout": 0.1, "layers": 3},
    ]


def _starts_for_few_labels(most_rounds: int) -> list[dict[str, Any]]:
    taught = {"booster": "samme-r", "shrinkage": 0.02, "self_training": 3.0}
    noisy = {"architecture": "appnp", "input_dropout": 0.75, "weight_decay": 5e-4}
    return [
        taught | noisy,
        taught | noisy | {"architecture": "gcn"},
        taught | noisy | {"rounds": most_rounds, "dropout": 0.7, "weight_decay": 1e-3},
        noisy | {"self_training": 1.0},
        taught | noisy | {"rounds": most_rounds, "teleport": 0.2, "input_dropout": 0.85},
        noisy | {"architecture": "cheb", "booster": "gradient", "input_dropout": 0.5},
    ]


def _starts_for_one_graph(traits: Traits) -> list[dict[str, Any]]:
    deep: dict[str, Any] = {"embed": True, "residual": True, "head": "linear"}
    if traits.words:
        deep |= {"norm": "layer", "learning_rate": 0.005}
    else:
        deep |= {"norm": "batch", "layers": 3, "width": 32, "dropout": 0.1}
    ramped = deep | ({"feature_scaling": "quantile"} if traits.few_numbers else {})
    smoothed = {"architecture": "appnp", "pagerank_steps": 4, "weight_decay": 1e-5}
    starts = [
        ramped | {"architecture": "gcn"},
        deep | {"architecture": "sage-mean"},
        ramped | {"architecture": "cheb", "booster": "gradient"},
        {"architecture": "gcn", "booster": "samme-r", "shrinkage": 0.1, "weight_decay": 1e-4},
    ]
    if not traits.homophilous:
        return starts
    return [
        smoothed | {"teleport": 0.3},
        starts[1],
        smoothed | {"architecture": "gcnii", "teleport": 0.6},
        smoothed | {"teleport": 0.6, "input_dropout": 0.2, "booster": "samme-r", "shrinkage": 0.1},
        starts[0],
        starts[2],
    ]
