"""Adam, and its learning-rate schedules."""

import math
from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor
from torch.optim.adam import adam

_adam = partial(adam, beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, maximize=False)
_PLATEAU_EPOCHS = 5
_LEAST_RATE = 1e-5


class Adam:
    """Adam through torch's functional form.

    `torch.optim.Adam` imports torch's compiler, which takes longer than training a learner on a
    small graph, and adds its own work to every step.
    """

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        self.parameters = [each for each in parameters if each.requires_grad]
        self.means = [torch.zeros_like(each) for each in self.parameters]
        self.squares = [torch.zeros_like(each) for each in self.parameters]
        # The fused kernel walks memory in order, whatever the strides say.
        fused = all(each.is_contiguous() for each in self.parameters)
        self._adam = partial(_adam, weight_decay=weight_decay, fused=fused, foreach=False)
        self.steps = [torch.zeros((), device=each.device) for each in self.parameters]

    def step(self, loss: Tensor, rate: float) -> None:
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        dense = [each.to_dense().contiguous() for each in gradients]
        with torch.no_grad():
            self._adam(self.parameters, dense, self.means, self.squares, [], self.steps, lr=rate)


class Schedule:
    """`plateau` halves the rate after five epochs without gain, and ends training below 1e-5."""

    def __init__(self, kind: str, rate: float, epochs: int) -> None:
        self.kind, self.first_rate, self.rate, self.epochs = kind, rate, rate, epochs
        self._stalled = 0

    @property
    def exhausted(self) -> bool:
        return self.kind == "plateau" and self.rate < min(_LEAST_RATE, self.first_rate)

    def advance(self, epochs_done: float, *, improved: bool) -> None:
        if self.kind == "cosine":
            self.rate = self.first_rate * (1 + math.cos(math.pi * epochs_done / self.epochs)) / 2
        elif self.kind == "plateau":
            self._stalled = 0 if improved else self._stalled + 1
            if self._stalled > _PLATEAU_EPOCHS:
                self.rate, self._stalled = self.rate / 2, 0
