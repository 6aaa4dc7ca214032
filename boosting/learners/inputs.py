"""What each architecture is given about the nodes of a dataset."""

import numpy as np

from ...data import Dataset
from ...data.encoding import Inputs, degree_features
from ...models import ARCHITECTURES
from ..saving import Description


def inputs_for(architecture: str, dataset: Dataset, description: Description) -> Inputs:
    """Degrees and known labels come from the graph, so neither control is given them."""
    sees = ARCHITECTURES[architecture].sees if architecture in ARCHITECTURES else "all"
    encoding, known = description.encoding, description.known_labels
    if sees == "ones":
        return Inputs(np.ones((dataset.edges.nodes, 1), np.float32))
    if sees == "features":
        return Inputs(encoding.apply(dataset.features))
    if encoding.featureless:
        matrix = degree_features(dataset.edges.degrees)
    else:
        matrix = encoding.apply(dataset.features)
    return known.appended_to(matrix, dataset) if known else Inputs(matrix)
