"""What each architecture is given about the nodes and edges of a dataset."""

from collections.abc import Hashable

import numpy as np

from ...data import Dataset, Edges
from ...data.arrays import digest
from ...data.edge_encoding import EdgeInputs
from ...data.encoding import EncodedRows, Inputs, degree_features, join_columns
from ...models import ARCHITECTURES, GraphModule
from ..saving import Description


def inputs_for(
    architecture: str, dataset: Dataset, description: Description, *, lazy: bool
) -> Inputs:
    """Neither control is given degrees or known labels. The edge-only one gets edge statistics."""
    sees = _sees(architecture)
    encoding, target, further, label_columns = description.encoding, description.target, [], 0
    if sees != "features" and (of_edges := description.edge_encoding) and of_edges.statistics:
        further.append(of_edges.node_inputs(dataset.edges))
    if sees == "all" and (known := description.known_labels):
        further.append(known.as_inputs(dataset, target.centres, target.spreads))
        label_columns = further[-1].shape[1]
    if sees == "ones":
        matrix = join_columns([np.ones((dataset.edges.nodes, 1), np.float32), *further])
    elif sees == "all" and encoding.featureless:
        matrix = join_columns([degree_features(dataset.edges.degrees), *further])
    else:
        rows = EncodedRows(encoding, dataset.features, further)
        matrix = rows if lazy else rows[:]
    return Inputs(matrix, label_columns)


def inputs_needs(architecture: str, description: Description) -> Hashable:
    """All that `inputs_for` takes from these. A user's module might write to its inputs."""
    used = {"encoding": True, "edge_encoding": True, "known_labels": True}
    described = description.model_dump_json(include={**used, "target": {"centres", "spreads"}})
    return _sees(architecture) if architecture in ARCHITECTURES else architecture, digest(described)


def _sees(architecture: str) -> str:
    return ARCHITECTURES[architecture].sees if architecture in ARCHITECTURES else "all"


def edges_for(
    module: GraphModule, dataset: Dataset, description: Description
) -> tuple[Edges, EdgeInputs] | None:
    """The edges, and what the module is told about them, if it is told anything."""
    encoding, used = description.edge_encoding, edge_uses(module, description)
    if encoding is None or not any(used.values()):
        return None
    edges = encoding.conformed(dataset.edges)
    return edges, encoding.edge_inputs(edges, **used)


def edge_uses(module: GraphModule, description: Description) -> dict[str, bool]:
    if description.edge_encoding is None or module.hops == 0:
        return {}
    return {
        "direction": description.settings["edge_direction"],
        "weights": description.settings["edge_weights"],
        "features": module.takes_edge_features,
    }
