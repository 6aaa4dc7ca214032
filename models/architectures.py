"""The built-in architectures by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from . import layers
from .blueprint import Blueprint
from .classes import import_learner
from .custom import UsersModule
from .graph import GraphModule
from .network import Network

# "all" adds what the graph can supply, such as degrees and known labels, to the features.
type Sees = Literal["all", "features", "ones"]


@dataclass(frozen=True)
class Architecture:
    layer: type[layers.Layer]
    sees: Sees = "all"
    settings: tuple[str, ...] = ()  # those that mean nothing to other architectures
    adapt: Callable[[Blueprint], Blueprint] | None = None  # forces what it cannot do without


def _with_a_norm(blueprint: Blueprint) -> Blueprint:
    """Sums of ones count walks, which grow by a power of the degree with each layer."""
    return blueprint.model_copy(update={"norm": "batch"}) if blueprint.norm == "none" else blueprint


def _embedded(blueprint: Blueprint) -> Blueprint:
    """For layers whose messages are as wide as their inputs, and stored for every edge."""
    return blueprint.model_copy(update={"embed": True})


def _of_one_width(blueprint: Blueprint) -> Blueprint:
    """For layers that cannot change the width, so need an embedding and a head to do it."""
    head = "linear" if blueprint.head == "none" else blueprint.head
    return blueprint.model_copy(update={"embed": True, "head": head, "last_width": None})


ARCHITECTURES = {
    "cheb": Architecture(layers.Chebyshev, settings=("cheb_order", "lambda_max")),
    "gcn": Architecture(layers.GCN),
    "sage-mean": Architecture(layers.SageMean),
    "sage-pool": Architecture(layers.SagePool),
    "gat": Architecture(layers.GAT, settings=("heads",)),
    "gin": Architecture(layers.GIN),
    "gine": Architecture(layers.GINE, adapt=_embedded),
    "appnp": Architecture(layers.Pointwise, settings=("teleport", "pagerank_steps")),
    "gcnii": Architecture(layers.GCNII, settings=("teleport",), adapt=_of_one_width),
    "features": Architecture(layers.Pointwise, sees="features"),
    # Mean, max and attention keep all-ones inputs constant, and symmetric scaling nearly so.
    "edges": Architecture(layers.GIN, sees="ones", adapt=_with_a_norm),
    # Weaker, but its logits do not grow with the degree, so they cannot swamp a mixed vote.
    "edges-gcn": Architecture(layers.GCN, sees="ones"),
}


def build_module(architecture: str, blueprint: Blueprint, /, **settings: Any) -> GraphModule:
    """A new module. A user's own, named `module:Class`, gets the `settings` that it asks for."""
    if architecture not in ARCHITECTURES:
        return UsersModule(import_learner(architecture), blueprint, settings)
    row = ARCHITECTURES[architecture]
    blueprint = row.adapt(blueprint) if row.adapt else blueprint
    steps = blueprint.pagerank_steps if "pagerank_steps" in row.settings else 0
    return Network(row.layer, blueprint, steps)
