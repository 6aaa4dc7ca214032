"""The kinds of learner, by the architectures that they supply."""

from ...models import ARCHITECTURES
from .base import Learner, Prepared
from .network import NetworkLearner

__all__ = ["LEARNERS", "Learner", "Prepared", "kind_of"]

LEARNERS: dict[str, type[Learner]] = dict.fromkeys(ARCHITECTURES, NetworkLearner)


def kind_of(architecture: str) -> type[Learner]:
    """A name that is not in the table is that of a user's torch module."""
    return LEARNERS.get(architecture, NetworkLearner)
