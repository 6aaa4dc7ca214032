"""The built-in architectures by name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from . import layers
from .blueprint import Blueprint
from .custom import CustomLearner, import_learner
from .learner import Learner
from .network import Network

# "all" adds what the graph can supply, such as degrees and known labels, to the features.
Sees: TypeAlias = Literal["all", "features", "ones"]


@dataclass(frozen=True)
class Architecture:
    layer: type[layers.Layer]
    sees: Sees = "all"
    settings: tuple[str, ...] = ()  # those that mean nothing to other architectures
    pagerank: bool = False  # whether personalised PageRank follows the layers


ARCHITECTURES = {
    "cheb": Architecture(layers.Chebyshev, settings=("cheb_order", "lambda_max")),
    "gcn": Architecture(layers.GCN),
    "sage-mean": Architecture(layers.SageMean),
    "sage-pool": Architecture(layers.SagePool),
    "gat": Architecture(layers.GAT, settings=("heads",)),
    "gin": Architecture(layers.GIN),
    "appnp": Architecture(layers.Pointwise, settings=("teleport", "pagerank_steps"), pagerank=True),
    "gcnii": Architecture(layers.GCNII, settings=("teleport",)),
    "features": Architecture(layers.Pointwise, sees="features"),
    # Mean, max and attention keep all-ones inputs constant, and symmetric scaling nearly so.
    "edges": Architecture(layers.GIN, sees="ones"),
    # Weaker, but its logits do not grow with the degree, so they cannot swamp a mixed vote.
    "edges-gcn": Architecture(layers.GCN, sees="ones"),
}


def sees(architecture: str) -> Sees:
    return ARCHITECTURES[architecture].sees if architecture in ARCHITECTURES else "all"


def build_learner(
    architecture: str, blueprint: Blueprint, settings: Mapping[str, Any] | None = None
) -> Learner:
    """A new learner. A user's own, named `module:Class`, gets the `settings` that it asks for."""
    if architecture not in ARCHITECTURES:
        return CustomLearner(import_learner(architecture), blueprint, settings or {})
    row = ARCHITECTURES[architecture]
    if row.sees == "ones" and row.layer is layers.GIN and blueprint.norm == "none":
        # Sums of ones count walks, which grow by a power of the degree with each layer.
        blueprint = replace(blueprint, norm="batch")
    if row.layer is layers.GCNII:  # its layers cannot change the width
        head = "linear" if blueprint.head == "none" else blueprint.head
        blueprint = replace(blueprint, embed=True, head=head, last_width=None)
    return Network(row.layer, blueprint, blueprint.pagerank_steps if row.pagerank else 0)
