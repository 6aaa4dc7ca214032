"""What each architecture is given about the nodes and edges of a dataset."""

import numpy as np

from ...data import Dataset, Edges
from ...data.edge_encoding import EdgeInputs
from ...data.encoding import EncodedRows, Inputs, degree_features, join_columns
from ...models import ARCHITECTURES, GraphModule
from ..saving import Description


def inputs_for(
    architecture: str, dataset: Dataset, description: Description, *, lazy: bool
) -> Inputs:
    """Neither control is given degrees or known labels. The edge-only one gets edge statistics."""
    sees = ARCHITECTURES[architecture].sees if architecture in ARCHITECTURES else "all"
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
