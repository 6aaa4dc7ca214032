"""The built-in architectures by name."""

from collections.abc import Callable, Mapping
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
    adapt: Callable[[Blueprint], Blueprint] | None = None  # forces what it cannot do without


def _with_a_norm(blueprint: Blueprint) -> Blueprint:
    """Sums of ones count walks, which grow by a power of the degree with each layer."""
    return replace(blueprint, norm="batch") if blueprint.norm == "none" else blueprint


def _of_one_width(blueprint: Blueprint) -> Blueprint:
    """For layers that cannot change the width, so need an embedding and a head to do it."""
    head = "linear" if blueprint.head == "none" else blueprint.head
    return replace(blueprint, embed=True, head=head, last_width=None)


ARCHITECTURES = {
    "cheb": Architecture(layers.Chebyshev, settings=("cheb_order", "lambda_max")),
    "gcn": Architecture(layers.GCN),
    "sage-mean": Architecture(layers.SageMean),
    "sage-pool": Architecture(layers.SagePool),
    "gat": Architecture(layers.GAT, settings=("heads",)),
    "gin": Architecture(layers.GIN),
    "appnp": Architecture(layers.Pointwise, settings=("teleport", "pagerank_steps"), pagerank=True),
    "gcnii": Architecture(layers.GCNII, settings=("teleport",), adapt=_of_one_width),
    "features": Architecture(layers.Pointwise, sees="features"),
    # Mean, max and attention keep all-ones inputs constant, and symmetric scaling nearly so.
    "edges": Architecture(layers.GIN, sees="ones", adapt=_with_a_norm),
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
    blueprint = row.adapt(blueprint) if row.adapt else blueprint
    return Network(row.layer, blueprint, blueprint.pagerank_steps if row.pagerank else 0)
