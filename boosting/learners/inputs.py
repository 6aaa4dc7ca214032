"""What each architecture is given about the nodes and edges of a dataset."""

import numpy as np

from ...data import Dataset, Edges
from ...data.edge_encoding import EdgeInputs
from ...data.encoding import Inputs, degree_features, join_columns
from ...models import ARCHITECTURES, GraphModule
from ..saving import Description


def inputs_for(architecture: str, dataset: Dataset, description: Description) -> Inputs:
    """Neither control is given degrees or known labels. The edge-only one gets edge statistics."""
    sees = ARCHITECTURES[architecture].sees if architecture in ARCHITECTURES else "all"
    encoding, known = description.encoding, description.known_labels
    if sees == "features":
        return Inputs(encoding.apply(dataset.features))
    if sees == "ones":
        matrix, known = np.ones((dataset.edges.nodes, 1), np.float32), None
    elif encoding.featureless:
        matrix = degree_features(dataset.edges.degrees)
    else:
        matrix = encoding.apply(dataset.features)
    if (of_edges := description.edge_encoding) and of_edges.statistics:
        matrix = join_columns([matrix, of_edges.node_inputs(dataset.edges)])
    scale = description.target.centres, description.target.spreads
    return known.appended_to(matrix, dataset, *scale) if known else Inputs(matrix)


def edges_for(
    module: GraphModule, dataset: Dataset, description: Description
) -> tuple[Edges, EdgeInputs] | None:
    """The edges, and what the module is told about them, if it is told anything."""
    encoding, settings = description.edge_encoding, description.settings
    if encoding is None or module.hops == 0:
        return None
    used = {
        "direction": settings["edge_direction"],
        "weights": settings["edge_weights"],
        "features": module.takes_edge_features,
    }
    if not any(used.values()):
        return None
    edges = encoding.conformed(dataset.edges)
    return edges, encoding.edge_inputs(edges, **used)
