"""What every loader does."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ....data import Dataset, Edges
from ....data.arrays import Array
from ....data.edge_encoding import EdgeInputs
from ....data.encoding import Inputs
from ....models import Graph, GraphModule
from ....models.ops.sparse import SparseMatrix, to_tensor


@dataclass(frozen=True, eq=False)
class Batch:
    graph: Graph
    rows: Tensor | None = None  # which of the items asked for it holds, if not all in order
    counted: Tensor | None = None  # each item's weight in the loss, where some must not count


@dataclass(eq=False)
class Loader:
    """What is served depends on the module's shape only, so one loader serves every round."""

    dataset: Dataset
    inputs: Inputs
    shape: GraphModule
    device: torch.device
    size: int  # the most graphs in a batch, or the fan-out of a sample
    carrying: tuple[Edges, EdgeInputs] | None = None  # the edges, if the module uses their values
    guessed: Array = field(default_factory=lambda: np.empty(0, np.int64))

    def __post_init__(self) -> None:
        self.loopless, self.carried = self.carrying or (self.dataset.edges, EdgeInputs())

    @classmethod
    def needs(cls, shape: GraphModule, size: int) -> Hashable:
        """Modules for which this is equal can be served by one loader."""
        return shape.hops, shape.loops, shape.needs_lambda_max, shape.batch_statistics, size

    @cached_property
    def trained(self) -> Array:
        return np.append(self.dataset.split.train, self.guessed)

    @cached_property
    def edges(self) -> Edges:
        return self.loopless.with_loops if self.shape.loops else self.loopless

    def training_on(self, items: Array) -> Self:
        """A loader that trains on these items: the training items, and any others after them."""
        known = len(self.dataset.split.train)
        return self if len(items) == known else replace(self, guessed=items[known:])

    def training(self, edge_dropout: float, random: np.random.Generator) -> Iterator[Batch]:
        """One epoch over the training items."""
        raise NotImplementedError

    def evaluation(self, items: Array) -> Iterator[Batch]:
        """These items, which are in ascending order, on whole graphs."""
        raise NotImplementedError

    @cached_property
    def validation(self) -> list[Batch]:
        return list(self.evaluation(self.dataset.split.validation))

    def shared_opening(self, module: GraphModule) -> Callable[[], tuple[Tensor, ...]]:
        """A validation pass and the next training step have the same weights. Where nothing
        random comes before the module's first map, and it pays, this computes it for both.

        The function returned gives the further arguments for the module: that map, or none.
        """
        return tuple

    def outputs(self, module: GraphModule, items: Array | None = None) -> Array:
        """The module's outputs for these items, or for all."""
        items = np.arange(self.dataset.items) if items is None else items
        return evaluate(module, self.evaluation(items)).cpu().numpy()

    def fitted_outputs(self, module: GraphModule) -> Array:
        """The outputs for all items, none of which has seen its own label."""
        outputs = self.outputs(module)
        if self.inputs.label_columns:
            train = self.dataset.split.train
            even = np.arange(len(train)) % 2 == 0
            for half in (even, ~even):
                found = evaluate(module, [self._hiding(half)])[: len(train)]
                outputs[train[half]] = found.cpu().numpy()[half]
        return outputs

    def _hiding(self, chosen: Array) -> Batch:
        """The training items on the whole graph, with the labels of those in this mask hidden."""
        raise NotImplementedError

    @cached_property
    def _lambda_max(self) -> Tensor | None:
        """That of each node's graph."""
        if not self.shape.needs_lambda_max:
            return None
        edges = self.dataset.edges
        return to_tensor(np.repeat(edges.lambda_max, edges.sizes), self.device)

    def _with_labels_scaled(
        self, inputs: Tensor | SparseMatrix, factors: Tensor
    ) -> Tensor | SparseMatrix:
        """The inputs with each node's label multiplied by its factor. 0 hides it."""
        first = inputs.shape[1] - self.inputs.label_columns
        if isinstance(inputs, SparseMatrix):
            pattern = inputs.pattern
            factors = pattern.by_row(factors).masked_fill_(pattern.columns < first, 1)
            return SparseMatrix(pattern, factors.mul_(inputs.values))
        inputs = inputs.clone()
        inputs[:, first:] *= factors[:, None]
        return inputs


@torch.no_grad()
def evaluate(module: GraphModule, batches: Iterable[Batch], *opening: Tensor) -> Tensor:
    if module.training:
        module.eval()
    scores: list[Tensor] = [module(batch.graph, *opening) for batch in batches]
    return torch.cat(scores) if len(scores) > 1 else scores[0]
