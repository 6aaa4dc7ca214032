"""A portfolio to try first, so that even a short search has strong and diverse trials to blend.

Cheap members come early, and so do those that add most to the blend of the earlier ones.
`benchmarks/accuracy/portfolio.py` measures that.
"""

from typing import Any

from ...boosting import Settings
from .traits import Traits

type Point = dict[str, Any]

_TREES: Point = {"architecture": "trees"}
_KERNEL: Point = {"architecture": "kernel"}
_SMALL: Point = {
    "tree_leaves": 8,
    "tree_leaf_items": 20,
    "tree_columns": 0.15,
    "tree_random_cuts": False,
}
_EVEN_KERNEL = _KERNEL | {"kernel_focus": 0.0}
_FOCUSED_KERNEL = _KERNEL | {"kernel_focus": 1.2, "kernel_steps": 60}


def default_starts(traits: Traits) -> list[Point]:
    if not traits.dataset.labels_one_graph:
        starts = _for_many_graphs(traits)
    elif traits.large:
        first, second, *others = _networks(traits)
        starts = [first, second, _TREES | _SMALL, *others]
    elif traits.smooth_with_few_labels:
        first, second, third, *others = _networks(traits)
        starts = [first, second, third, _KERNEL, *others, _TREES]
    else:
        starts = _for_one_graph(traits)
    return [_usual(traits) | start for start in starts]


def boosted_start(traits: Traits) -> Point:
    """The strongest network, taking turns with the other kinds."""
    if not traits.dataset.labels_one_graph:
        sequence = "kernel+trees+architecture"
    elif traits.words and traits.homophilous:
        sequence = "architecture+trees+propagation"
    else:
        sequence = "kernel+trees+architecture+propagation"
    return _usual(traits) | _networks(traits)[0] | _by_turns(sequence)


def _usual(traits: Traits) -> Point:
    dataset = traits.dataset
    slow_trees = len(dataset.output_names) > 2 or len(dataset.split.train) > 20_000
    return Settings().for_dataset(dataset).model_dump() | {
        "booster": "independent",
        "shrinkage": 0.5,
        "rounds": 2,
        "cheb_order": 2,
        "learning_rate": 0.01,
        "weight_decay": 1e-6,
        "tree_rate": 0.15 if slow_trees else 0.06,
    }


def _by_turns(sequence: str) -> Point:
    rounds = sequence.count("+") + 1
    return {"booster": "alternating", "sequence": sequence, "rounds": rounds, "shrinkage": 0.5}


def _for_many_graphs(traits: Traits) -> list[Point]:
    first, second, *others = _networks(traits)
    return [
        _KERNEL,
        _TREES | _SMALL,
        _EVEN_KERNEL,
        second,
        _FOCUSED_KERNEL,
        _TREES,
        first,
        *others,
        boosted_start(traits),
    ]


def _for_one_graph(traits: Traits) -> list[Point]:
    first, second, *others = _networks(traits)
    smoothed = _TREES | _by_turns("architecture+propagation")
    after_kernel = _TREES | _by_turns("kernel+architecture+propagation")
    if traits.words and traits.homophilous:
        return [first, smoothed, second, boosted_start(traits), *others, _KERNEL]
    return [
        smoothed | _SMALL,
        after_kernel,
        first,
        *others,
        _EVEN_KERNEL,
        boosted_start(traits) | _SMALL,
        second,
    ]


def _networks(traits: Traits) -> list[Point]:
    """The strongest first."""
    if not traits.dataset.labels_one_graph:
        return _networks_for_many_graphs(traits)
    if traits.large:
        return _networks_for_a_large_graph()
    if traits.smooth_with_few_labels:
        return _networks_for_few_labels()
    return _networks_for_words(traits) if traits.words else _networks_for_columns(traits)


def _networks_for_many_graphs(traits: Traits) -> list[Point]:
    summed = {
        "architecture": "cheb",
        "readout": "scaled-sum",
        "layers": 3,
        "width": 48,
        "rounds": 1,
    }
    summing = "gine" if traits.edge_columns else "gin"
    return [
        summed | {"layers": 2} if traits.dataset.labels.task == "regression" else summed,
        summed | {"architecture": summing, "learning_rate": 0.005},
        summed | {"architecture": "sage-mean", "readout": "max", "dropout": 0.1},
    ]


def _networks_for_a_large_graph() -> list[Point]:
    deep: Point = {"embed": True, "residual": True, "head": "linear", "norm": "layer"}
    deep |= {"layers": 2, "width": 32, "dropout": 0.1, "rounds": 1}
    return [
        deep | {"architecture": "sage-mean"},
        deep | {"architecture": "gcn"},
        deep | {"architecture": "sage-mean", "layers": 3},
    ]


def _networks_for_few_labels() -> list[Point]:
    taught = {"booster": "samme-r", "shrinkage": 0.02, "self_training": 3.0, "rounds": 4}
    noisy = {"architecture": "appnp", "input_dropout": 0.75, "weight_decay": 5e-4}
    return [
        taught | noisy,
        taught | noisy | {"rounds": 8, "teleport": 0.2, "input_dropout": 0.85},
        taught | noisy | {"rounds": 8, "dropout": 0.7, "weight_decay": 1e-3},
        taught | noisy | {"architecture": "gcn"},
        noisy | {"architecture": "cheb", "booster": "gradient", "input_dropout": 0.5, "rounds": 4},
    ]


def _networks_for_words(traits: Traits) -> list[Point]:
    deep = {
        "embed": True,
        "residual": True,
        "head": "linear",
        "norm": "layer",
        "learning_rate": 0.005,
    }
    if not traits.homophilous:
        return [
            deep | {"architecture": "gcn"},
            {"architecture": "gin", "head": "linear", "input_dropout": 0.5, "norm": "layer"},
            {"architecture": "gcn", "weight_decay": 5e-4},
            deep | {"architecture": "sage-mean"},
        ]
    smoothed = {"architecture": "appnp", "pagerank_steps": 4, "weight_decay": 1e-5}
    return [
        smoothed | {"teleport": 0.3},
        deep | {"architecture": "sage-mean"},
        smoothed | {"architecture": "gcnii", "teleport": 0.6},
        smoothed | {"teleport": 0.6, "input_dropout": 0.2},
        deep | {"architecture": "gcn"},
    ]


def _networks_for_columns(traits: Traits) -> list[Point]:
    """For a table's columns, or for no features."""
    deep: Point = {"embed": True, "residual": True, "head": "linear", "norm": "batch"}
    deep |= {"layers": 3, "width": 32, "dropout": 0.1}
    ramped = deep | {"edge_statistics": True}
    ramped |= {"feature_scaling": "quantile"} if traits.few_numbers else {}
    sage, gcn = deep | {"architecture": "sage-mean"}, ramped | {"architecture": "gcn"}
    unsmoothed = traits.edge_columns or traits.dataset.labels.task == "regression"
    return [
        *([sage, gcn] if unsmoothed else [gcn, sage]),
        *[deep | {"architecture": "gine", "layers": 2}] * traits.edge_columns,
        ramped | {"architecture": "cheb", "booster": "gradient"},
    ]
