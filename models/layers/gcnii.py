import math

import torch
from torch import Tensor

from ..graph import Graph
from ..ops.dense import States, glorot, project
from ..propagation import step_with_restart
from .base import Layer

_LAMBDA = 0.5


class GCNII(Layer):
    """`s ((1 - beta) I + beta W) + b` with `s = (1 - teleport) Â h + teleport h_0` (Chen et al.).

    `beta = log(lambda / depth + 1)`, so deep layers stay close to the identity.
    """

    loops = restarts = True

    def build(self, inputs: int, outputs: int) -> None:
        self.weight = glorot(inputs, outputs)

    def forward(self, graph: Graph, h: States, hops: int, initial: Tensor | None = None) -> Tensor:
        assert isinstance(h, Tensor)
        assert initial is not None
        beta = math.log(_LAMBDA / (self.blueprint.layers - hops) + 1)
        identity = torch.eye(*self.weight.shape, device=h.device)
        mixed = step_with_restart(graph, h, initial, self.blueprint.teleport, hops)
        return project(mixed, torch.lerp(identity, self.weight, beta), self.bias)
