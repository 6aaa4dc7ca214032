import math

import torch
from torch import Tensor

from ..blueprint import Blueprint
from ..dense import glorot, project
from ..graph import Graph
from ..propagation import step_with_restart
from .base import Layer

_LAMBDA = 0.5


class GCNII(Layer):
    """`s ((1 - beta) I + beta W) + b` with `s = (1 - teleport) Â h + teleport h_0` (Chen et al.).

    `beta = log(lambda / depth + 1)`, so deep layers stay close to the identity.
    """

    loops = True

    def build(self, inputs: int, outputs: int, blueprint: Blueprint, final: bool) -> None:
        self.weight, self.teleport = glorot(inputs, outputs), blueprint.teleport
        self.layers = blueprint.layers

    def restarting(self, graph: Graph, h: Tensor, initial: Tensor, hops: int) -> Tensor:
        beta = math.log(_LAMBDA / (self.layers - hops) + 1)
        identity = torch.eye(*self.weight.shape, device=h.device)
        mixed = step_with_restart(graph, h, initial, self.teleport, hops)
        return project(mixed, torch.lerp(identity, self.weight, beta), self.bias)
