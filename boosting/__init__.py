"""The settings, the learners, the boosters and the `Ensemble`."""

from .ensemble import Ensemble, Stage
from .settings import ResolvedSettings, Settings
from .training.loop import DivergedError

__all__ = ["DivergedError", "Ensemble", "ResolvedSettings", "Settings", "Stage"]
