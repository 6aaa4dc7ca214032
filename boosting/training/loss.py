"""The weighted loss that a torch module minimises."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...models.ops.sparse import to_tensor
from ..objective import Targets, WeightedItems

_ELEMENTWISE: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "multitask": lambda z, y: functional.binary_cross_entropy_with_logits(z, y, reduction="none"),
    "mae": lambda z, y: (z - y).abs(),
    "rmse": lambda z, y: (z - y).square(),
}


class Loss:
    """The loss of one part of the targets."""

    def __init__(self, targets: Targets, part: WeightedItems, device: torch.device) -> None:
        self.kind, offset = targets.loss, targets.offset
        self.labels = to_tensor(np.nan_to_num(part.labels), device)
        self.known = to_tensor((~np.isnan(part.labels)).astype(np.float32), device)
        self.weights = to_tensor(part.weights, device)
        self.offset = None if offset is None else to_tensor(offset[part.items], device).float()

    def __call__(
        self, scores: Tensor, rows: Tensor | None = None, counted: Tensor | None = None
    ) -> Tensor:
        """`scores` are those of some `rows` or of all, and `counted` multiplies their weights."""

        def chosen(values: Tensor) -> Tensor:
            return values if rows is None else values.index_select(0, rows)

        scores = scores if self.offset is None else scores + chosen(self.offset)
        labels, weights = chosen(self.labels), chosen(self.weights)
        weights = weights if counted is None else weights * counted
        if self.kind == "classification":
            # Cross-entropy with the classes down the rows, where a CPU can vectorise over items.
            true = scores.t().contiguous().log_softmax(0).gather(0, labels[None])[0]
            return true @ weights / -len(scores)
        losses = _ELEMENTWISE[self.kind](scores, labels)
        return (losses * chosen(self.known)).mean(1) @ weights / len(scores)
