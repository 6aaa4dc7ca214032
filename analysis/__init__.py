"""Solvable sets, figures and the report. Reads MLflow, and trains nothing."""

from ..store.records import read_predictions
from .analyze import analyze
from .findings import Findings
from .solvable import solving_threshold

__all__ = ["Findings", "analyze", "read_predictions", "solving_threshold"]
