"""DGL graphs and datasets and PyG data and datasets, read without importing either library."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Matrix
from ..dataset import Dataset, Level
from ..errors import InputError
from ..features import Categories, Features, dense
from ..labels import Labels
from ..options import DataOptions
from ..splits import Split
from .common import EDGE_VALUES_DROPPED, joined_graphs

_FEATURE_KEYS = ("x", "feat", "features", "feature", "attr", "node_attr", "h", "node_labels")
_LABEL_KEYS = ("y", "label", "labels")
_MASK_KEYS = (("train_mask",), ("val_mask", "valid_mask"), ("test_mask",))
_MOST_CATEGORICAL_COLUMNS = 32


@dataclass
class _Graph:
    nodes: int
    ends: Array
    fields: dict[str, Any]
    has_edge_values: bool
    label: Any = None  # given beside the graph, as DGL's datasets do

    def field(self, keys: Iterable[str]) -> Matrix | None:
        return next((_array(self.fields[key]) for key in keys if key in self.fields), None)


def read(source: Any, options: DataOptions) -> Dataset:
    single = _is_graph(source) or (isinstance(source, tuple) and len(source) == 2)
    if single and not (isinstance(source, tuple) and _is_graph(source[1])):
        graphs = [_graph(source)]
    elif hasattr(source, "__getitem__") and hasattr(source, "__len__") and len(source):
        graphs = [_graph(source[index]) for index in range(len(source))]
    else:
        raise InputError(f"a {type(source).__name__} is not a name, a path or a graph.")
    edges, notes = joined_graphs([g.ends for g in graphs], [g.nodes for g in graphs])
    if graphs[0].has_edge_values:
        notes.append(EDGE_VALUES_DROPPED)
    level, labels = _labels(graphs, options)
    splits = _splits(graphs) if level == "node" else ()
    return Dataset(edges, _features(graphs, edges.nodes), labels, level, splits, notes=tuple(notes))


def _is_graph(thing: Any) -> bool:
    kind = type(thing)
    return hasattr(kind, "ndata") or (hasattr(kind, "to_dict") and hasattr(kind, "edge_stores"))


def _graph(item: Any) -> _Graph:
    graph, label = item if isinstance(item, tuple) and len(item) == 2 else (item, None)
    if not _is_graph(graph):
        raise InputError(f"a {type(graph).__name__} is not a DGL or PyG graph.")
    if hasattr(type(graph), "node_types") or not getattr(graph, "is_homogeneous", True):
        raise InputError("graphs with several node or edge types are not supported.")
    if hasattr(type(graph), "ndata"):
        ends = np.stack([_array(each) for each in graph.edges()])
        return _Graph(graph.num_nodes(), ends, dict(graph.ndata), bool(graph.edata), label)
    fields: Mapping[str, Any] = graph.to_dict()
    if "edge_index" not in fields:
        raise InputError("the PyG data has no edge_index.")
    weighted = "edge_attr" in fields or "edge_weight" in fields
    return _Graph(graph.num_nodes, _array(fields["edge_index"]), dict(fields), weighted, label)


def _array(tensor: Any) -> Matrix:
    if not hasattr(tensor, "detach"):
        return np.asarray(tensor)
    tensor = tensor.detach().cpu()
    if "sparse" not in str(tensor.layout):
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sp.csr_array((entries.values().numpy(), entries.indices().numpy()), tensor.shape)


def _joined(graphs: list[_Graph], keys: Iterable[str]) -> Matrix | None:
    parts: list[Matrix] = [graph.field(keys) for graph in graphs]
    if all(part is None for part in parts):
        return None
    if lacking := [index for index, part in enumerate(parts) if part is None]:
        raise InputError(f"graph {lacking[0]} lacks the '{next(iter(keys))}' that others have.")
    if sp.issparse(parts[0]):
        return sp.vstack(parts, format="csr")
    return np.concatenate([np.atleast_1d(part) for part in parts])


def _features(graphs: list[_Graph], nodes: int) -> Features:
    values = _joined(graphs, _FEATURE_KEYS)
    if values is None:
        return Features.of(nodes)
    values = values.reshape(values.shape[0], -1)
    if values.dtype.kind == "i" and values.shape[1] <= _MOST_CATEGORICAL_COLUMNS:
        columns = [Categories.from_integers(f"x_{i}", c) for i, c in enumerate(dense(values).T)]
        return Features.of(nodes, categorical=columns)
    return Features.of(nodes, values)


def _labels(graphs: list[_Graph], options: DataOptions) -> tuple[Level, Labels]:
    nodes = sum(graph.nodes for graph in graphs)
    values: Array | None
    if graphs[0].label is not None:
        values = np.stack([_array(graph.label).ravel() for graph in graphs])
    else:
        values = _joined(graphs, options.label or _LABEL_KEYS)
    if values is None:
        if not options.predicting:
            raise InputError(f"no labels under {' or '.join(options.label or _LABEL_KEYS)}.")
        return "node", Labels.unknown(nodes)
    if len(values) == nodes:
        return "node", Labels.infer(values, options.task)
    if len(graphs) == 1 and not options.predicting:
        raise InputError(f"there are {nodes:,} nodes but {len(values):,} labels.")
    return "graph", Labels.infer(values.reshape(len(graphs), -1), options.task)


def _splits(graphs: list[_Graph]) -> tuple[Split, ...]:
    found = [mask for keys in _MASK_KEYS if (mask := _joined(graphs, keys)) is not None]
    if not found:
        return ()
    if len(found) < len(_MASK_KEYS):
        raise InputError("give all of train_mask, val_mask and test_mask, or none.")
    masks = np.broadcast_arrays(*(mask.reshape(len(mask), -1).T != 0 for mask in found))
    return tuple(Split.of(*parts) for parts in zip(*masks, strict=True))
