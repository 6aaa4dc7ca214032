"""What is searched when the user does not say. It follows the data's nature, never its name."""

from collections.abc import Mapping
from typing import Any

from ...boosting.boosters import serving
from ...data import Dataset
from .traits import Traits

_BOOSTERS = ("samme-r", "gradient", "independent")
_MOST_ROUNDS = 8
_STOPPING = {"epochs", "patience", "schedule", "stop_on"}
_ON_SUMMARIES = ("trees", "kernel")
_MOST_STATES = 120_000_000  # of one layer, when a large graph is predicted
_SUMMARY_LEARNERS: dict[str, Any] = {
    "tree_rate": {"low": 0.03, "high": 0.2, "log": True},
    "tree_leaves": {"low": 4, "high": 96, "log": True},
    "tree_leaf_items": {"low": 2, "high": 60, "log": True},
    "tree_columns": {"low": 0.05, "high": 0.7, "log": True},
    "tree_random_cuts": [True, False],
    "kernel_focus": {"low": 0.0, "high": 1.5},
    "kernel_steps": {"low": 20, "high": 80},
    "kernel_ridge": {"low": 0.3, "high": 3.0, "log": True},
}


def default_space(
    traits: Traits, seconds: float | None = None, given: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """`seconds` is the time for the search, and `given` holds the settings that the user chose."""
    dataset, given = traits.dataset, given or {}
    space = _for_networks(traits) | _SUMMARY_LEARNERS
    space["sequence"] = _sequences(dataset)
    # These only make sense together, so a user who sets one gets the usual others.
    space |= {} if _STOPPING.intersection(given) else _stopping(traits)
    # A user who chooses the learner or the booster gets no other kind beside it.
    if traits.affords_summaries(seconds) and not given.keys() & {"architecture", "booster"}:
        space["architecture"] += _ON_SUMMARIES
        space["booster"] += ["alternating"] * (not traits.smooth_with_few_labels)
    elif given.get("architecture") in _ON_SUMMARIES and "booster" not in given:
        space |= {"booster": "independent", "rounds": 1}
    return space


def _sequences(dataset: Dataset) -> list[str]:
    turns = ["kernel+architecture", "kernel+trees+architecture", "architecture+trees"]
    if not dataset.labels_one_graph:
        return turns
    return [f"{each}+propagation" for each in ("architecture", *turns)]


def _for_networks(traits: Traits) -> dict[str, Any]:
    dataset = traits.dataset
    return {
        "booster": [name for name in _BOOSTERS if name in serving(dataset.labels.task)],
        "rounds": {"low": 1, "high": _MOST_ROUNDS},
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
        **(_for_one_graph(traits) if dataset.labels_one_graph else _for_many_graphs(traits)),
        **({"edge_direction": [True, False]} if dataset.edges.directed else {}),
        **({"edge_weights": [True, False]} if traits.edge_weights else {}),
        **(_for_a_large_graph(traits) if traits.large else {}),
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
    others = ["appnp", "gcnii"] if traits.homophilous else ["gin"]
    space: dict[str, Any] = {
        "architecture": ["cheb", "gcn", "sage-mean", *others, *["gine"] * traits.edge_columns],
        "layers": {"low": 2, "high": 3 if traits.words and traits.homophilous else 5},
        "norm": ["none", "layer"] if traits.words else ["none", "layer", "batch"],
        "teleport": {"low": 0.05, "high": 0.3 if traits.few_labels else 0.8, "log": True},
        "pagerank_steps": {"low": 2, "high": 16 if traits.few_labels else 6},
    }
    if not traits.words:
        space["edge_statistics"] = [True, False]
    if not traits.smooth_with_few_labels:
        space |= {"embed": [False, True], "head": ["none", "linear"]}
    if traits.few_labels and traits.dataset.classifies_one_graph:
        space["self_training"] = [0.0, 1.0, 3.0]
    return space


def _for_a_large_graph(traits: Traits) -> dict[str, Any]:
    """Each hop and round takes a pass over all the edges, and a state for every node."""
    widest = min(max(_MOST_STATES // traits.dataset.edges.nodes // 16 * 16, 32), 128)
    return {
        "architecture": ["sage-mean", "gcn", *["gine"] * traits.edge_columns],
        "layers": {"low": 1, "high": 3},
        "rounds": {"low": 1, "high": 2},
        "width": {"low": 16, "high": widest, "step": 16},
        "self_training": 0.0,
    }


def _for_many_graphs(traits: Traits) -> dict[str, Any]:
    dataset = traits.dataset
    graphs = len(dataset.graphs_of(dataset.split.train))
    space: dict[str, Any] = {
        "architecture": ["cheb", "gin", "gcn", "sage-mean", *["gine"] * traits.edge_columns],
        "layers": {"low": 1, "high": 5},
        "norm": ["none", "batch"],
        "head": 64,
        "batch_size": min(max(graphs // 24, 16), 128),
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
