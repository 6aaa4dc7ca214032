"""What the tests of layers and networks share."""

import torch

from gnnboost.models import Blueprint

CPU = torch.device("cpu")
_PLAIN = {"layers": 2, "norm": "none", "residual": False, "embed": False, "head": "none"}


def blueprint(**shape):
    return Blueprint(**_PLAIN | shape, dropout=0)
