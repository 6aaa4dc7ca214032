"""Open Graph Benchmark folders in its CSV layout (`raw/` and `split/`)."""

import csv
import importlib.util
from functools import cache
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..chemistry import ATOM_COLUMNS, BOND_COLUMNS, coded_features
from ..dataset import Dataset, Level
from ..edges import Carried
from ..features import Features
from ..groups import group_codes
from ..label_rules import labels_from_array
from ..labels import Labels
from ..limits import read_unpacked
from ..options import DataOptions
from ..splits import Split
from .common import bonds, carried, number_rows, packed_edges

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
    of_edges = _carried(raw / "edge-feat.csv.gz", options)
    edges, notes = packed_edges(_rows(raw / "edge.csv.gz"), edge_counts, sizes, of_edges)
    level: Level = "node" if edges.graphs == 1 or (raw / "node-label.csv.gz").exists() else "graph"
    if options.predicting:
        labels = Labels.unknown(edges.nodes if level == "node" else edges.graphs)
    else:
        labels = _labels(raw / f"{level}-label.csv.gz", options)
    splits = [
        Split.of(*(_rows(file.with_stem(f"{part}.csv")) for part in ("train", "valid", "test")))
        for file in sorted(path.glob("split/*/train.csv.gz"))
    ]
    features = _features(raw / "node-feat.csv.gz", edges.nodes)
    metric = "" if options.task else _metric(path.name, labels, level)
    smiles = _smiles(path / "mapping" / "mol.csv.gz", edges.graphs) if level == "graph" else None
    groups = None if smiles is None else group_codes(smiles)
    return Dataset(
        edges,
        features,
        labels,
        level,
        tuple(splits),
        metric,
        notes=tuple(notes),
        groups=groups,
        smiles=smiles,
    )


def _labels(path: Path, options: DataOptions) -> Labels:
    """OGB writes classes as integers, with -1 or nothing where one is unknown."""
    values = _rows(path, gaps=True)
    if options.task is None and values.shape[1] == 1 and values.dtype.kind == "i":
        return Labels.classes(values[:, 0], values[:, 0] >= 0)
    return labels_from_array(values, options)[0]


def _smiles(path: Path, graphs: int) -> Array | None:
    if not path.exists():
        return None
    rows = csv.DictReader(read_unpacked(path).decode().splitlines())
    smiles = np.array([row.get("smiles") for row in rows], object)
    return smiles if len(smiles) == graphs and all(smiles) else None


def _rows(path: Path, *, gaps: bool = False) -> Array:
    return number_rows(read_unpacked(path), path.name, gaps=gaps)


def _carried(path: Path, options: DataOptions) -> Carried | None:
    if not path.exists():
        return carried(options)
    values = _rows(path)
    if values.shape[1] == len(BOND_COLUMNS) and np.issubdtype(values.dtype, np.integer):
        return bonds(options, values)
    return carried(options, Features.of(len(values), values))


def _features(path: Path, nodes: int) -> Features:
    if not path.exists():
        return Features.of(nodes)
    values = _rows(path)
    if values.shape[1] == len(ATOM_COLUMNS) and np.issubdtype(values.dtype, np.integer):
        return coded_features(ATOM_COLUMNS, values)
    return Features.of(nodes, values)


def _metric(folder: str, labels: Labels, level: Level) -> str:
    for name, row in published().items():
        if folder.lower() in (name, name.replace("-", "_"), row["download_name"]):
            return _METRICS.get(row["eval metric"], "")
    binary = labels.task == "classification" and len(labels.names) == 2
    return "roc-auc" if binary and level == "graph" else ""
