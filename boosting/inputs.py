"""What each kind of learner is given about the nodes of a dataset."""

import numpy as np

from ..data import Dataset
from ..data.encoding import Encoding, Inputs, degree_features
from ..data.known_labels import KnownLabels
from ..models.architectures import Sees


def inputs_for(
    sees: Sees, dataset: Dataset, encoding: Encoding, known: KnownLabels | None
) -> Inputs:
    """Degrees and known labels come from the graph, so neither control is given them."""
    if sees == "ones":
        return Inputs(np.ones((dataset.edges.nodes, 1), np.float32))
    if sees == "features":
        return Inputs(encoding.apply(dataset.features))
    if encoding.featureless:
        matrix = degree_features(dataset.edges.degrees)
    else:
        matrix = encoding.apply(dataset.features)
    return known.appended_to(matrix, dataset) if known else Inputs(matrix)
