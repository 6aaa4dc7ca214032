"""What the defaults of a search need to know about a dataset. Test labels play no part."""

from dataclasses import dataclass

from ..data import Dataset
from ..data.features import stored_values
from ..data.homophily import homophily

_HOMOPHILOUS_FROM = 0.3


@dataclass(frozen=True)
class Traits:
    words: bool
    few_numbers: bool  # as in a table, where each column has a meaning and a scale of its own
    few_labels: bool
    small_validation: bool
    homophilous: bool  # also where that cannot be told
    epoch_seconds: float  # roughly, for three layers of width 64 on one core

    @classmethod
    def of(cls, dataset: Dataset) -> "Traits":
        features, edges, alike = dataset.features, dataset.edges, homophily(dataset)
        values = stored_values(features.numeric).size
        return cls(
            words=features.bag_of_words,
            few_numbers=0 < features.numeric.shape[1] < 50 and values < 2e7,
            few_labels=not dataset.mini_batched and len(dataset.split.train) < 0.15 * dataset.items,
            small_validation=len(dataset.split.validation) < 1000,
            homophilous=alike is None or alike >= _HOMOPHILOUS_FROM,
            epoch_seconds=4e-6 * edges.nodes + 3e-8 * len(edges.neighbours) + 1e-8 * values,
        )
