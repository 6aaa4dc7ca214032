"""Open Graph Benchmark folders in its CSV layout (`raw/` and `split/`)."""

import csv
import importlib.util
from functools import cache
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..dataset import Dataset, Level
from ..features import Categories, Features
from ..labels import Labels
from ..limits import read_unpacked
from ..options import DataOptions
from ..splits import Split
from .common import EDGE_VALUES_DROPPED, number_rows, packed_edges

ATOM_COLUMNS = (
    "element", "chirality", "degree", "charge", "hydrogens", "radicals", "hybridisation",
    "aromatic", "in_ring",
)  # fmt: skip
_METRICS = {"rocauc": "roc-auc", "ap": "average-precision", "rmse": "rmse", "acc": "accuracy"}


@cache
def published() -> dict[str, dict[str, str]]:
    """OGB's own catalogue, read without importing `ogb`, whose import asks the web for updates."""
    package = importlib.util.find_spec("ogb")
    assert package is not None
    rows: dict[str, dict[str, str]] = {}
    for kind in ("graphproppred", "nodeproppred"):
        with (Path(str(package.origin)).parent / kind / "master.csv").open(newline="") as file:
            keys, *columns = zip(*csv.reader(file), strict=True)
        rows |= {column[0]: dict(zip(keys, column, strict=True)) for column in columns}
    return rows


def matches(path: Path) -> bool:
    return (path / "raw" / "num-node-list.csv.gz").is_file()


def read(path: Path, options: DataOptions) -> Dataset:
    raw = path / "raw"
    sizes = _rows(raw / "num-node-list.csv.gz")[:, 0]
    edge_counts = _rows(raw / "num-edge-list.csv.gz")[:, 0]
    edges, notes = packed_edges(_rows(raw / "edge.csv.gz"), edge_counts, sizes)
    if (raw / "edge-feat.csv.gz").exists():
        notes.append(EDGE_VALUES_DROPPED)
    level: Level = "node" if edges.graphs == 1 or (raw / "node-label.csv.gz").exists() else "graph"
    if options.predicting:
        labels = Labels.unknown(edges.nodes if level == "node" else edges.graphs)
    else:
        labels = Labels.infer(_rows(raw / f"{level}-label.csv.gz", gaps=True), options.task)
    splits = [
        Split.of(*(_rows(file.with_stem(f"{part}.csv")) for part in ("train", "valid", "test")))
        for file in sorted(path.glob("split/*/train.csv.gz"))
    ]
    features = _features(raw / "node-feat.csv.gz", edges.nodes)
    metric = "" if options.task else _metric(path.name, labels, level)
    return Dataset(edges, features, labels, level, tuple(splits), metric, notes=tuple(notes))


def atom_features(codes: Array) -> Features:
    columns = zip(ATOM_COLUMNS, codes.T, strict=True)
    return Features.of(len(codes), categorical=[Categories.from_integers(*c) for c in columns])


def _rows(path: Path, *, gaps: bool = False) -> Array:
    return number_rows(read_unpacked(path), path.name, gaps=gaps)


def _features(path: Path, nodes: int) -> Features:
    if not path.exists():
        return Features.of(nodes)
    values = _rows(path)
    if values.shape[1] == len(ATOM_COLUMNS) and np.issubdtype(values.dtype, np.integer):
        return atom_features(values)
    return Features.of(nodes, values)


def _metric(folder: str, labels: Labels, level: Level) -> str:
    for name, row in published().items():
        if folder.lower() in (name, name.replace("-", "_"), row["download_name"]):
            return _METRICS.get(row["eval metric"], "")
    binary = labels.task == "classification" and len(labels.names) == 2
    return "roc-auc" if binary and level == "graph" else ""
