"""What is searched when the user does not say. It follows the data's nature, never its name."""

from collections.abc import Collection
from typing import Any

from ...boosting.boosters import serving
from ...data import Dataset
from .traits import Traits

_BOOSTERS = ("samme-r", "gradient", "independent")
_MOST_ROUNDS = 8
_STOPPING = {"epochs", "patience", "schedule", "stop_on"}
# The most of a search's time that one ordinary learner, and one whole trial, should take.
_LEARNER_SHARE, _TRIAL_SHARE = 1 / 6, 1 / 4


def default_space(
    traits: Traits, seconds: float | None = None, given: Collection[str] = ()
) -> dict[str, Any]:
    """`seconds` is the time for the search, and `given` names the settings that the user chose."""
    dataset = traits.dataset
    own = _for_many_graphs(dataset) if dataset.mini_batched else _for_one_graph(traits)
    stopping, rounds = _stopping(traits), _MOST_ROUNDS
    if seconds:
        affordable = int(_LEARNER_SHARE * seconds / traits.epoch_seconds)
        # An epoch on one graph is a single step, so fewer than this would teach nothing.
        fewest = 5 if dataset.mini_batched else 60
        stopping["epochs"] = min(stopping["epochs"], max(affordable, fewest))
        usually_run = stopping["epochs"] * (0.4 if stopping["patience"] else 1)
        learners = _TRIAL_SHARE * seconds / (usually_run * traits.epoch_seconds)
        rounds = min(max(int(learners), 2), _MOST_ROUNDS)
    return {
        "booster": [name for name in _BOOSTERS if name in serving(dataset.labels.task)],
        "rounds": {"low": 1, "high": rounds},
        "shrinkage": {"low": 0.01 if traits.few_labels else 0.05, "high": 1.0, "log": True},
        "width": {"low": 16, "high": 128, "step": 16},
        "cheb_order": {"low": 2, "high": 4},
        "residual": [False, True],
        "dropout": {"low": 0.0, "high": 0.8 if traits.words else 0.5},
        "input_dropout": {"low": 0.0, "high": 0.85 if traits.words else 0.2},
        "edge_dropout": {"low": 0.0, "high": 0.5},
        "learning_rate": {"low": 2e-3, "high": 3e-2, "log": True},
        "weight_decay": {
            "low": 5e-5 if traits.words and traits.few_labels else 1e-7,
            "high": 5e-3,
            "log": True,
        },
        **_scalings(traits),
        **own,
        # These only make sense together, so a user who sets one gets the usual others.
        **({} if _STOPPING.intersection(given) else stopping),
    }


def stretched(space: dict[str, Any], points: list[dict[str, Any]]) -> dict[str, Any]:
    """The space with its ranges reaching a user's starting points, which they might miss."""
    space = dict(space)
    for name, value in (pair for point in points for pair in point.items()):
        ends = space.get(name)
        stretches = isinstance(ends, dict) and "step" not in ends
        if ends and stretches and isinstance(value, int | float) and value > 0:
            space[name] = ends | {"low": min(ends["low"], value), "high": max(ends["high"], value)}
    return space


def _for_one_graph(traits: Traits) -> dict[str, Any]:
    space: dict[str, Any] = {
        "architecture": ["cheb", "gcn", "sage-mean", *["appnp", "gcnii"] * traits.homophilous],
        "layers": {"low": 2, "high": 3 if traits.words and traits.homophilous else 5},
        "norm": ["none", "layer"] if traits.words else ["none", "layer", "batch"],
        "teleport": {"low": 0.05, "high": 0.3 if traits.few_labels else 0.8, "log": True},
        "pagerank_steps": {"low": 2, "high": 16 if traits.few_labels else 6},
    }
    if not (traits.words and traits.few_labels):
        space |= {"embed": [False, True], "head": ["none", "linear"]}
    if traits.few_labels and traits.dataset.classifies_one_graph:
        space["self_training"] = [0.0, 1.0, 3.0]
    return space


def _for_many_graphs(dataset: Dataset) -> dict[str, Any]:
    graphs = len(dataset.graphs_of(dataset.split.train))
    space: dict[str, Any] = {
        "architecture": ["cheb", "gin", "gcn", "sage-mean"],
        "layers": {"low": 1, "high": 5},
        "norm": ["none", "batch"],
        "head": 64,
        "batch_size": min(max(graphs // 12, 16), 128),
    }
    if dataset.level == "graph":
        space["readout"] = ["scaled-sum", "mean", "max"]
    return space


def _scalings(traits: Traits) -> dict[str, Any]:
    if traits.words:
        return {"feature_scaling": ["row-norm", "none"]}
    if traits.few_numbers:
        return {"feature_scaling": ["standard", "quantile"]}
    numbers = traits.dataset.features.numeric.shape[1]
    return {"feature_scaling": ["standard", "none"]} if numbers else {}


def _stopping(traits: Traits) -> dict[str, Any]:
    if traits.dataset.mini_batched:
        return {"epochs": 80, "patience": 0, "schedule": "cosine"}
    # Stopping on the metric would fit a small validation set's noise.
    by_metric = not (traits.small_validation or traits.words)
    return {"epochs": 300, "patience": 30, "stop_on": "metric" if by_metric else "loss"}
