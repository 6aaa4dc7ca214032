"""What the defaults of a search need to know about a dataset. Test labels play no part."""

from dataclasses import dataclass
from functools import cached_property

from ...data import Dataset
from ...data.features import stored_values
from ...data.homophily import homophily
from ...data.summaries.molecules import describing_seconds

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
    def smooth_with_few_labels(self) -> bool:
        """As in a citation graph, where propagation and self-training do most of the work."""
        return self.words and self.few_labels and self.homophilous

    @property
    def edge_columns(self) -> bool:
        values = self.dataset.edges.values
        return bool(values and values.features.count)

    @property
    def edge_weights(self) -> bool:
        values = self.dataset.edges.values
        return bool(values and values.weight)

    @property
    def summary_seconds(self) -> float:
        """Roughly, on one core. Only molecules' summaries are slow."""
        return 0 if self.dataset.smiles is None else describing_seconds(self.dataset.items)

    @property
    def _values(self) -> int:
        return stored_values(self.dataset.features.numeric).size
