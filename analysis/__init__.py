"""Solvable sets, figures and the report. Reads MLflow, and trains nothing."""

from .analyze import analyze
from .findings import Findings
from .records import read_predictions
from .solvable import solving_threshold

__all__ = ["Findings", "analyze", "read_predictions", "solving_threshold"]
