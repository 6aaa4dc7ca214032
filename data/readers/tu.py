"""TUDataset sets (`NAME_A.txt` and its companions), as a folder or a zip."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..dataset import Dataset
from ..edges import clean_edges
from ..errors import InputError
from ..features import Categories, Features
from ..label_rules import labels_from_array
from ..labels import Labels
from ..limits import require_modest_expansion
from ..options import DataOptions
from .common import carried, number_rows

_EDGES = "_A.txt"


def matches(path: Path) -> bool:
    return path.suffix.lower() == ".zip" or any(path.glob(f"*{_EDGES}"))


def read(path: Path, options: DataOptions) -> Dataset:
    if path.is_dir():
        return _read_files({file.name: file for file in path.iterdir()}, options)
    with zipfile.ZipFile(path) as archive:
        require_modest_expansion(path, sum(each.file_size for each in archive.infolist()))
        members = (zipfile.Path(archive, name) for name in archive.namelist())
        return _read_files({member.name: member for member in members}, options)


def _read_files(files: Mapping[str, Path | zipfile.Path], options: DataOptions) -> Dataset:
    names = [n.removesuffix(_EDGES) for n in files if n.endswith(_EDGES) and not n.startswith(".")]
    if len(names) != 1:
        raise InputError(f"a TU set has one file named NAME{_EDGES}, and here are {len(names)}.")

    def has(part: str) -> bool:
        return f"{names[0]}_{part}.txt" in files

    def rows(part: str) -> Array:
        name = f"{names[0]}_{part}.txt"
        if not has(part):
            raise InputError(f"{name} is missing.")
        return number_rows(files[name].read_bytes(), name)

    membership = rows("graph_indicator")[:, 0]
    if (np.diff(membership) < 0).any():
        raise InputError(f"{names[0]}_graph_indicator.txt must list the nodes graph by graph.")
    sizes = np.unique(membership, return_counts=True)[1]
    sources, targets = rows("A").T - 1

    def features_of(unit: str, count: int) -> Features:
        tokens = list(rows(f"{unit}_labels").T) if has(f"{unit}_labels") else []
        numeric = rows(f"{unit}_attributes") if has(f"{unit}_attributes") else None
        columns = [Categories.from_integers(f"{unit}_label_{i}", c) for i, c in enumerate(tokens)]
        return Features.of(count, numeric, categorical=columns)

    of_edges = carried(options, features_of("edge", len(sources)), directed=False)
    edges, notes = clean_edges(sources, targets, sizes, of_edges)
    features = features_of("node", edges.nodes)
    if options.predicting:
        labels = Labels.unknown(edges.graphs)
    elif has("graph_attributes") and not has("graph_labels"):
        labels = Labels.columns("regression", rows("graph_attributes"))
    elif (values := rows("graph_labels")).shape[1] == 1 and options.task != "regression":
        labels = Labels.classes(values[:, 0])  # -1 is a class like any other here
    else:
        labels = labels_from_array(values, options)[0]
    metric = "accuracy" if labels.task == "classification" else ""
    return Dataset(edges, features, labels, "graph", metric=metric, notes=tuple(notes))
