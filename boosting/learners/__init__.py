"""The kinds of learner, by the architectures that they supply."""

from functools import partial

import torch

from ...models import ARCHITECTURES
from ..boosters import BOOSTERS
from ..saving import Description
from .base import Learner, Prepared
from .cross_fitted import CrossFitted
from .kernel import KernelLearner
from .network import NetworkLearner
from .propagation import PropagationLearner
from .trees import TreeLearner

__all__ = ["LEARNERS", "Learner", "Prepared", "kind_of", "new_learner"]

LEARNERS: dict[str, type[Learner]] = {
    **dict.fromkeys(ARCHITECTURES, NetworkLearner),
    "trees": TreeLearner,
    "kernel": KernelLearner,
    "propagation": PropagationLearner,
}


def kind_of(architecture: str) -> type[Learner]:
    """A name that is not in the table is that of a user's torch module."""
    return LEARNERS.get(architecture, NetworkLearner)


def new_learner(
    architecture: str, description: Description, device: torch.device, inputs: int = 0
) -> Learner:
    """One to fit or restore. It is one for each fold where only so it can serve the booster."""
    kind, given = kind_of(architecture), (architecture, description, device, inputs)
    if BOOSTERS[description.settings["booster"]].out_of_fold and not kind.out_of_fold:
        return CrossFitted(*given, make=partial(kind, *given))
    return kind(*given)
