"""The settings of a network and its training, and how they follow the data."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from ...data import Dataset, Edges, InputError
from ...data.encoding import Scaling
from ...data.limits import require_memory
from ...models import ARCHITECTURES
from ...models.blueprint import MOST_WIDTH, Shape
from ..training.loop import TrainingSettings

_THESIS_WIDTH = 128
_BYTES_A_STATE = 30  # one number of one node, with its gradient and the copies made on the way
_MOST_WHOLE_NODES, _MOST_WHOLE_EDGES, _MOST_WHOLE_BYTES = 200_000, 10_000_000, 2**32
_USUAL_FAN_OUT = 10
EDGE_SETTINGS = ("edge_direction", "edge_weights", "edge_statistics")
# What only our own network has. A user's module gets these only if its constructor asks.
_BUILT_IN_ONLY = Shape.model_fields.keys() - {"readout"} | {"fan_out"}


class NetworkSettings(TrainingSettings, Shape):
    width: int | Literal["thesis"] = 64  # type: ignore[assignment]
    feature_scaling: Scaling
    label_inputs: bool
    edge_direction: bool
    edge_weights: bool
    edge_statistics: bool
    fan_out: int = Field(ge=0, le=1000)

    @field_validator("width", "head")
    @classmethod
    def _possible_width(cls, width: Any, about: ValidationInfo) -> Any:
        if isinstance(width, int) and not 1 <= width <= MOST_WIDTH:
            limits = f"it should be from 1 to {MOST_WIDTH:,}"
            raise InputError(f"{about.field_name} cannot be {width:,}: {limits}.")
        return width


def takes(name: str, architecture: str) -> bool:
    row = ARCHITECTURES.get(architecture)
    if any(name in each.settings for each in ARCHITECTURES.values()):
        return bool(row and name in row.settings)
    if name in EDGE_SETTINGS:
        return not (row and row.sees == "features")
    return name in NetworkSettings.model_fields and bool(row or name not in _BUILT_IN_ONLY)


def resolve(given: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
    values = {**_defaults(dataset), **given}
    values |= _edge_settings(values, dataset.edges)
    if values["width"] == "thesis":
        sizes = dataset.features.width, len(dataset.output_names)
        values["width"] = min(_THESIS_WIDTH, 2 * max(sizes))
    if dataset.labels_one_graph and ":" not in values["architecture"]:
        values.setdefault("fan_out", _USUAL_FAN_OUT * too_large(values, dataset.edges))
    else:
        values["fan_out"] = 0
    if values["label_inputs"] and not dataset.labels_one_graph:
        raise InputError("label_inputs needs a node task on a single graph.")
    if values["readout"] == "flatten" and dataset.level == "graph":
        if values["head"] == "none" or values["architecture"] not in ARCHITECTURES:
            raise InputError("readout flatten needs a built-in architecture and a head.")
        dataset.edges.require_size(int(dataset.edges.sizes[0]))
    return values


def is_large(edges: Edges) -> bool:
    """Whether a step on the whole of this graph takes too long, whatever the network."""
    return edges.nodes > _MOST_WHOLE_NODES or len(edges.neighbours) > 2 * _MOST_WHOLE_EDGES


def too_large(settings: Mapping[str, Any], edges: Edges) -> bool:
    """Whether to train on samples of this graph."""
    return is_large(edges) or _BYTES_A_STATE * _states(settings, edges) > _MOST_WHOLE_BYTES


def _states(settings: Mapping[str, Any], edges: Edges) -> float:
    """The numbers that a step on all of these graphs would keep."""
    architecture, rows = settings["architecture"], float(edges.nodes)
    if architecture == "gine" or (architecture == "sage-pool" and settings.get("edge_weights")):
        rows += len(edges.neighbours) / 4
    return float(rows * settings["width"] * settings["layers"])


def _edge_settings(given: Mapping[str, Any], edges: Edges) -> dict[str, bool]:
    """Direction and weights are off where there are none. Repeats are weights only if asked."""
    values = edges.values
    column, repeats = bool(values and values.weight), bool(values and values.repeated)
    # A user's module would hear only one of the two ways, and takes weights only if it asks.
    built_in = given["architecture"] in ARCHITECTURES
    return {
        "edge_direction": edges.directed and given.get("edge_direction", built_in),
        "edge_weights": (column or repeats) and given.get("edge_weights", column or not built_in),
        "edge_statistics": given.get("edge_statistics", values is not None),
    }


def _defaults(dataset: Dataset) -> dict[str, Any]:
    many, words = dataset.mini_batched, dataset.features.bag_of_words
    featureless = dataset.features.count == 0
    return {
        "booster": "samme-r" if dataset.labels.task == "classification" else "gradient",
        "layers": 3 if many else 2,
        "norm": "batch" if many else "none",
        "residual": many,
        "embed": many,
        "head": "mlp" if many else "none",
        "feature_scaling": "row-norm" if words else "standard",
        "label_inputs": featureless and dataset.labels_one_graph,
        "dropout": 0.5 if words else 0.0 if many else 0.2,
        "learning_rate": 0.003 if many else 0.01,
        "weight_decay": 5e-4 if words else 0.0,
        "epochs": 100 if many else 200,
    }


def require_room(settings: Mapping[str, Any], dataset: Dataset) -> None:
    architecture, width, layers = settings["architecture"], settings["width"], settings["layers"]
    inputs, outputs, edges = dataset.features.width, len(dataset.output_names), dataset.edges
    terms = settings["cheb_order"] if architecture == "cheb" else 1
    weights = (terms * (inputs + (layers - 1) * width) + outputs) * width
    if architecture == "sage-pool" and not settings["embed"]:
        weights += inputs**2
    if settings["readout"] == "flatten" and dataset.level == "graph":
        hidden = settings["head"] if isinstance(settings["head"], int) else 1
        weights += int(edges.sizes[0]) * (settings["last_width"] or width) * hidden
    share = min(settings["batch_size"] / edges.graphs, 1)
    # Predicting holds a few states of every node, without gradients, whatever the depth.
    states = (
        edges.nodes * width * 2 / 3 if settings["fan_out"] else share * _states(settings, edges)
    )
    states += max(share * edges.nodes, dataset.items) * outputs
    weights *= 1 + settings["edge_direction"]
    require_memory(
        4 * (4 + settings["rounds"]) * weights + _BYTES_A_STATE * states,
        f"{architecture} with width {width:,}, {layers} layers, {settings['rounds']} rounds "
        f"and {outputs:,} outputs on {edges.nodes:,} nodes",
    )
