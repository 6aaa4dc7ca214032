"""Sources of every kind, read into one validated `Dataset`; splits, sampling and metrics."""

from .dataset import Dataset
from .edges import Carried, Edges, clean_edges
from .errors import DataWarning, InputError
from .features import Categories, Features
from .labels import Labels
from .loading import load
from .metrics import METRICS
from .options import DataOptions
from .splits import Split

__all__ = [
    "METRICS",
    "Carried",
    "Categories",
    "DataOptions",
    "DataWarning",
    "Dataset",
    "Edges",
    "Features",
    "InputError",
    "Labels",
    "Split",
    "clean_edges",
    "load",
]
