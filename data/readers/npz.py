"""Single graphs in `.npz` files: Shchur et al.'s sparse layout and Platonov et al.'s dense one."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..arrays import Array, Matrix
from ..dataset import Dataset
from ..edges import Carried, clean_edges
from ..errors import InputError, listing
from ..features import Features
from ..label_rules import labels_from_array
from ..labels import Labels
from ..limits import require_memory
from ..options import DataOptions
from ..splits import Split
from . import images
from .common import carried, checked_csr

_MASKS = ("train_masks", "val_masks", "test_masks")


def matches(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def read(path: Path, options: DataOptions) -> Dataset:
    with zipfile.ZipFile(path) as archive:
        require_memory(3 * sum(each.file_size for each in archive.infolist()), "unpacking it")
    with np.load(path, allow_pickle=False) as arrays:
        if "adj_indptr" in arrays:
            return _sparse_layout(arrays, options)
        if "edges" in arrays:
            return _dense_layout(arrays, options)
        if "images" in arrays:
            return images.from_arrays(arrays["images"], arrays.get("labels"), options)
        raise InputError(
            "expected the arrays adj_* (with attr_* and labels), edges (with node_features and "
            f"node_labels) or images (with labels), and found {listing(arrays)}."
        )


def _csr(arrays: Mapping[str, Array], prefix: str) -> Matrix:
    data, indices, indptr = (arrays[f"{prefix}_{part}"] for part in ("data", "indices", "indptr"))
    return checked_csr(data, indices, indptr, arrays[f"{prefix}_shape"].tolist())


def _labels(
    arrays: Mapping[str, Array],
    key: str,
    nodes: int,
    options: DataOptions,
    in_split: Array | None = None,
) -> tuple[Labels, list[str]]:
    if options.predicting:
        return Labels.unknown(nodes), []
    return labels_from_array(arrays[key], options, in_split)


def _carried(
    weights: Array,
    options: DataOptions,
    others: Array | None = None,
    *,
    directed: bool | None = None,
) -> Carried | None:
    # A model that was trained with weights needs them, even where all are 1.
    columns = {"weight": weights} if options.predicting or (weights != 1).any() else {}
    if others is not None:
        columns |= {f"attr_{i}": c for i, c in enumerate(others.reshape(len(others), -1).T)}
    numeric = np.column_stack(list(columns.values())) if columns else None
    features = Features.of(len(weights), numeric, list(columns))
    return carried(options, features, "weight" if "weight" in columns else None, directed=directed)


def _sparse_layout(arrays: Mapping[str, Array], options: DataOptions) -> Dataset:
    adjacency = _csr(arrays, "adj").tocoo()
    adjacency.eliminate_zeros()
    nodes = adjacency.shape[0]
    # This layout's graphs are published to be made undirected, though many edges go one way.
    values = _carried(adjacency.data, options, directed=False)
    edges, notes = clean_edges(adjacency.row, adjacency.col, np.array([nodes]), values)
    numeric = _csr(arrays, "attr") if "attr_data" in arrays else arrays.get("attr_matrix")
    labels, label_notes = _labels(arrays, "labels", nodes, options)
    return Dataset(edges, Features.of(nodes, numeric), labels, notes=(*notes, *label_notes))


def _dense_layout(arrays: Mapping[str, Array], options: DataOptions) -> Dataset:
    numeric, ends = arrays.get("node_features"), arrays["edges"]
    nodes = len(arrays["node_labels"] if numeric is None else numeric)
    if ends.ndim != 2 or 2 not in ends.shape:
        raise InputError(f"edges must have two columns, and has shape {ends.shape}.")
    sources, targets = ends.T if ends.shape[1] == 2 else ends
    weights = arrays.get("edge_weights", np.ones(len(sources)))
    values = _carried(weights, options, arrays.get("edge_features"))
    edges, notes = clean_edges(sources, targets, np.array([nodes]), values)
    masks = [np.atleast_2d(arrays[key]) != 0 for key in _MASKS] if _MASKS[0] in arrays else []
    if any(mask.shape[1] != nodes for mask in masks):
        raise InputError(f"each mask must have one row a split and {nodes:,} columns.")
    in_split = np.concatenate(masks).sum(axis=0) > 0 if masks else None
    labels, label_notes = _labels(arrays, "node_labels", nodes, options, in_split)
    binary = labels.task == "classification" and len(labels.names) == 2
    return Dataset(
        edges,
        Features.of(nodes, numeric),
        labels,
        splits=tuple(Split.of(*parts) for parts in zip(*masks, strict=True)),
        metric="roc-auc" if binary else "",  # how this layout's benchmark scores two classes
        notes=(*notes, *label_notes),
    )
