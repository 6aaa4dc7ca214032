"""DGL graphs and datasets and PyG data and datasets."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array, offsets_of
from ..dataset import Dataset, Level
from ..errors import InputError, listing
from ..groups import group_codes
from ..label_rules import labels_from_array
from ..labels import Labels
from ..options import DataOptions
from ..splits import Split
from .common import joined_graphs
from .fields import edge_values, node_features
from .graph_objects import Graphs, as_array

_LABEL_KEYS = ("y", "label", "labels")
_PART_KEYS = [
    [f"{part}_{form}" for part in names for form in ("mask", "idx", "index", "masks")]
    for names in (["train"], ["val", "valid", "validation"], ["test"])
]


def read(source: Any, options: DataOptions) -> Dataset:
    graphs = Graphs.of(source)
    of_edges, edge_columns = edge_values(graphs, options)
    edges, notes = joined_graphs(graphs.ends, graphs.sizes, of_edges)
    features, columns, feature_notes = node_features(graphs, options)
    columns += edge_columns
    if options.predicting:
        level = options.level or "node"
        labels = Labels.unknown(edges.nodes if level == "node" else edges.graphs)
        return Dataset(edges, features, labels, level, notes=tuple(notes), options=options)
    level, values = _label_values(graphs, options)
    splits, split_notes = _splits(graphs, level, len(values), options)
    in_split = np.isin(np.arange(len(values)), splits[0].items) if splits else None
    labels, label_notes = labels_from_array(values, options, in_split)
    used = {*options.ignore, *(c.name for c in columns), *(options.label or _LABEL_KEYS)}
    parts = [key for keys in _PART_KEYS for key in keys]
    if unused := [key for key in graphs.node_fields if key not in {*used, *parts}]:
        notes.append(f"fields left out (numeric= or categorical= keeps one): {listing(unused)}")
    if unused := [key for key in graphs.edge_keys if key not in used]:
        notes.append(f"edge fields left out: {listing(unused)}")
    dataset = Dataset(
        edges,
        features,
        labels,
        level,
        splits,
        notes=(*notes, *feature_notes, *label_notes, *split_notes),
        options=options.model_copy(update={"columns": tuple(columns)}),
    )
    if level == "graph" and (smiles := graphs.joined(["smiles"])) is not None:
        return replace(dataset, smiles=smiles.astype(object), groups=group_codes(smiles))
    return dataset


def _label_values(graphs: Graphs, options: DataOptions) -> tuple[Level, Array]:
    nodes, count, keys = sum(graphs.sizes), len(graphs.sizes), options.label or _LABEL_KEYS
    if graphs.labels is not None:
        of_nodes = count == 1 and len(graphs.labels[0]) == nodes > 1
        return ("node", graphs.labels[0]) if of_nodes else ("graph", graphs.labels)
    choices = [(key,) for key in options.label] if options.label else [_LABEL_KEYS]
    columns = [column for each in choices if (column := graphs.joined(each)) is not None]
    if len(columns) < len(choices):
        raise InputError(f"no labels under {' or '.join(keys)}.")
    values = columns[0] if len(columns) == 1 else np.column_stack(columns)
    if len(values) == nodes:
        return "node", values
    if count == 1 or len(values) % count:
        raise InputError(f"there are {nodes:,} nodes but {len(values):,} labels.")
    return "graph", values.reshape(count, -1)


def _splits(
    graphs: Graphs, level: Level, items: int, options: DataOptions
) -> tuple[tuple[Split, ...], list[str]]:
    found = [key for keys in _PART_KEYS for key in [k for k in keys if k in graphs.fields][:1]]
    if not found:
        return (), []
    if options.split and not options.split.isdigit():
        return (), [f"split {options.split} replaces {listing(found)}"]
    if len(found) < len(_PART_KEYS):
        raise InputError(
            f"there is only {listing(found)}. Give all of train_mask, val_mask and test_mask, "
            "or pass split='60/20/20' to draw a split."
        )
    masks = np.broadcast_arrays(*(_masks(graphs, key, level, items) for key in found))
    return tuple(Split.of(*parts) for parts in zip(*masks, strict=True)), []


def _masks(graphs: Graphs, key: str, level: Level, items: int) -> Array:
    """A row for each split, from a field of masks or of indices."""
    values = graphs.joined([key])
    assert values is not None
    if "mask" in key or values.dtype == bool:
        if len(values) != items or not np.isin(values, (0, 1)).all():
            raise InputError(
                f"{key} must be true or false for each of the {items:,} {level}s, "
                f"and has {len(values):,} entries up to {values.max(initial=0)}."
            )
        return np.asarray(values.reshape(items, -1).T != 0)
    counts = [len(np.atleast_1d(as_array(graph[key]))) for graph in graphs.each]
    numbers = level == "node" and values.ndim == 1 and values.dtype.kind in "iu"
    if not (numbers and ((values >= 0) & (values < np.repeat(graphs.sizes, counts))).all()):
        raise InputError(f"{key} must list nodes of its graph by their numbers.")
    nodes = values + np.repeat(offsets_of(graphs.sizes)[:-1], counts)
    return np.isin(np.arange(items), nodes)[None]
