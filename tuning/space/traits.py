"""What the defaults of a search need to know about a dataset. Test labels play no part."""

import math
from dataclasses import dataclass
from functools import cached_property

from ...boosting.learners.network_settings import is_large
from ...data import Dataset
from ...data.features import stored_values
from ...data.homophily import homophily
from ...data.summaries.molecules import describing_seconds

_HOMOPHILOUS_FROM = 0.3
_SUMMARIES_SHARE = 1 / 3  # of the time, above which a search does without them
_TREE_SECONDS, _HOUR = 3e-5, 3600  # the first for each node and output, roughly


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
    def large(self) -> bool:
        """Whether every network trains on samples."""
        return self.dataset.labels_one_graph and is_large(self.dataset.edges)

    def affords_summaries(self, seconds: float | None) -> bool:
        """Only molecules' summaries are slow, and trees on a large graph with many classes."""
        dataset, seconds = self.dataset, seconds or math.inf
        if self.large:
            outputs = max(len(dataset.output_names) - 1, 1)
            cost, seconds = _TREE_SECONDS * dataset.items * outputs, min(seconds, _HOUR)
        else:
            cost = 0 if dataset.smiles is None else describing_seconds(dataset.items)
        return cost <= _SUMMARIES_SHARE * seconds

    @property
    def _values(self) -> int:
        return stored_values(self.dataset.features.numeric).size
