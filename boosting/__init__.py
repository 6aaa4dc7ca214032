"""The settings, the training of one learner, the boosters and the `Ensemble`."""

from .ensemble import Ensemble, Stage
from .settings import Settings
from .training import DivergedError

__all__ = ["DivergedError", "Ensemble", "Settings", "Stage"]
