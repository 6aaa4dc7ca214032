"""What the defaults of a search need to know about a dataset. Test labels play no part."""

from dataclasses import dataclass
from functools import cached_property

from ...data import Dataset
from ...data.features import stored_values
from ...data.homophily import homophily

_HOMOPHILOUS_FROM = 0.3


@dataclass(frozen=True)
class Traits:
    dataset: Dataset

    @property
    def words(self) -> bool:
        return self.dataset.features.bag_of_words

    @property
    def few_numbers(self) -> bool:
        """As in a table, where each column has a meaning and a scale of its own."""
        return 0 < self.dataset.features.numeric.shape[1] < 50 and self._values < 2e7

    @property
    def few_labels(self) -> bool:
        dataset = self.dataset
        return not dataset.mini_batched and len(dataset.split.train) < 0.15 * dataset.items

    @property
    def small_validation(self) -> bool:
        return len(self.dataset.split.validation) < 1000

    @cached_property
    def homophilous(self) -> bool:
        """Also where that cannot be told."""
        alike = homophily(self.dataset)
        return alike is None or alike >= _HOMOPHILOUS_FROM

    @property
    def epoch_seconds(self) -> float:
        """Roughly, for three layers of width 64 on one core."""
        edges = self.dataset.edges
        return 4e-6 * edges.nodes + 3e-8 * len(edges.neighbours) + 1e-8 * self._values

    @property
    def _values(self) -> int:
        return stored_values(self.dataset.features.numeric).size
